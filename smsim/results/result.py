"""What a simulation found. Views read Results and nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from smsim.isa import Instruction
from smsim.isa.stalls import Stall
from smsim.machine import Machine
from smsim.machine.loader import settings_of
from smsim.results.frames import frame_of
from smsim.results.sharing import Needs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
BUSY = 0.5
"""A resource that is used at least this much is taken to bound its kernel."""
Counts = NDArray[np.int64]


@dataclass(frozen=True)
class PipeUse:
    instructions: int
    utilisation: float
    """The share of the run for which the pipe was busy, over the SMs that held a block."""


@dataclass(frozen=True)
class MemoryUse:
    """Counts for the whole run. Sectors are 32 bytes."""

    global_load_sectors: int = 0
    global_store_sectors: int = 0
    l1_sectors: int = 0
    """Those looked up by loads, local memory included."""
    l1_hits: int = 0
    l2_sectors: int = 0
    l2_hits: int = 0
    dram_read_bytes: int = 0
    dram_write_bytes: int = 0
    shared_passes: int = 0
    bank_conflicts: int = 0
    """Passes beyond those that the accesses' widths need."""

    @property
    def dram_bytes(self) -> int:
        return self.dram_read_bytes + self.dram_write_bytes

    @property
    def l1_hit_rate(self) -> float | None:
        return self.l1_hits / self.l1_sectors if self.l1_sectors else None

    @property
    def l2_hit_rate(self) -> float | None:
        return self.l2_hits / self.l2_sectors if self.l2_sectors else None


@dataclass(frozen=True)
class SmUse:
    """One SM's part. Its number is its place in `Result.sms`."""

    gpc: int
    blocks: int
    active_cycles: int
    warp_instructions: int


@dataclass(frozen=True)
class PartitionUse:
    """The part of the partitions with one number, over all SMs."""

    warps: int
    warp_instructions: int
    issue: float
    """The share of their issue slots that were used."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """Utilisation from 0 to 1 in equal bins of time, whose number does not grow with the run."""

    bin_cycles: int
    series: dict[str, NDArray[np.float64]]
    """Each pipe, then `issue`, and `l2` and `dram` for their bandwidth."""
    sms: tuple["Timeline", ...] = ()
    """Each SM's own pipes and `issue`, in coarser bins, if the run had a window."""


def nonzero(counts: Counts) -> Iterator[tuple[int, int]]:
    """The index and the value of each count but the zeros."""
    (indices,) = counts.nonzero()
    return zip(indices.tolist(), counts[indices].tolist(), strict=True)


def record_of(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in names])


ISSUE = record_of("cycle", "done", "slot", "block", "warp", "index", "lanes")
USE = record_of("start", "stop", "partition", "pipe")
BLOCK = record_of("block", "sm", "start", "end")
ABSENT = 255


@dataclass(frozen=True, eq=False)
class Window:
    """Every cycle of every warp slot of the first SM, for a stretch of the run.

    Slot `s` belongs to scheduler `s % partitions`. While a warp is ready but not issued, its
    throttled cycles are drawn before its `not_selected` ones; only their totals are exact.
    """

    start: int
    stalls: NDArray[np.uint8]
    """By slot and cycle: a `Stall`, or `ABSENT` where the slot is empty."""
    instructions: NDArray[np.int32]
    """By slot and cycle: the index in `Result.profile` of the instruction issued or waited for."""
    issues: NDArray[Any]
    """`ISSUE` records in order of issue. `done` is the cycle at which the result is ready."""
    uses: NDArray[Any] = field(default_factory=lambda: np.zeros(0, USE))
    """`USE` records: when a unit was busy, by its pipe's place in the machine's."""


class Usage(IntEnum):
    """What is summed over an instruction's executions. All but the first two are for accesses."""

    enabled = 0
    """The executions in which any lane took part."""
    lanes = 1
    sectors = 2
    """Of global or local memory."""
    misses = 3
    """Those that loads did not find in L1."""
    passes = 4
    """Through the array of L1 and shared memory."""
    conflicts = 5
    """Those in shared memory beyond what its width needs."""
    crowds = 6
    """The most lanes that update one address, or 1."""
    collisions = 7
    """Atomics whose first sectors another warp was the last to update."""


