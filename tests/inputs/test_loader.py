"""`smsim.load` tells formats apart by content, and refuses what does not apply."""

import os
from pathlib import Path

import pytest

import smsim
from smsim import InputError
from smsim.inputs import formats

CUBIN = Path(__file__).parents[2] / "validation/base/cubin/triton_softmax.cubin"
CONTENTS = [
    (formats.TYPED, b"FFMA R0, R1, R2, R3"),
    (formats.TYPED, b"# from __global__ void k()\n# include the loads\nNOP"),
    (formats.TYPED, b".repeat 4\n/*0010*/ NOP ; /* 0x0000000000007918 */\n.end"),
    (formats.TYPED, b"FADD R0, R0, R0\n/*0010*/ NOP ;"),
    (formats.TYPED, b".version 1\nNOP"),
    (formats.LISTING, b"$ nvdisasm k.cubin\n/*0010*/ NOP ;"),
    (formats.LAUNCH_FILE, '// mine\r\n{"cubin": "k.cubin"}'.encode("utf-16")),
    (formats.PTX, b"// from __global__ k\n.version 8.0\n.target sm_80"),
    (formats.CUDA, b"template <int N> __global__ void k() {}"),
    (formats.CUDA, b'#include "kernels.cuh"\nMAKE_KERNEL(1)'),
    (formats.ACCELSIM, b"-kernel name = k\n"),
    (formats.CUBIN, CUBIN.read_bytes()[:64]),
    (formats.FAT_BINARY, b"\x50\xed\x55\xba\1\0"),
]


@pytest.mark.parametrize(("kind", "content"), CONTENTS, ids=[kind.name for kind, _ in CONTENTS])
def test_content_decides_and_the_suffix_does_not(tmp_path, kind, content):
    path = tmp_path / "entrée.json.cu"
    path.write_bytes(content)
    assert formats.identify(path) is kind


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "the file is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {}, "neither text nor a cubin"),
        (b"NOP", {"grid": 2}, "'grid' does not apply to a typed trace, which takes parameters"),
        (b"/*0000*/ NOP", {"parameters": {"n": 1}}, "the parameter 'n' does not apply"),
        (CUBIN.read_bytes(), {"warps": 2}, "'warps' does not apply to a cubin"),
    ],
    ids=["empty", "picture", "grid", "parameter", "warps"],
)
def test_refusals(tmp_path, content, options, message):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(InputError, match=f"input: {message}"):
        smsim.load(tmp_path / "input", **options)


def test_what_is_not_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for source, message in [
        (tmp_path / "absent", "No such file"),
        (tmp_path, "Is a directory"),
        (tmp_path / "pipe", "not a regular file"),
        ("saxpi.cu", "no such file or example; did you mean saxpy.cu"),
        (3, "takes a path or a compiled Triton kernel"),
    ]:
        with pytest.raises(InputError, match=message):
            smsim.load(source)


def test_a_bare_name_is_an_example_unless_the_file_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert smsim.load("sum.sass").kernels[0].has_control_bits
    Path("sum.sass").write_text("NOP")
    assert [i.opcode for i in smsim.load("sum.sass").kernels[0].instructions] == ["NOP"]
