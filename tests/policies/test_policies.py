import re
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from typed import run

import smsim
from smsim.engine.chip.clock import advance
from smsim.files import bundled
from smsim.jit.records import zeros
from smsim.policies import NONE, least, oldest, youngest
from smsim.policies.loader import load_policy
from smsim.policies.recursion import recursion_in
from smsim.policies.view import PICK, SchedulerView, SmView, warps_of

ENGINES = ("fast", "reference")
COMPILED_LEAST = njit(lambda values, slots: least(values, slots))
PAIRS = ".warps 12\n.role 0, 4, 8\n.repeat 2\nFADD R0, R0, R2\nFADD R1, R1, R2\n.end\n.end"


@pytest.mark.parametrize(
    ("policy", "order"),
    [
        ("least-recent", "221100221100"),
        ("gty", "221122110000"),
        ("gto", "001100112222"),
        ("lrr", "012012012012"),
        ("oldest", "001100112222"),
        ("warp-limit:1", "000011112222"),
        ("two-level:2", "010101012222"),
    ],
)
def test_the_order_of_issue(policy, order):
    issues = run(PAIRS, policy=policy, window=(0, 100)).window.issues
    assert "".join(str(warp // 4) for warp in issues["warp"]) == order


IDLE = """
from smsim.policies import NONE, WAIT, has

COUNTERS = ("asked",)

def pick(warps, ready):
    warps.counters.asked += 1
    if has(warps.live, 0):
        return 0 if has(ready, 0) else ANSWER
    return 1
"""


def test_a_policy_that_waits_is_not_asked_in_idle_cycles(tmp_path):
    def under(answer):
        (path := tmp_path / f"{answer}.py").write_text(IDLE.replace("ANSWER", answer))
        return run(".warps 8\n.repeat 20\nLDG.E R0, [R0]\n.end", policy=path)

    asking, waiting = under("NONE"), under("WAIT")
    assert (waiting.cycles, waiting.stalls) == (asking.cycles, asking.stalls)
    assert waiting.counters["asked"] < asking.counters["asked"] / 20


def test_the_seed_decides_what_random_does():
    orders = [
        run(PAIRS, policy=f"random:{seed}", window=(0, 100)).window.issues["warp"].tolist()
        for seed in (1, 1, 2)
    ]
    assert orders[0] == orders[1] != orders[2]


def test_seeds_of_random_give_independent_streams():
    def draws(seed):
        own, shared = zeros(SchedulerView)[0], zeros(SmView)[0]
        own.slots, own.argument = 4, seed
        policy = load_policy("random")
        return np.array([policy.ask(PICK, warps_of(own, shared), 0b1111) for _ in range(400)])

    streams = [draws(seed) for seed in (*range(7), 1 << 31, 1 << 32, 10**17)]
    assert all(70 < count < 130 for each in streams for count in np.bincount(each))
    assert all(0.15 < np.mean(a == b) < 0.35 for a, b in combinations(streams, 2))


LITTLE = (
    ".warps 32\n.repeat 200\nLDG.E R0, [R8]\n.unroll 16 as i\nFFMA R{10+i}, R0, R1, R2\n.end\n.end"
)


def test_typed_traces_run_under_the_rule_measured_on_the_card():
    """By hand, 8 warps of 17 instructions keep a scheduler busy for 200 x 136 = 27,200 cycles."""
    fixed = {"memory.fixed_latency": 100}
    default, textbook = (run(LITTLE, overrides=fixed, policy=each) for each in (None, "gty"))
    assert (default.policy, default.cycles, textbook.cycles) == ("least-recent", 27_298, 46_951)


@pytest.mark.parametrize(("preset", "policy"), [("h100", "least-recent"), ("mi300x", "gty")])
def test_a_machine_file_that_names_no_policy_gets_its_vendors(tmp_path, preset, policy):
    text = (bundled("configs") / f"{preset}.toml").read_text()
    (tmp_path / "copy.toml").write_text(re.sub(r"(?m)^policy = .*", "", text))
    assert smsim.load_machine(tmp_path / "copy.toml").sm.policy == policy
    assert smsim.load_machine(preset).sm.policy == policy


def test_a_machine_cannot_name_a_file_of_code_as_its_policy():
    with pytest.raises(smsim.InputError, match=r"sm\.policy"):
        smsim.load_machine("h100", {"sm.policy": "mine.py"})


def written(tmp_path, body):
    path = tmp_path / "mine.py"
    path.write_text(f"from smsim.policies import *\n\ndef pick(warps, ready):\n    {body}\n")
    return path


def test_a_users_policy_runs_in_both_engines_and_recompiles_neither(tmp_path):
    run(PAIRS)
    compiled = list(advance.overloads.values())
    mine = written(tmp_path, "return youngest(warps, ready)")
    fast, slow = (run(PAIRS, policy=mine, engine=e, window=(0, 99)).window.issues for e in ENGINES)
    assert fast.tolist() == slow.tolist()
    assert fast["warp"][0] == 8
    assert list(advance.overloads.values()) == compiled


def test_a_users_policy_is_loaded_from_the_cache_by_a_later_process(tmp_path):
    mine = written(tmp_path, "return first_after(ready, warps.last + 1)")
    command = [sys.executable, "-m", "smsim", "run", "softmax", "--policy", mine]
    first, second = (subprocess.run(command, capture_output=True, check=True) for _ in range(2))
    assert (second.stdout, second.stderr) == (first.stdout, b"")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return warps.age[99]", "raised IndexError"),
        ("return 7", "picked 7"),
        ("while ready: warps.scratch[0] += 1\n    return 0", r"still running at .*mine.py:4"),
        ("return NONE", "picked no warp"),
        ("return WAIT", "picked no warp"),
        ("warps.age[0] = 1; return oldest(warps, ready)", "scratch|read-only"),
    ],
)
def test_a_faulty_policy_is_named(tmp_path, monkeypatch, engine, body, cause):
    monkeypatch.setattr("smsim.reference.scheduler.PATIENCE", 100)
    with pytest.raises(smsim.InputError, match=rf"policy mine\.py .*({cause})"):
        run(PAIRS, policy=written(tmp_path, body), engine=engine)


