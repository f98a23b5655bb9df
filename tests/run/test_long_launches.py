"""With `sample`, a long launch is estimated from a part of it, or else runs in full and says why.

The chip is small and so is what counts as long, to keep the full runs short.
"""

import pytest
from compiled import build, launch

from smsim.device.source import workload_of
from smsim.run import long_launch
from smsim.run.simulation import simulate_once

SOURCE = r"""
#define KERNEL extern "C" __global__ void
__device__ void tile(const float *x, float *y, int number, int steps) {
    __shared__ float staged[64];
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        staged[threadIdx.x] = x[step % 2 * 64 + threadIdx.x];
        __syncthreads();
        sum = sum * staged[63 - threadIdx.x] + 1;
        __syncthreads();
    }
    y[number * 64 + threadIdx.x] = sum;
}
KERNEL strided(const float *x, float *y, unsigned *, int tiles) {
    for (int number = blockIdx.x; number < tiles; number += gridDim.x) tile(x, y, number, 24);
}
KERNEL counted(const float *x, float *y, unsigned *next, int tiles) {
    __shared__ unsigned taken;
    while (true) {
        if (threadIdx.x == 0) taken = atomicAdd(next, 1);
        __syncthreads();
        unsigned number = taken;
        if (number >= tiles) return;
        tile(x, y, number, 24);
    }
}
KERNEL uneven(const float *x, float *y, unsigned *, int) {
    __shared__ int steps;
    if (threadIdx.x == 0) steps = 100 + blockIdx.x * blockIdx.x % 7 * 60;
    __syncthreads();
    tile(x, y, blockIdx.x, steps);
}
KERNEL phased(const float *x, float *y, unsigned *, int) {
    tile(x, y, blockIdx.x, 150);
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < 60; step++) sum += __ldcg(y + (step * 2048 + threadIdx.x) % 32768);
    y[blockIdx.x * 64 + threadIdx.x] = sum;
}
KERNEL meeting(const float *x, float *y, unsigned *arrived, int) {
    tile(x, y, blockIdx.x, 200);
    if (threadIdx.x == 0) atomicAdd(arrived, 1);
    while (*(volatile unsigned *)arrived < gridDim.x) {}
}
KERNEL padded(const float *x, float *y, unsigned *, int) {
    if (blockIdx.x % 8 < 5) tile(x, y, blockIdx.x % 512, 48);
}
KERNEL tallied(const float4 *x, float *sums) {
    float sum = 0;
#pragma unroll 1
    for (int at = blockIdx.x * 256 + threadIdx.x; at < 1 << 19; at += gridDim.x * 256)
        sum += x[at].x * x[at].y + x[at].z * x[at].w;
    for (int turn = 0; turn < 4; turn++) atomicAdd(sums + threadIdx.x % 32, sum + turn);
}
KERNEL twice(const float4 *x, float4 *y, int sharers) {
    int first = blockIdx.x / sharers * 1024 + threadIdx.x;
    float sum = 0;
    for (int part = 0; part < 4; part++) sum += __ldcg(x + first + part * 256).x;
    __syncthreads();
    for (int part = 0; part < 4; part++) {
        float4 again = __ldcg(x + (first ^ 32) + part * 256);
        again.y *= sum;
        y[blockIdx.x * 1024 + threadIdx.x + part * 256] = again;
    }
}
KERNEL stream(const float4 *x, float4 *y) {
    y[blockIdx.x * 256 + threadIdx.x] = x[blockIdx.x * 256 + threadIdx.x];
}
"""
SMALL = {"chip.gpcs": [16, 16], "l2.size_kb": 4096, "dram.gbps": 500}
ONE_AT_A_TIME, TWO_AT_A_TIME = (SMALL | {"sm.max_blocks": count} for count in (1, 2))


@pytest.fixture(autouse=True)
def _short_is_long(monkeypatch):
    monkeypatch.setattr(long_launch, "LONG", 1 << 15)


def buffer(count):
    return {"buffer": {"dtype": "u32", "count": count, "fill": "zeros"}}


def run(kernel, *args, grid=32, block=64, overrides=SMALL, **options):
    args = args or (buffer(1024), buffer(32768), buffer(1), {"i32": 32 * 12 + 7})
    workload = workload_of([launch(build(SOURCE), kernel, *args, grid=grid, block=block)])
    return simulate_once(workload, overrides=overrides, **options)


