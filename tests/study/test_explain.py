import pytest

import smsim
from smsim.inputs.typed import parse
from validation.scoring import launches


def chains(instruction, count=8):
    return f".unroll {count} as i\n{instruction.replace('#', 'R{8 + 4 * i}')}\n.end"


CASES = [
    ("fp32", 16, chains("IMAD #, #, R0, R1")),
    ("int32", 16, chains("IADD3 #, #, R0, R1")),
    ("fp64", 16, chains("DFMA #, #, R0, R2")),
    ("sfu", 16, chains("MUFU.EX2 #, #") + "\n" + chains("FMUL #, #, R0")),
    ("tensor", 16, chains("HMMA.16816.F32 #, R0, R4, #")),
    ("lsu", 16, chains("LDS.128 #, [R0]")),
    ("lsu", 4, "LDS R1, [R0] conflicts=32\nFADD R2, R2, R1"),
    ("issue", 16, chains("FFMA #, #, R0, R1\nIADD3 R{60 + i}, R0, R1, R2\nNOP")),
    ("dependency", 1, "FFMA R0, R0, R1, R2"),
    ("barrier", 32, "FFMA R0, R0, R1, R2\nBAR.SYNC 0"),
    ("memory_latency", 1, "LDG.E R0, [R0]"),
    ("memory_bandwidth", 32, chains("LDG.E.128 #, [R0]")),
    ("memory_bandwidth", 16, chains("STG.E.128 [R0], #")),
]


@pytest.mark.parametrize(("bottleneck", "warps", "body"), CASES)
def test_each_kind_of_bottleneck_is_named(bottleneck, warps, body):
    found = smsim.explain(parse(f".warps {warps}\n.repeat 100\n{body}\n.end"))
    assert found.bottleneck == found.to_dict()["bottleneck"] == bottleneck
    saved = [experiment.saved for experiment in found.experiments]
    assert saved == sorted(saved, reverse=True)
    assert saved[0] > 0.2 * found.result.cycles
    assert max(found.bounds.values()) <= found.result.cycles
    assert bottleneck in str(found)


def test_the_roofline_places_a_stream_under_the_slope_of_dram(tmp_path):
    found = smsim.explain(smsim.load("vector_add"))
    roofline = found.roofline
    assert roofline.flops_per_byte <= 1 / 8
    assert roofline.flops_per_second <= roofline.flops_per_byte * roofline.peak_bytes_per_second
    found.plot(tmp_path / "roofline.svg")
    assert (tmp_path / "roofline.svg").stat().st_size > 1000


PIPES = {
    "fp32": {"pipe_fma_cycles_active": 8, "pipe_fmaheavy_cycles_active": 4},
    "int32": {"pipe_alu_cycles_active": 4},
    "fp64": {"pipe_fp64_cycles_active": 4},
    "tensor": {"pipe_tensor_cycles_active": 4},
    "sfu": {"inst_executed_pipe_xu": 0.5},
    "lsu": {"inst_executed_pipe_lsu": 1},
}
"""The card's counters, each with the most that it can count in a cycle."""


def what_the_card_shows(card):
    counters = card["counters"]
    cycles = counters["sm__cycles_active.sum"]
    busy = {
        pipe
        for pipe, peaks in PIPES.items()
        if any(counters[f"sm__{name}.sum"] > 0.85 * peak * cycles for name, peak in peaks.items())
    }
    stalls = {name: count for name, count in counters.items() if "stalled" in name}
    if stalls["smsp__warps_issue_stalled_long_scoreboard.sum"] > 0.85 * sum(stalls.values()):
        busy |= {"memory_latency", "memory_bandwidth", "lsu"}
    return busy


@pytest.mark.parametrize("group", ["micro", "sm", "gpu"])
def test_it_agrees_with_the_card_where_the_card_is_clear(group):
    clear = [(each, what_the_card_shows(each.card)) for each in launches(["base"], [f"{group}.*"])]
    clear = [(launch, names) for launch, names in clear if names]
    assert clear
    found = {launch.name: smsim.explain(smsim.load(launch.path)).bottleneck for launch, _ in clear}
    assert {
        each.name: found[each.name] for each, names in clear if found[each.name] not in names
    } == {}