PICK_DOWN = "def pick(warps, ready): return down(ready)\n"


@pytest.mark.parametrize(
    ("text", "chain"),
    [
        ("def pick(warps, ready): return pick(warps, ready) if ready else 0", "pick calls pick"),
        (PICK_DOWN + "def down(n): return down(n + 1) + 1 if n else 0", "down calls down"),
        (PICK_DOWN + "def down(n): return up(n)\ndef up(n): return down(n)", "down calls up calls"),
        ("def pick(w, ready):\n def down(n): return down(n)\n return down(0)", "down calls down"),
    ],
)
def test_recursion_is_named(tmp_path, text, chain):
    (path := tmp_path / "mine.py").write_text(text)
    with pytest.raises(smsim.InputError, match=rf"policy mine\.py .*recursion \({chain}"):
        run(PAIRS, policy=path)
    with pytest.raises(smsim.InputError, match=r"policy mine\.py raised RecursionError"):
        run(PAIRS, policy=path, engine="reference")


def test_a_helper_may_have_the_name_of_a_field_that_it_reads(tmp_path):
    text = "def last(warps): return warps.last\ndef pick(warps, ready): return last(warps)"
    (path := tmp_path / "mine.py").write_text(text)
    assert recursion_in(load_policy(path).functions[PICK]) == []


def test_constants_whose_digits_run_together_are_told_apart():
    def first_warp(a, b):
        def pick(warps, ready):
            return youngest(warps, ready) if a > b else oldest(warps, ready)

        return run(PAIRS, policy=pick, window=(0, 9)).window.issues["warp"][0]

    assert [first_warp(1, 12), first_warp(11, 2)] == [0, 8]


def choice(policy, **seen):
    """Among three ready warps, the oldest first, of which the last two share a block."""
    own, shared = zeros(SchedulerView)[0], zeros(SmView)[0]
    own.slots, own.live, own.last = 3, 0b111, NONE
    own["age"][:3], own["block"][:3] = (0, 1, 2), (0, 1, 1)
    for name, values in seen.items():
        (shared if name == "block_waiting" else own)[name][: len(values)] = values
    return load_policy(policy).ask(PICK, warps_of(own, shared), 0b111)


def test_barrier_aware_prefers_the_block_that_is_being_waited_for():
    assert [choice("barrier-aware", block_waiting=each) for each in ([2, 1], [1, 2])] == [0, 1]


def test_criticality_prefers_the_warp_that_lags_behind_its_block():
    assert [choice("criticality", issued=each) for each in ([0, 9, 9], [0, 9, 5])] == [0, 2]


@pytest.mark.parametrize("pattern", ["footprint=8192", "reuse=4"])
def test_ccws_lets_a_warp_load_that_others_wait_for(pattern):
    loads = f".unroll 4 as i\nLDG.E R{{i}}, [R8] stride=128 {pattern}\n.end"
    trace = f".warps 32\n.blocks 2\n.repeat 30\n{loads}\nFADD R5, R0, R3\nBAR.SYNC 0\n.end"
    gto, ccws = (run(trace, policy=name) for name in ("gto", "ccws"))
    assert ccws.counters["lost_lines"] and ccws.cycles < 1.5 * gto.cycles


def test_ccws_keeps_more_lines_in_l1_than_the_policy_beneath_it():
    gto, ccws = smsim.compare(smsim.load("l1_thrashing"), ["gto", "ccws"])
    assert ccws.memory.l1_hit_rate > gto.memory.l1_hit_rate + 0.05


@given(st.lists(st.integers(-2, 2), min_size=32, max_size=32), st.integers(0, 2**32 - 1))
def test_least_gives_all_members_with_the_least_value(values, slots):
    members = [slot for slot in range(32) if slots >> slot & 1]
    wanted = sum(1 << slot for slot in members if values[slot] == min(values[m] for m in members))
    assert least(np.array(values), slots) == COMPILED_LEAST(np.array(values), slots) == wanted
