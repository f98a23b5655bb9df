"""What is written down for the views: the use of pipes in bins of time, and two logs."""

from typing import Annotated, Any

from smsim.jit import apart, cold, helper, hot
from smsim.jit.hints import rarely
from smsim.jit.records import Ints, Record
from smsim.machine.schema import MAX_PIPES
from smsim.results.recording import SM_BINS, USED

LOG = 1 << 16
BINS = 2048
ISSUE_SERIES, L2_SERIES, DRAM_SERIES = range(MAX_PIPES, MAX_PIPES + 3)


class Interval(Record):
    """As `WindowBuilder.add` takes it."""

    start: int
    stop: int
    reason: int
    seat: int
    block: int
    warp: int
    index: int
    lanes: int


class Placement(Record):
    block: int
    sm: int
    start: int
    end: int


class SmLedger(Record):
    """One SM's own part, in coarser bins. It is kept only in a run that has a window."""

    bin_shift: int
    busy: Annotated[Ints, MAX_PIPES]
    bins: Annotated[Ints, SM_BINS, ISSUE_SERIES + 1]


class Ledger(Record):
    """The chip has one, and each thread one for its SMs' work. Python empties the two logs."""

    bin_shift: int
    window_start: int
    window_stop: int
    interval_count: int
    placement_count: int
    busy: Annotated[Ints, MAX_PIPES]
    bins: Annotated[Ints, BINS, DRAM_SERIES + 1]
    intervals: Annotated[list[Interval], LOG]
    placements: Annotated[list[Placement], LOG]


def move_bins(ledger: Any, other: Any) -> None:
    """For Python: add the other's to the first, and zero them. Both get the wider bins."""
    shift = max(ledger["bin_shift"], other["bin_shift"])
    for each in (ledger, other):
        bins = each["bins"]
        for _ in range(shift - each["bin_shift"]):
            bins[: BINS // 2], bins[BINS // 2 :] = bins[::2] + bins[1::2], 0
        each["bin_shift"] = shift
    ledger["bins"] += other["bins"]
    ledger["busy"] += other["busy"]
    other["bins"] = other["busy"] = 0


@helper
def log_interval(
    ledger: Ledger,
    start: int,
    stop: int,
    reason: int,
    seat: int,
    block: int,
    warp: int,
    index: int,
    lanes: int,
) -> None:
    if start < ledger.window_stop and stop > ledger.window_start and ledger.interval_count < LOG:
        entry = ledger.intervals[ledger.interval_count]
        ledger.interval_count += 1
        entry.start, entry.stop, entry.reason = start, stop, reason
        entry.seat, entry.block, entry.warp, entry.index = seat, block, warp, index
        entry.lanes = lanes


@apart
def log_use(
    ledger: Ledger, own: SmLedger, watched: bool, partition: int, pipe: int, start: int, cycles: int
) -> None:
    """Say whose unit is busy. Only a run that has a window needs to know."""
    if ledger.window_stop and cycles:
        count_units_busy(own, pipe, start, cycles, 1)
        if watched:
            log_interval(ledger, start, start + cycles, USED, partition, 0, 0, pipe, 0)


@hot
def log_placement(ledger: Ledger, block: int, sm: int, start: int, end: int) -> None:
    if ledger.placement_count < LOG:
        entry = ledger.placements[ledger.placement_count]
        ledger.placement_count += 1
        entry.block, entry.sm, entry.start, entry.end = block, sm, start, end


@hot
def count_at(ledger: Ledger | SmLedger, series: int, cycle: int, amount: int) -> None:
    if cycle >> ledger.bin_shift >= len(ledger.bins):
        _widen_bins(ledger, cycle)
    ledger.bins[cycle >> ledger.bin_shift, series] += amount


@hot
def count_busy(ledger: Ledger, pipe: int, start: int, cycles: int) -> None:
    """Count one unit as busy in each of `cycles`."""
    first = start >> ledger.bin_shift
    if rarely(first != (start + cycles) >> ledger.bin_shift or first >= BINS):
        count_units_busy(ledger, pipe, start, cycles, 1)
    else:
        ledger.busy[pipe] += cycles
        ledger.bins[first, pipe] += cycles


@apart
def count_units_busy(
    ledger: Ledger | SmLedger, pipe: int, start: int, cycles: int, units: int
) -> None:
    ledger.busy[pipe] += cycles * units
    stop = start + cycles
    if stop >> ledger.bin_shift >= len(ledger.bins):
        _widen_bins(ledger, stop)
    while start < stop:
        at = start >> ledger.bin_shift
        end = min(stop, (at + 1) << ledger.bin_shift)
        ledger.bins[at, pipe] += (end - start) * units
        start = end


@cold
def _widen_bins(ledger: Ledger | SmLedger, cycle: int) -> None:
    bins = ledger.bins
    while cycle >> ledger.bin_shift >= len(bins):
        for at in range(len(bins)):
            for series in range(bins.shape[1]):
                is_used = 2 * at < len(bins)
                bins[at, series] = bins[2 * at, series] + bins[2 * at + 1, series] if is_used else 0
        ledger.bin_shift += 1
