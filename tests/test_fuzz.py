"""Damaged inputs and odd machines are refused in one line, or run. Nothing else may happen."""

import re
from functools import cache

import pytest
from fuzzing import FEWER, check, refusal_or_result
from hypothesis import given
from hypothesis import strategies as st
from outside import ROOT

import smsim
from benchmarks.speed.workloads import WORKLOADS, write
from smsim.capture.cubins import Module
from smsim.inputs.binary.elf import parse_cubin
from smsim.machine.changes import leaves
from smsim.run.simulation import simulate_once

pytestmark = pytest.mark.fuzz

CUBIN = (ROOT / "traces/hopper.cubin").read_bytes()
ODD = [
    "",
    "0",
    "1",
    "-1",
    "7",
    "33",
    "255",
    "256",
    "4294967296",
    "1e99",
    "0xffffffffffff",
    "null",
    "[]",
    "{}",
    '"',
    "R255",
    "\n",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 1 << 20), st.sampled_from(ODD) | st.integers(0, 1 << 20)),
    min_size=1,
    max_size=3,
)


def damaged(text, edits):
    """Each edit puts an odd word, or another of the text's own, in the place of one."""
    words = re.findall(r"\w+|\s+|.", text)
    for place, new in edits:
        words[place % len(words)] = new if isinstance(new, str) else words[new % len(words)]
    return "".join(words)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / "hopper.cubin").write_bytes(CUBIN)
    listing = write(folder, "gemm", WORKLOADS["b_gemm"]._replace(warps=2, iterations=1))
    listing.parent.rename(folder / "recorded")
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "sum.sass",
        "specialised_gemm.json",
        "tma_pipeline.smtrace",
        "mfma_gemm.smtrace",
        "tcgen05_gemm.smtrace",
        "recorded",
    ],
)
@given(edits=EDITS)
def test_damaged_text(folder, name, edits):
    path = folder / "recorded/kernel-1.traceg" if name == "recorded" else ROOT / "traces" / name
    text = re.sub(r"^(//|# ).*", "", path.read_text(), flags=re.MULTILINE)
    (folder / "input").write_text(damaged(text, edits))
    with refusal_or_result():
        check(smsim.load(folder / "input"))


TILES = {
    "tensor_map": {"buffer": "f16x160K", "shape": [640, 256], "box": [64, 128], "swizzle": 128}
}
SHORTER = {
    "specialised_gemm": {"grid": (2, 2), "args": [TILES, TILES, "f32x64K", 256, 640, 4]},
    "cluster_exchange": {"args": ["f32x2048", 4]},
    "tcgen05_gemm": {"parameters": {"tiles": 10}},
}
"""Each still goes more than twice round its ring or loop."""


@cache
def example(name):
    return smsim.load(name, **SHORTER.get(name, {}))


@given(edits=EDITS)
def test_damaged_machine_files(folder, edits):
    text = re.sub(" *#.*", "", (ROOT / "configs/h100.toml").read_text())
    (folder / "own.toml").write_text(damaged(text, edits))
    with refusal_or_result():
        check(example("hmma_gemm"), gpu=folder / "own.toml")


KEYS = [
    key
    for key, value in leaves(smsim.load_machine("b200").model_dump())
    if isinstance(value, int | float)
]
VALUES = st.sampled_from([0, 1, 2, 3, 8, 16, 32, 64, 127, 256, 4096, 10**6, 0.001, True])


@pytest.mark.parametrize(
    "name", ["specialised_gemm", "cluster_exchange", "tcgen05_gemm", "vector_add"]
)
@given(changes=st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=1, max_size=2))
def test_extreme_machines(name, changes):
    """One of them also has each change taken back, to say whether it had an effect."""
    simulate = smsim.simulate if name == "vector_add" else simulate_once
    with refusal_or_result():
        check(example(name), simulate, overrides=changes)


@pytest.mark.parametrize("name", SHORTER)
def test_the_shortened_examples_run_on_a_sound_machine(name):
    assert check(example(name)).cycles


def with_bytes_changed(sound):
    def edited(edits):
        data = bytearray(sound)
        for place, value in edits:
            data[place] = value
        return bytes(data)

    edits = st.tuples(st.integers(0, len(sound) - 1), st.integers(0, 255))
    return st.lists(edits, min_size=1, max_size=40).map(edited)


@given(data=with_bytes_changed(CUBIN), length=st.integers(1, 2 * len(CUBIN)))
def test_the_reader_of_cubins(data, length):
    with refusal_or_result():
        assert all(isinstance(name, str) for name in parse_cubin(data[:length]).kernels)


@FEWER
@given(data=with_bytes_changed(Module(CUBIN).with_only("cluster_exchange")))
def test_damaged_cubins(folder, data):
    """With only the kernel that runs, no damage is wasted on the others."""
    (folder / "input").write_bytes(data)
    launch = {
        "kernel": "cluster_exchange",
        "grid": 2,
        "block": 64,
        "cluster": 2,
        "args": ["f32x2048", 2],
    }
    with refusal_or_result():
        check(smsim.load(folder / "input", **launch))
