"""Latencies and rates that the `micro` launches show on an H100, from typed traces."""

import pytest
from typed import issue_cycles, per_iteration, run

ROWS = [  # an instruction, its latency, and the cycles between two from one scheduler
    ("FFMA R{0}, R{0}, R1, R2", 4, 1),
    ("FADD R{0}, R{0}, R1", 4, 1),
    ("IMAD R{0}, R{0}, R1, R2", 4, 2),
    ("SHF.L.U32 R{0}, R{0}, 1, R2", 4, 2),
    ("DFMA R{0}, R{0}, R2, R4", 8, 2),
    ("MUFU.EX2 R{0}, R{0}", 17, 8),
    ("F2I R{0}, R{0}", 17, 8),
    ("POPC R{0}, R{0}", 17, 8),
    ("HMMA.16816.F32 R{0}, R0, R4, R{0}", 24, 6),
    ("HMMA.1688.F32.TF32 R{0}, R0, R4, R{0}", 24, 6),
    ("IMMA.16832.S8.S8 R{0}, R0, R4, R{0}", 24, 6),
    ("SHFL.BFLY PT, R{0}, R{0}, 1, 31", 24, 4),
]


@pytest.mark.parametrize(("form", "latency", "interval"), ROWS)
def test_latency_and_rate(form, latency, interval):
    assert per_iteration(form.format(8)) == latency
    independent = "\n".join(form.format(8 + 4 * chain) for chain in range(4))
    assert per_iteration(independent, warps=16) / 16 == pytest.approx(interval, rel=0.01)


@pytest.mark.parametrize("latency", [1, 4, 37])
def test_a_latency_is_observed_as_it_is_configured(latency):
    overrides = {"classes.fp32.latency": latency}
    assert per_iteration("FFMA R0, R0, R1, R2", overrides=overrides) == latency


@pytest.mark.parametrize(
    ("producer", "register", "waits"),
    [
        ("LDS.128 R8, [R0]", 11, True),
        ("LDS.64 R8, [R0]", 10, False),
        ("DADD R8, R2, R4", 9, True),
        ("IMAD.WIDE R8, R2, R3, R4", 9, True),
        ("HMMA.16816.F32 R8, R0, R4, RZ", 11, True),
    ],
)
def test_the_scoreboard_knows_wide_results(producer, register, waits):
    first, second = issue_cycles(f"{producer}\nIADD3 R20, R{register}, 1, RZ")
    assert (second - first > 3) == waits


def test_fp64_and_tensor_take_turns():
    fp64, tensor = "DFMA R0, R0, R2, R4", "HMMA.16816.F32 R8, R12, R16, R8"
    alone = [per_iteration(each, warps=32) for each in (fp64, tensor)]
    assert per_iteration(f"{fp64}\n{tensor}", warps=32) == pytest.approx(sum(alone), rel=0.15)


def test_a_saturated_partition_leaves_the_others_alone():
    chain = ".warps 16\n.role 1\n.repeat 50\nFFMA R0, R0, R1, R2\nMUFU.EX2 R3, R0\n.end\n.end\n"
    crowd = ".role 0, 4, 8, 12\n.repeat 200\nFFMA R4, R5, R6, R7\nMUFU.EX2 R8, R9\n.end\n.end"
    assert issue_cycles(chain + crowd, warp=1) == issue_cycles(chain, warp=1)


def test_a_machine_can_add_a_pipe_and_an_opcode():
    overrides = {
        "pipes.ray": {"lanes": 8},
        "classes.trace": {"pipe": "ray", "latency": 50},
        "opcodes.RAY": "trace",
    }
    assert per_iteration("RAY R0, R0", overrides=overrides) == 50
    assert run(".warps 4\nRAY R0, R1", overrides=overrides).pipes["ray"].instructions == 4
