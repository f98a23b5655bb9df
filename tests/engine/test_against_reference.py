"""The compiled engine and the SimPy specification agree: in cycles, stalls and traffic."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
from compiled import need_nvcc
from engine import nosy, pinning, programs
from engine.programs import machines
from engine.twins import assert_equal_on_both_engines
from hypothesis import given, settings
from hypothesis import strategies as st
from typed import run

import smsim
from smsim.inputs.families import families
from smsim.inputs.typed import parse
from smsim.policies import BUILT_IN, BUILT_IN_CACHES, BUILT_IN_DISPATCHERS
from smsim.policies.loader import load_policy
from smsim.results.result import ABSENT, Usage
from smsim.workload.addresses import FIRST_ADDRESS

NOSY = {keyword: load_policy(nosy.__file__, keyword) for keyword in ("policy", "dispatch", "cache")}
POLICIES = st.sampled_from(
    [*[NOSY["policy"]] * 5, *BUILT_IN, "two-level:1", "warp-limit:1", "random:7", "ccws:k=200"]
)
DISPATCHERS = st.just(NOSY["dispatch"]) | st.sampled_from([*BUILT_IN_DISPATCHERS, "block-limit:1"])
CACHES = st.just(NOSY["cache"]) | st.sampled_from(BUILT_IN_CACHES)
PLUGINS = st.fixed_dictionaries(
    {"policy": POLICIES}, optional={"dispatch": DISPATCHERS, "cache": CACHES}
)
CUBIN = pinning.EXAMPLES.parent / "validation" / "base" / "cubin" / "classic.cubin"
ASYNCHRONOUS = r"SYNCS|UTMA|UBLK|WARPGROUP|GMMA|UTC|UCGABAR|USETMAXREG"


@pytest.mark.fuzz
@given(programs.CORE_TRACES, machines(programs.CORES), PLUGINS)
def test_cores_issue_alike_and_give_each_cycle_one_reason(trace, overrides, plugins):
    result = assert_equal_on_both_engines(parse(trace), overrides=overrides, **plugins)
    if result.blocks["end"].max() <= result.window.stalls.shape[1]:
        assert np.count_nonzero(result.window.stalls != ABSENT) == result.warp_cycles


@pytest.mark.fuzz
@settings(max_examples=settings().max_examples * 2 // 3)
@given(programs.MEMORY_TRACES, machines(programs.MEMORIES), PLUGINS, st.booleans())
def test_memories_agree(trace, overrides, plugins, warm):
    assert_equal_on_both_engines(parse(trace), overrides=overrides, **plugins, warm=warm)


@pytest.mark.fuzz
@settings(max_examples=settings().max_examples // 3)
@given(programs.IRREGULAR_TRACES, machines(programs.MEMORIES), PLUGINS)
def test_irregular_traces_agree(trace, overrides, plugins):
    assert_equal_on_both_engines(parse(trace), overrides=overrides, **plugins)


@pytest.mark.parametrize("family", families())
def test_families_agree(family):
    workload = smsim.generate(family=family, variant=7, iterations=3).workload(blocks=2)
    assert_equal_on_both_engines(workload)


@pytest.mark.fuzz
@settings(max_examples=settings().max_examples // 2)
@given(programs.launches(), machines(programs.CORES | programs.LAUNCH_COSTS), PLUGINS)
def test_launches_of_compiled_code_agree(workload, overrides, plugins):
    assert_equal_on_both_engines(workload, overrides=overrides, **plugins, sms=1)


@pytest.mark.fuzz
@settings(max_examples=settings().max_examples // 3)
@given(programs.CDNA_TRACES, machines(programs.MEMORIES), PLUGINS)
def test_amd_machines_agree(trace, overrides, plugins):
    assert_equal_on_both_engines(parse(trace), overrides=overrides, **plugins)


@pytest.mark.parametrize("trace", pinning.TRACES, ids=lambda path: path.stem)
def test_a_pinned_mechanism_runs_alike_or_is_refused_by_name(trace):
    loading, running = pinning.options_of(trace)
    alike_unless_asynchronous(smsim.load(trace, **loading), **running)


@pytest.mark.fuzz
@pytest.mark.parametrize("path", pinning.LOADABLE_EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs_alike_or_is_refused_by_name(path):
    """Loops go round twice, but under `make fuzz`."""
    if path.suffix == ".smtrace" and os.environ.get("HYPOTHESIS_PROFILE") != "long":
        alike_unless_asynchronous(parse(re.sub(r"\.repeat .*", ".repeat 2", path.read_text())))
    else:
        alike_unless_asynchronous(smsim.load(path))


def alike_unless_asynchronous(workload, **options):
    if any(re.search(ASYNCHRONOUS, each.opcode) for each in workload.kernels[0].instructions):
        with pytest.raises(smsim.InputError, match=rf"does not model \w*({ASYNCHRONOUS})"):
            smsim.simulate(workload, engine="reference", **options)
    else:
        assert_equal_on_both_engines(workload, **options)


def test_saxpy_runs_alike_on_one_sm_with_the_costs_of_a_launch():
    need_nvcc()
    arguments = [5000, 2.0, "f32x5000", "f32x5000"]
    saxpy = smsim.load(pinning.EXAMPLES / "saxpy.cu", grid=20, block=256, args=arguments)
    result = assert_equal_on_both_engines(saxpy, sms=1)
    assert result.stalls["no_instruction"] > 0
    assert result.memory.dram_read_bytes >= 2 * 4 * 5000


def test_lines_that_persist_are_evicted_last():
    """The second run finds more of its data if L2 keeps the first part."""
    workload = smsim.load(
        CUBIN, kernel="saxpy", grid=1, block=128, args=[*["f32x2048"] * 2, 2.0, 2048]
    )
    small = {"overrides": {"l2.size_kb": 8}, "warm": True}
    keeping = replace(workload, persisting=(FIRST_ADDRESS, 2048))
    kept = assert_equal_on_both_engines(keeping, **small).memory
    assert kept.l2_hits > smsim.simulate(workload, **small).memory.l2_hits


def test_barriers_that_overtake_leave_a_queue_alike():
    trace = ".warps 8\n.blocks 3\n.repeat 2\n" + "MATCH.ANY R{}, R0\n" * 2 + "BAR.SYNC 0\n.end"
    result = assert_equal_on_both_engines(parse(trace.format(4, 8)))
    assert result.stalls["mio_throttle"] > 0


def test_atomics_collide_only_within_a_kernel():
    (kernel,) = parse(".warps 2\nRED.E.ADD.F32 [R0], R4 share=block").kernels
    result = assert_equal_on_both_engines(smsim.Workload("twice", (kernel, kernel)))
    assert result.profile.usage[:, Usage.collisions].tolist() == [1, 1]


def test_a_warm_start_that_uses_no_cache_runs_alike():
    assert_equal_on_both_engines(parse("LDG.E R0, [R0] hit=l2"), warm=True)


def test_wide_reads_of_64_banks_count_their_conflicts_alike():
    trace = "ds_read_b128 v[4:7], v2\nds_read_b128 v[8:11], v2 conflicts=4"
    assert assert_equal_on_both_engines(parse(trace), gpu="mi355x").memory.bank_conflicts > 0


def test_a_policy_is_told_of_lost_lines_alike():
    workload = parse(".warps 4\n.repeat 24\nLDG.E R0, [R8] footprint=512\nFADD R1, R0, R1\n.end")
    keys = {"l1.size_kb": 1, "l1.reserved_kb": 0, "l1.unified": False, "l1.ways": 8}
    keys |= {"l2.latency": 20, "l2.partitions": 1, "dram.latency": 0}
    careful = assert_equal_on_both_engines(workload, policy="ccws", overrides=keys)
    plain = smsim.simulate(workload, policy="gto", overrides=keys)
    assert careful.memory.l1_hits > plain.memory.l1_hits


@pytest.mark.parametrize(
    ("trace", "options", "cause"),
    [
        (".cluster 2\nNOP", {}, "clusters"),
        (".blocks 2\nNOP", {"sms": 2}, "several SMs"),
        ("NOP", {"overrides": {"ideal.banks": True}}, "ideal"),
        ("LDS R0, [R1]", {"overrides": {"classes.shared.passes": 0}}, "no pass"),
    ],
)
def test_the_reference_refuses_by_name_what_it_does_not_model(trace, options, cause):
    with pytest.raises(smsim.InputError, match=cause):
        run(trace, engine="reference", **options)


def test_both_engines_describe_a_deadlock_alike():
    trace = ".warps 3\n.role 0\nBAR.SYNC 1\n.end\n.role 1-2\nBAR.SYNC 0\n.end"
    messages = set()
    for engine in ("fast", "reference"):
        with pytest.raises(smsim.DeadlockError) as stop:
            run(trace, engine=engine)
        messages.add(str(stop.value))
    (message,) = messages
    assert "BAR.SYNC 1" in message
    assert "BAR.SYNC 0" in message


def test_a_waiting_scheduler_with_a_period_starts_stretches_alike():
    trace = ".warps 10\n.blocks 4\n.repeat 2\ns_barrier\nv_fma_f32 v0, v0, v0, v0\n"
    trace += "global_store_dword v[2:3], v0, off stride=48 share=grid reuse=2\n"
    trace += "v_fma_f32 v0, v0, v0, v0\ns_waitcnt vmcnt(0)\nv_add_f32 v0, v0, v4\n.end"
    keys = {"l2.size_kb": 4, "l2.ways": 2, "l2.partitions": 4, "l2.dirty_share": 0.0}
    keys |= {"l2.bytes_per_cycle": 300.0, "l2.far_bytes_per_cycle": 9.0, "l2.queue_cycles": 0}
    keys |= {"dram.channels": 2, "dram.banks": 3, "dram.fetch_bytes": 128, "l1.queued_sectors": 6}
    plugins = {"policy": "warp-limit", "dispatch": NOSY["dispatch"]}
    assert_equal_on_both_engines(parse(trace), overrides=keys, **plugins)
