import pytest
from typed import per_iteration, run

import smsim


@pytest.mark.parametrize("ways", [1, 2, 8, 32])
def test_each_bank_conflict_takes_a_cycle_of_the_whole_sm(ways):
    loads = "\n".join(f"LDS R{n}, [R9] stride={4 * ways}" for n in range(4))
    assert per_iteration(loads, warps=16) / 64 == pytest.approx(ways, rel=0.02)


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (4, 4), (8, 8), (128, 32)])
def test_lanes_coalesce_into_sectors(stride, sectors):
    assert run(f"LDG.E R0, [R2] stride={stride}").memory.global_load_sectors == sectors


@pytest.mark.parametrize(("level", "latency"), [("l1", 33), ("l2", 275), ("dram", 600)])
def test_each_level_has_its_latency(level, latency):
    chase = f"LDG.E R0, [R0] hit={level}"
    assert per_iteration(chase, rounds=500) == pytest.approx(latency, rel=0.1)


@pytest.mark.parametrize(("footprint", "in_l1", "in_l2"), [("64KB", 0.75, 0), ("1024KB", 0, 0.75)])
def test_caches_hold_what_fits(footprint, in_l1, in_l2):
    lines = 4 * 8 * int(footprint[:-2])
    memory = run(f".repeat {lines}\nLDG.E R0, [R2] footprint={footprint}\n.end").memory
    assert memory.l1_hit_rate == pytest.approx(in_l1, abs=0.01)
    assert memory.l2_hit_rate == pytest.approx(in_l2, abs=0.01)


def test_the_whole_chip_streams_near_the_bandwidth_of_dram():
    loads = "\n".join(f"LDG.E.128 R{4 * n}, [R20]" for n in range(4))
    result = run(f".warps 32\n.blocks 132\n.repeat 8\n{loads}\n.end", sms=132)
    assert 0.8 < result.dram_bytes_per_second / (result.machine.dram.gbps * 1e9) < 1


def test_a_warm_start_finds_the_data_in_l2():
    trace = ".warps 4\n.repeat 100\nLDG.E R0, [R0]\n.end"
    cold, warm = run(trace), run(trace, warm=True)
    assert (cold.memory.l2_hit_rate, warm.memory.l2_hit_rate) == (0, 1)
    assert warm.cycles < cold.cycles / 2


def test_a_very_long_latency_is_no_deadlock():
    result = run("LDG.E R0, [R2]\nBAR.SYNC 0\nFADD R1, R0, R0", overrides={"dram.latency": 10**9})
    assert result.cycles > 10**8


def test_policies_differ_where_l1_thrashes():
    lrr, limited = smsim.compare(smsim.load("l1_thrashing"), ["lrr", "warp-limit:2"])
    assert limited.memory.l1_hit_rate > lrr.memory.l1_hit_rate + 0.3
    assert limited.cycles < lrr.cycles / 1.5
