"""A run by warp, by SM, by kernel and by instruction."""

from collections.abc import Iterator
from itertools import pairwise

from smsim.isa import Instruction
from smsim.isa.stalls import Stall
from smsim.results.result import Counts, KernelRun, Result, Usage
from smsim.views.kernels import bound_text
from smsim.views.palette import STALL_COLOURS
from smsim.views.table import Bar, Report, Row, Table
from smsim.views.words import dialect, marked, percent, shorten

_STALL_COLUMNS = 5
_LISTED = (
    *("executed", "stalled", "share", "", "mostly", "pipe"),
    *("sectors", "passes", "at", "instruction", "source"),
)
_OPTIONAL = ("sectors", "passes", "source")


def per_warp(result: Result) -> Report:
    say, totals = dialect(result.machine), result.warp_stalls.sum(axis=0)
    reasons = _leading(totals)[:_STALL_COLUMNS]
    rows = [
        (
            str(warp),
            f"{stalls.sum():,}",
            f"{stalls[Stall.selected]:,}",
            *(percent(stalls[reason] / stalls.sum()) for reason in reasons),
        )
        for warp, stalls in enumerate(result.warp_stalls)
        if stalls.any()
    ]
    header = (say("warp"), "cycles", "issued", *(reason.name for reason in reasons))
    return [Table("r" * len(header), rows, header, say("Per warp, summed over the blocks"))]


def per_partition(result: Result) -> Report:
    say = dialect(result.machine)
    rows: list[Row] = [
        (
            str(number),
            f"{use.warps:,}",
            f"{use.warp_instructions:,}",
            percent(use.issue),
            Bar(use.issue),
        )
        for number, use in enumerate(result.partitions)
    ]
    header = ("partition", "warps", "instructions", "issue slots used", "")
    return [Table("rrrrl", rows, [*map(say, header)], say("Per partition, over all SMs"))]


def per_sm(result: Result) -> Report:
    say = dialect(result.machine)
    rows: list[Row] = [
        (
            str(number),
            str(sm.gpc),
            f"{sm.blocks:,}",
            f"{sm.warp_instructions:,}",
            f"{sm.warp_instructions / max(sm.active_cycles, 1):.2f}",
            f"{sm.active_cycles:,}",
            Bar(sm.active_cycles / max(result.cycles, 1)),
        )
        for number, sm in enumerate(result.sms)
        if sm.blocks
    ]
    header = ("SM", "GPC", "blocks", "instructions", "IPC", "active cycles", "")
    return [Table("rrrrrrl", rows, [*map(say, header)], say("Per SM that held a block"))]


def per_kernel(result: Result) -> Report:
    say = dialect(result.machine)
    rows = [
        (
            str(kernel.number),
            marked(kernel.cycles, kernel.estimate),
            f"{kernel.warp_instructions:,}",
            f"{kernel.warp_instructions / max(kernel.cycles, 1):.2f}",
            f"{kernel.blocks:,}",
            str(kernel.warps_per_block),
            str(kernel.blocks_per_sm),
            say(kernel.limiter.replace("_", " ")),
            say(bound_text(kernel.bound, kernel.utilisation)),
            shorten(kernel.label, 100),
        )
        for kernel in result.kernels
        if not kernel.error
    ]
    sizes = ("blocks", "warps", "per SM", "limit")
    header = ("launch", "cycles", "instructions", "IPC", *sizes, "limiter", "kernel")
    return [Table("rrrrrrrlll", rows, [*map(say, header)], "Per kernel")]


def listing(result: Result, most: int | None = None) -> Report:
    """Each kernel's instructions. Past `most` of them, only those that cost most are kept."""
    cost = result.profile.stalls.sum(axis=1)
    kept = set((-cost).argsort(kind="stable")[:most].tolist())
    report: list[Table | str] = []
    largest = int(cost.max())
    for _, kernel, indices in kernel_instructions(result):
        rows = [_listing_row(result, index, largest) for index in indices if index in kept]
        title = f"Listing of {shorten(kernel.label, 80)}"
        header = [
            "" if name in _OPTIONAL and not any(row[column] for row in rows) else name
            for column, name in enumerate(_LISTED)
        ]
        report.append(Table("rrrlllrrrcl", rows, header, title))
    if len(kept) < len(cost):
        report.append(f"Only the {len(kept):,} costliest of {len(cost):,} instructions are listed.")
    return report


def kernel_instructions(result: Result) -> Iterator[tuple[int, KernelRun, range]]:
    """Each program's first place in `result.kernels`, that run, and its rows of the profile."""
    places: dict[int, int] = {}
    for place, kernel in enumerate(result.kernels):
        if not kernel.error:
            places.setdefault(kernel.first_instruction, place)
    for start, end in pairwise([*places, len(result.profile.instructions)]):
        yield places[start], result.kernels[places[start]], range(start, end)


def _listing_row(result: Result, index: int, largest_cost: int) -> Row:
    profile = result.profile
    instruction, stalls = profile.instructions[index], profile.stalls[index]
    cost, reasons = int(stalls.sum()), _leading(stalls)
    mostly = reasons[0].name if reasons else ""
    return (
        f"{profile.executions[index]:,}",
        f"{cost - stalls[Stall.selected]:,}",
        percent(cost / max(result.warp_cycles, 1)),
        Bar(cost / max(largest_cost, 1), STALL_COLOURS[mostly or "selected"]),
        mostly,
        profile.pipes[index],
        _per_request(result, index, Usage.sectors),
        _per_request(result, index, Usage.passes),
        place_of(instruction),
        shorten(instruction.text, 100),
        shorten(instruction.source, 100),
    )


def _per_request(result: Result, index: int, what: Usage) -> str:
    mean = result.profile.per_request(index, what)
    return f"{mean:.1f}" if mean else ""


def place_of(instruction: Instruction) -> str:
    """Its address, or else its line in the input."""
    if instruction.address is not None:
        return f"{instruction.address:#06x}"
    line = instruction.origin.rpartition(":")[2]
    return line if line.isdigit() else ""


def _leading(stalls: Counts) -> list[Stall]:
    """The reasons for not issuing that occur, commonest first."""
    reasons = (reason for reason in Stall if reason != Stall.selected and stalls[reason])
    return sorted(reasons, key=lambda reason: -stalls[reason])
