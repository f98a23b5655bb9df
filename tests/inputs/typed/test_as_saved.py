"""A trace means the same however it was typed, pasted or saved."""

import pytest
from saved import WAYS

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
VARIANTS = {name: save(TRACE) for name, save in WAYS.items()} | {
    "upper case": TRACE.upper().encode(),
    "spaced": TRACE.replace("=", " = ").replace(",", " ,").encode(),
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
