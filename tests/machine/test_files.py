"""Users' own machine files."""

import pytest
from saved import WAYS
from typed import run

import smsim

FILE = """\
# Café: an H100 with a narrow FP64 pipe
format = 1
extends = "H100"
[pipes.fp64]
lanes = 8
[opcodes]
"MUFU.EXP" = "sfu"
"""


@pytest.mark.parametrize("way", WAYS)
def test_a_machine_file_as_people_save_it(tmp_path, way):
    (tmp_path / "étroit.toml").write_bytes(WAYS[way](FILE))
    machine = smsim.load_machine(tmp_path / "étroit.toml")
    assert (machine.pipes["fp64"].lanes, machine.opcodes) == (8, {"MUFU.EXP": "sfu"})
    assert (machine.l2, machine.basis) == (smsim.load_machine("h100").l2, "estimated")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("[l2]\nlatency = 1", "not a whole machine"),
        ('extends = "own.toml"', "circle"),
        ('extends = "h10"', "did you mean h100"),
        ('format = 2\nextends = "h100"', "format 2"),
        ('extends = "h100"\n[l2]\nlatncy = 1', "did you mean l2.latency"),
        ('extends = "h100"\n[pipes.fp32]\nlanes = 0', "pipes.fp32.lanes = 0"),
        ('extends = "h100"\n[classes.sfu]\npipe = "sfo"', "did you mean sfu"),
        ('extends = "h100"\n[l2', "own.toml"),
    ],
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(smsim.InputError, match=cause):
        smsim.load_machine(tmp_path / "own.toml")


def test_a_tensor_instruction_needs_a_tensor_pipe():
    with pytest.raises(smsim.InputError, match=r"cannot run HMMA\S+ it has no tensor pipe"):
        run("HMMA.16816.F32 R0, R4, R8, R0", overrides={"classes.mma": False})


def test_an_unknown_target_needs_a_machine_that_has_it():
    with pytest.raises(smsim.InputError, match="unknown target 'sm_130'"):
        run(".target sm_130\nNOP")
    assert run(".target sm_130\nNOP", overrides={"target": "sm_130"}).cycles == 1