def both(*given, **options):
    return (run(*given, sample=each, **options) for each in (False, True))


def check_estimate(full, sampled, way):
    assert (full.estimate, sampled.estimate) == (False, True)
    assert any(way in note for note in sampled.notes)
    assert sampled.cycles == pytest.approx(full.cycles, rel=0.05)
    assert sampled.warp_instructions == pytest.approx(full.warp_instructions, rel=0.02)
    assert sampled.memory.l2_sectors == pytest.approx(full.memory.l2_sectors, rel=0.05)
    assert sampled.warp_cycles == pytest.approx(full.warp_cycles, rel=0.1)
    assert sum(sampled.stalls.values()) == sampled.warp_cycles
    assert sum(sm.blocks for sm in sampled.sms) == sampled.kernels[0].blocks


@pytest.mark.parametrize("kernel", ["strided", "counted"])
def test_a_persistent_kernel_is_estimated_from_its_steady_rate(kernel):
    full, sampled = both(kernel)
    check_estimate(full, sampled, "until its rate was steady")
    timeline = sampled.timeline
    assert len(timeline.series["issue"]) * timeline.bin_cycles < full.cycles / 2


def test_a_stream_that_outgrows_l2_is_estimated_from_a_miniature(monkeypatch):
    monkeypatch.setattr(long_launch, "LONG", 1 << 19)
    full, sampled = both("stream", buffer(2 << 20), buffer(2 << 20), grid=2048, block=256)
    check_estimate(full, sampled, "their share of its blocks")
    assert sampled.memory.dram_write_bytes == pytest.approx(full.memory.dram_write_bytes, rel=0.05)


@pytest.mark.parametrize(("sharers", "is_miniature"), [(1, True), (4, False)])
def test_blocks_of_a_miniature_may_find_only_their_own_data_in_l2(
    monkeypatch, sharers, is_miniature
):
    monkeypatch.setattr(long_launch, "LONG", 1 << 19)
    given = buffer((2 << 20) // sharers), buffer(2 << 20), {"i32": sharers}
    full, sampled = both("twice", *given, grid=512, block=256, overrides=ONE_AT_A_TIME)
    assert full.memory.l2_hits > full.memory.global_store_sectors + full.memory.l2_sectors / 4
    assert any("their share of its blocks" in note for note in sampled.notes) == is_miniature
    assert sampled.cycles == pytest.approx(full.cycles, rel=0.05)


def test_blocks_that_only_pad_a_grid_are_counted_out():
    check_estimate(*both("padded", grid=800, overrides=TWO_AT_A_TIME), "until its rate was steady")


def test_a_stream_that_ends_in_atomics_on_one_line_runs_in_full(monkeypatch):
    monkeypatch.setattr(long_launch, "LONG", 1 << 18)
    full, sampled = both("tallied", buffer(2 << 20), buffer(32), grid=64, block=256)
    assert (sampled.cycles, sampled.estimate) == (full.cycles, False)
    assert any("its atomics may queue" in note for note in sampled.notes)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        ("uneven", "its blocks differ too much"),
        ("phased", "its phases differ"),
        ("meeting", "depends on the others"),
    ],
)
def test_what_cannot_be_trusted_runs_in_full_and_says_why(kernel, cause):
    full, sampled = both(kernel)
    assert (sampled.cycles, sampled.stalls, sampled.estimate) == (full.cycles, full.stalls, False)
    assert any("ran in full" in note and cause in note for note in sampled.notes)


def test_the_recorded_window_is_simulated(tmp_path):
    full, sampled = both("strided", window=(20_000, 20_500))
    assert sampled.estimate
    assert (sampled.window.stalls == full.window.stalls).all()
    sampled.write_html(tmp_path / "page.html")
    assert sampled.to_dict(details=True)["kernels"][0]["estimate"]


def test_an_estimate_is_the_same_on_any_number_of_threads(monkeypatch):
    records = []
    for threads in ("1", "2"):
        monkeypatch.setenv("SMSIM_THREADS", threads)
        records.append(run("strided", sample=True).to_dict(details=True))
    assert records[0]["estimate"]
    assert records[0] == records[1]
