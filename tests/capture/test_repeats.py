"""With `sample`, a launch that repeats an earlier one takes its result."""

import re
import struct
import threading

import numpy as np
import pytest
from compiled import build

import smsim
from smsim.capture.records import KernelLaunch, Region
from smsim.capture.writer import writing
from smsim.device import keeping
from smsim.inputs.binary.program import read_program
from smsim.run.chip import Chip
from smsim.run.simulation import simulate_once

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define I (blockIdx.x * 256 + threadIdx.x)
KERNEL add(const int *x, int *y, int n, int unread) { y[I] = x[I] + n; }
KERNEL walk(const int *x, int *y, int, int) {
#pragma unroll 1
    for (int i = 0; i < (x[I] & 255); i++) y[I] += i;
}
"""
WORDS = 16 * 256


def address(buffer):
    """No two lie alike in a page."""
    return (0x7F00 << 32) + buffer * ((1 << 20) + 1536)


@pytest.fixture
def capture(tmp_path):
    def make(*calls):
        """Each is a kernel, two buffers' numbers, two scalars and the value that fills `x`."""
        with writing(path := tmp_path / "repeats.smcap") as writer:
            for number, (name, x, y, n, unread, value) in enumerate(calls, 1):
                contents = writer.store(np.full(WORDS, value, np.int32).tobytes())
                launch = KernelLaunch(
                    number=number,
                    name=name,
                    cubin=writer.store(build(SOURCE).data),
                    grid=(WORDS // 256, 1, 1),
                    block=(256, 1, 1),
                    parameters=struct.pack("<QQii", address(x), address(y), n, unread),
                    regions=[Region(address=address(each), before=contents) for each in {x, y}],
                )
                writer.add(launch)
        return smsim.load(path)

    return make


def add(x, y, n=1, unread=0):
    return "add", x, y, n, unread, 0


def walk(value):
    return "walk", 0, 1, 0, 0, value


def repeats(workload, **options):
    result = smsim.simulate(workload, sample=True, **options)
    found = re.search(r"(\d+) of \d+ launches repeat", " ".join(result.notes))
    assert result.estimate == bool(found)
    return int(found[1]) if found else 0


def test_repeats_on_other_memory_come_close_to_the_full_run(capture):
    chain = capture(*(add(n, n + 1, unread=n) for n in range(8)))
    full, sampled = smsim.simulate(chain), smsim.simulate(chain, sample=True)
    assert (repeats(chain), full.estimate) == (6, False)
    assert sampled.warp_instructions == full.warp_instructions
    assert sampled.memory.dram_read_bytes == full.memory.dram_read_bytes
    assert sampled.cycles == pytest.approx(full.cycles, rel=0.03)


def test_a_skipped_launch_leaves_its_output_in_l2(capture):
    ends_otherwise = capture(add(2, 3), add(4, 5), add(5, 6, n=2))
    full, sampled = (smsim.simulate(ends_otherwise, sample=each) for each in (False, True))
    assert repeats(ends_otherwise) == 1
    assert sampled.memory.dram_read_bytes == full.memory.dram_read_bytes
    assert sampled.kernels[2].cycles == full.kernels[2].cycles < full.kernels[1].cycles


@pytest.mark.parametrize(
    ("last", "count"),
    [(add(4, 5), 1), (add(4, 5, n=2), 0), (add(4, 4), 0), (add(3, 5), 0)],
    ids=["alike", "another scalar", "in place", "its input is in L2"],
)
def test_only_a_like_launch_with_like_caches_is_a_repeat(capture, last, count):
    assert repeats(capture(add(2, 3), last)) == count


@pytest.mark.parametrize(
    ("values", "count"),
    [((3, 3, 3), 2), ((3, 4, 5), 0), ((3, 259, 515, 771), 2)],
    ids=["the same", "they change the work", "twice they did not"],
)
def test_values_that_steer_a_launch_must_be_the_same_or_shown_not_to_matter(capture, values, count):
    assert repeats(capture(*map(walk, values)), flush=True) == count


def test_a_launch_in_the_window_is_simulated(capture):
    four = capture(*[add(0, 1)] * 4)
    each = smsim.simulate(four, flush=True).kernels[0].cycles
    window = (2 * each + 10, 3 * each - 10)
    assert repeats(four, flush=True, window=window) == 2
    assert len(smsim.simulate(four, sample=True, flush=True, window=window).window.issues)


def test_no_launch_takes_its_result_from_the_run_that_warms_l2(capture):
    assert repeats(capture(add(0, 0), add(0, 0, n=2)), warm=True) == 0


@pytest.mark.parametrize("sample", [False, True])
def test_flushed_launches_give_the_same_result_on_any_number_of_cores(capture, monkeypatch, sample):
    mixed = capture(*(walk(n % 3) if n % 2 else add(n, n + 1, n // 6) for n in range(12)))
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("SMSIM_THREADS", threads)
        results.append(smsim.simulate(mixed, flush=True, sample=sample, window=(1000, 2000)))
    assert results[0].to_dict(details=True) == results[1].to_dict(details=True)
    assert results[0].estimate == sample


def test_flushed_launches_run_at_the_same_time(capture, monkeypatch):
    monkeypatch.setenv("SMSIM_THREADS", "2")
    meeting, run = threading.Barrier(2, timeout=20), Chip.run
    monkeypatch.setattr(Chip, "run", lambda *given: (meeting.wait(), run(*given))[1])
    assert len(smsim.simulate(capture(add(0, 1), add(1, 2)), flush=True).kernels) == 2


def test_a_second_run_takes_its_kernels_from_the_cache(capture, monkeypatch, tmp_path):
    monkeypatch.setattr(keeping, "cache_folder", lambda: tmp_path)
    read_program.cache_clear()
    first = smsim.simulate(capture(walk(3))).to_dict(details=True)
    read_program.cache_clear()
    with monkeypatch.context() as patch:
        for work in (
            "inputs.binary.program._program",
            "device.assembly._slicer",
            "engine.program._compile",
        ):
            patch.setattr(f"smsim.{work}", lambda *_, work=work: pytest.fail(f"{work} ran"))
        assert smsim.simulate(capture(walk(3))).to_dict(details=True) == first
    read_program.cache_clear()
    for entry in (tmp_path / "kernels").iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert smsim.simulate(capture(walk(3))).to_dict(details=True) == first


def test_a_repeat_counts_the_written_data_that_it_pushes_out(capture):
    apart = capture(*(add(2 * n, 2 * n + 1) for n in range(16)))
    small = smsim.load_machine("h100", {"l2.size_kb": 256})
    full, sampled = (simulate_once(apart, gpu=small, sample=each) for each in (False, True))
    assert sampled.estimate
    assert (sampled.kernels[0].estimate, sampled.kernels[-1].estimate) == (False, True)
    assert sampled.memory.dram_write_bytes == pytest.approx(full.memory.dram_write_bytes, rel=0.1)
    assert full.memory.dram_write_bytes > 0