@dataclass(frozen=True, eq=False)
class Profile:
    """Counts for each static instruction, kernel after kernel. A stall is charged to the
    instruction that is waiting to issue, and `drain` to a warp's last."""

    instructions: tuple[Instruction, ...]
    pipes: tuple[str, ...]
    executions: Counts
    stalls: Counts
    """By instruction and `Stall`."""
    usage: Counts
    """By instruction and `Usage`."""

    def per_request(self, index: int, what: Usage) -> float:
        """The mean over the executions in which any lane took part."""
        return float(self.usage[index, what] / max(self.usage[index, Usage.enabled], 1))


@dataclass(frozen=True)
class KernelRun:
    name: str
    cycles: int = 0
    warp_instructions: int = 0
    blocks: int = 0
    warps_per_block: int = 0
    blocks_per_sm: int = 0
    limiter: str = ""
    """What keeps `blocks_per_sm` from being larger."""
    first_instruction: int = 0
    """Where its instructions start in `Result.profile`."""
    number: int = 1
    """By which `--kernel` knows a launch of a capture."""
    title: str = ""
    """The name, made short and readable."""
    bound: str = ""
    """A pipe, `issue`, `l2` or `dram` if one is `BUSY`; or else `few blocks` or `latency`."""
    utilisation: float = 0
    """Of its busiest resource."""
    error: str | None = None
    """Why it could not run. It then counts for nothing in the totals."""
    elapsed_seconds: float = 0
    """Alone: with the gap before it and the wait for its last writes, and at the clock to which
    its load lets the SMs fall."""
    needs: Needs | None = field(default=None, repr=False, compare=False)
    """What it takes of the chip, if it may have to share that."""
    estimate: bool = False

    @property
    def label(self) -> str:
        """What a view calls it."""
        return self.title or self.name


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    name: str
    machine: Machine
    policy: str
    engine: str
    cycles: int
    """For which the busiest SM held a warp, summed over the kernels."""
    kernels: tuple[KernelRun, ...]
    thread_instructions: int
    pipes: dict[str, PipeUse]
    flops: dict[str, int]
    """Operations by pipe and format, such as `fp32` and `tensor_bf16`. A multiply-add is two."""
    memory: MemoryUse
    sms: tuple[SmUse, ...]
    """Those that were available to the run."""
    profile: Profile
    warp_stalls: Counts
    """By a warp's number in its block and `Stall`, summed over the blocks."""
    warp_cycles: int
    """Cycles for which warps were resident. The stalls add up to this."""
    timeline: Timeline
    blocks: NDArray[Any]
    """`BLOCK` records, for all of them, or the last million or two."""
    window: Window | None = None
    estimate: bool = False
    """Extrapolated from a part of a launch, or from launches that others repeat."""
    notes: tuple[str, ...] = field(default=())
    output: str = ""
    """What the kernels printed."""
    scheduled_seconds: float | None = None
    """Of a program's kernels, copies and fills together, some perhaps side by side."""
    buffers: dict[str, NDArray[Any]] = field(default_factory=dict)
    """What they left in each buffer, if the run was asked for its `values`."""
    dispatch: str | None = None
    cache: str | None = None
    """The plug-ins that were chosen, beside the policy."""
    counters: dict[str, int] = field(default_factory=dict)
    """Their `COUNTERS` and the policy's, summed over the chip."""
    partitions: tuple[PartitionUse, ...] = ()
    activity: dict[str, int] = field(default_factory=dict)
    """Register reads and writes, operations by pipe, and accesses by level."""
    seed_cycles: tuple[int, ...] = ()
    """In a comparison, the cycles with each seed, this run's first. Empty if nothing is drawn."""

    @property
    def gpu(self) -> str:
        return self.machine.name

    @property
    def overrides(self) -> dict[str, Any]:
        """Each key in which the machine differs from its preset, with its value."""
        return settings_of(self.machine)

    @property
    def failures(self) -> tuple[KernelRun, ...]:
        """The kernels that could not run."""
        return tuple(kernel for kernel in self.kernels if kernel.error)

    @property
    def warp_instructions(self) -> int:
        return int(self.profile.executions.sum())

    @property
    def stalls(self) -> dict[str, int]:
        totals = self.profile.stalls.sum(axis=0)
        return {reason.name: int(totals[reason]) for reason in Stall}

    @property
    def active_sms(self) -> int:
        return sum(sm.blocks > 0 for sm in self.sms)

    @property
    def ipc(self) -> float:
        """Warp instructions per cycle, over all SMs together."""
        return self.warp_instructions / max(self.cycles, 1)

    @property
    def seconds(self) -> float:
        return max(self.cycles, 1) / (self.machine.chip.clock_mhz * 1e6)

    @property
    def elapsed_seconds(self) -> float:
        """What a pair of events around the work would measure, if the host keeps ahead."""
        return self.scheduled_seconds or sum(kernel.elapsed_seconds for kernel in self.kernels)

    @property
    def flops_per_second(self) -> float:
        return sum(self.flops.values()) / self.seconds

    @property
    def dram_bytes_per_second(self) -> float:
        return self.memory.dram_bytes / self.seconds

    def to_dict(self, details: bool = False) -> dict[str, Any]:
        """What `--json` prints. `details` adds each warp, SM and instruction, and the timeline."""
        from smsim.views.records import DETAILS, result_record

        return result_record(self, DETAILS if details else ())

    def to_dataframe(self, table: str = "instructions") -> Any:
        """`instructions` or `warps` with their stalls, the `timeline`, or the window's `issues`."""
        return frame_of(self, table)

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        charts: Sequence[str] | None = None,
        *,
        window: tuple[int, int] | Literal["steady"] | None = None,
        pipes: Sequence[str] | None = None,
        overlay: bool = False,
        sm: int | None = None,
        partition: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw `charts`, by default all that apply, and save them if `path` is given.

        `window` confines them to some cycles; `"steady"` picks a readable part of the recorded
        window for the warps. `pipes` names the lanes of the utilisation chart, and `overlay` draws
        them on one scale. `sm` or `partition` shows only that one. `ax` takes a single chart.
        """
        from smsim.views.pictures import plot_run
        from smsim.views.pictures.choice import Choice

        lanes = [pipes] if isinstance(pipes, str) else pipes
        choice = Choice(pipes=lanes, overlay=overlay, sm=sm, partition=partition)
        return plot_run(self, path, charts, window, choice, ax)

    def write_html(self, path: str | PathLike[str]) -> None:
        """Write one page that works offline."""
        from smsim.views.page import write_page

        write_page([self], path)

    def write_perfetto(self, path: str | PathLike[str]) -> None:
        """Write tracks per pipe, warp and SM for Perfetto's viewer."""
        from smsim.views.perfetto import write_trace

        write_trace(self, path)

    def _repr_html_(self) -> str:
        from smsim.views.page import notebook_html
        from smsim.views.summary import summary

        return notebook_html(summary(self), self.plot())

    def __str__(self) -> str:
        from smsim.views.summary import summary
        from smsim.views.table import as_text

        return as_text(summary(self))

    def __repr__(self) -> str:
        return (
            f"<Result of {self.name} on {self.gpu} with {self.policy}: "
            f"{self.cycles:,} cycles, {self.warp_instructions:,} warp instructions>"
        )


class Comparison(list[Result]):
    """The results of one workload under several policies, which can be shown together."""

    def plot(
        self,
        path: str | PathLike[str] | None = None,
        *,
        window: tuple[int, int] | None = None,
        partition: int = 0,
    ) -> "Figure":
        """Draw the policies on one time axis with their stalls, and save if `path` is given.

        With a `window` that was recorded, draw the order in which one partition's warps issue.
        """
        from smsim.views.pictures import plot_comparison

        return plot_comparison(self, path, window, partition)

    def write_html(self, path: str | PathLike[str]) -> None:
        """Write one page that works offline."""
        from smsim.views.page import write_page

        write_page(self, path)

    def _repr_html_(self) -> str:
        from smsim.views.comparison import comparison
        from smsim.views.page import notebook_html

        return notebook_html(comparison(self), self.plot())

    def __str__(self) -> str:
        from smsim.views.comparison import comparison
        from smsim.views.table import as_text

        return as_text(comparison(self))
