"""Any number of the host's threads gives the result of one."""

import os
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from compiled import build, launch
from engine import programs
from engine.twins import everything
from hypothesis import given
from hypothesis import strategies as st

import smsim
from smsim import cores
from smsim.device.source import workload_of
from smsim.engine import crew
from smsim.inputs.typed import parse
from smsim.run.simulation import simulate_once

SOURCE = r"""
#include <cstdio>
extern "C" __global__ void gather(const int* index, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[index[i]];
}
extern "C" __global__ void race(int* flags, float* out) {
  float sum = 0;
  for (int step = 0; step < 40; step++) {
    if (flags[(blockIdx.x + 1) % gridDim.x * 32 + step % 32]) sum += __sinf(sum + step);
    flags[blockIdx.x * 32 + step % 32] = step;
    __syncthreads();
  }
  out[blockIdx.x] = sum;
}
extern "C" __global__ void tickets(int* next, float* out) {
  for (int ticket; (ticket = atomicAdd(next, 1)) < 4000;) out[ticket * 37 % 4096] = 1;
}
extern "C" __global__ void talk(const int* index, float* out) {
  if (index[blockIdx.x * 32 + threadIdx.x] % 97 == 0 && blockIdx.x >= 32)
    printf("%d\n", blockIdx.x);
}"""
INDEX = np.random.default_rng(0).integers(0, 4096, 2048, np.int32)


@contextmanager
def threads(count):
    """From a kernel's second round on. Gives the calls that used several."""
    together = patch.object(crew.Crew, "_together", autospec=True, side_effect=crew.Crew._together)
    with (
        patch.dict(os.environ, SMSIM_THREADS=str(count)),
        patch.object(crew, "_FIRST_BUDGET", 1),
        patch.object(crew, "_LEAST_SMS", 1),
        together as calls,
    ):
        yield calls


def assert_equal_on_threads(workload, count=3, **options):
    """Returns how often several were used."""
    options = {"window": (0, 2000)} | options
    with threads(1):
        alone = simulate_once(workload, **options)
    with threads(count) as calls:
        shared = simulate_once(workload, **options)
    expected = everything(alone)
    for name, value in everything(shared).items():
        assert value == expected[name], name
    assert shared.output == alone.output
    return calls.call_count


def with_blocks(workload, blocks):
    return replace(workload, kernels=tuple(replace(k, blocks=blocks) for k in workload.kernels))


@pytest.mark.fuzz
@given(
    programs.MEMORY_TRACES | programs.IRREGULAR_TRACES,
    programs.machines({k: v for k, v in programs.MEMORIES.items() if k != "l1.mshrs"}),
    st.sampled_from(["gto", "lrr", "random"]),
    st.integers(2, 3),
)
def test_random_traces(trace, overrides, policy, count):
    workload = with_blocks(parse(trace), 9)
    assert assert_equal_on_threads(workload, count, sms=4, overrides=overrides, policy=policy)


@pytest.mark.parametrize("name", ["cluster_multicast", "attention_a100", "tcgen05_gemm"])
def test_asynchronous_copies(name):
    gpu = {"attention_a100": "a100", "tcgen05_gemm": "b200"}.get(name)
    assert assert_equal_on_threads(with_blocks(smsim.load(name), 12), sms=12, gpu=gpu)


@pytest.mark.parametrize(
    ("kernel", "args"),
    [
        ("gather", (INDEX, "f32x4K", "f32x4K")),
        ("race", ("i32x4K", "f32x4K")),
        ("tickets", ("i32x1", "f32x4K")),
        ("talk", (INDEX, "f32x4K")),
    ],
)
def test_machine_code_even_if_its_blocks_see_each_other(kernel, args):
    made = launch(build(SOURCE), kernel, *args, grid=64, block=32, shared_bytes=200_000)
    assert assert_equal_on_threads(workload_of([made]), sms=16)


def test_a_fault_is_the_one_that_one_thread_finds():
    made = launch(build(SOURCE), "gather", INDEX, "f32x64", "f32x4K", grid=64, block=32)
    messages = []
    for count in (1, 3):
        with threads(count), pytest.raises(smsim.InputError, match="it reaches byte") as raised:
            smsim.simulate(workload_of([made]), sms=16)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_runs_at_the_same_time_share_the_cores(monkeypatch):
    monkeypatch.setenv("SMSIM_THREADS", "6")
    monkeypatch.setattr(cores, "_claims", [1, 2])
    with cores.claimed():
        assert cores.share() == 2


@pytest.mark.parametrize("text", ["0", "two", "-1"])
def test_a_bad_number_of_threads_is_named(monkeypatch, text):
    monkeypatch.setenv("SMSIM_THREADS", text)
    with pytest.raises(smsim.InputError, match="SMSIM_THREADS"):
        smsim.simulate(smsim.load("softmax"))
