"""A trace means the same however it was typed, pasted or saved."""

import pytest

import smsim

TRACE = """\
# Café: a trace with a little of everything
.param tile 2KB
.warps 4
.mbarrier full stages=2
.repeat 5
    LDG.E.64 R0, desc[UR4][R8.64+-0x40] footprint=tile hit=l2
    .role 0-1
        @!P0 FFMA R2, -|R0|, R1, R2
    .end
    SYNCS.ARRIVE mbarrier=full
    BAR.SYNC 0
.end
"""
PASTED = TRACE.replace(
    "BAR.SYNC 0", ".L_x_1:\n/*00a0*/ BAR.SYNC 0x0 ; /* 0x0000000000007b1d */\n/* 0x000fec00 */"
)
VARIANTS = {
    "crlf": TRACE.replace("\n", "\r\n").encode(),
    "cr": TRACE.replace("\n", "\r").encode(),
    "byte-order mark": TRACE.encode("utf-8-sig"),
    "utf-16": TRACE.encode("utf-16"),
    "latin-1": TRACE.replace(" ", "\xa0").encode("latin-1"),
    "lower case": TRACE.lower().encode(),
    "upper case": TRACE.upper().encode(),
    "tabs": TRACE.replace(" ", "\t").encode(),
    "spaced": TRACE.replace("=", " = ").replace(",", " ,").encode(),
    "slashes": TRACE.replace("\n", " // .end; x=1\n").encode(),
    "semicolons": TRACE.replace("\n", ";\n").replace(" footprint", "; footprint").encode(),
    "block comment": ("/* two\n lines # */\n.format 1\n" + TRACE).encode(),
    "no last newline": TRACE.rstrip().encode(),
    "ctrl-z": TRACE.encode() + b"\x1a",
    "pasted": PASTED.encode(),
}


def meaning(path):
    kernel = smsim.load(path).kernels[0]
    table = [(each.mnemonic, each.reads, each.writes) for each in kernel.instructions]
    return table, kernel.source.words.tolist(), kernel.threads, kernel.mbarriers


@pytest.mark.parametrize("variant", VARIANTS)
def test_same_meaning(variant, tmp_path):
    (tmp_path / "plain").write_text(TRACE, "utf-8")
    (tmp_path / "varié.txt").write_bytes(VARIANTS[variant])
    assert meaning(tmp_path / "varié.txt") == meaning(tmp_path / "plain")
