"""A run of many launches, kernel by kernel."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from smsim.results.result import BUSY, KernelRun, Result
from smsim.views.palette import LINE_COLOURS, RULE
from smsim.views.table import Bar, Report, Row, Table
from smsim.views.words import abridged, counted, dialect, marked, percent, shorten

MOST_KERNELS = 25

_NAME_WIDTH = 72
_MOST_NUMBERS = 4
_COLOURS = LINE_COLOURS[:-1]
"""The last is grey, as the lesser kernels are."""


class Group(NamedTuple):
    """The launches of one kernel."""

    runs: list[KernelRun]
    colour: str = RULE

    @property
    def title(self) -> str:
        return self.runs[0].label

    @property
    def cycles(self) -> int:
        return sum(run.cycles for run in self.runs)


def groups(result: Result) -> list[Group]:
    """Costliest first. Those have colours of their own."""
    by_name: dict[str, Group] = {}
    for run in result.kernels:
        if not run.error:
            by_name.setdefault(run.name, Group([])).runs.append(run)
    ordered = sorted(by_name.values(), key=lambda group: -group.cycles)
    coloured = [Group(group.runs, colour) for group, colour in zip(ordered, _COLOURS, strict=False)]
    return coloured + ordered[len(coloured) :]


def spans(result: Result) -> Iterator[tuple[KernelRun, int, int]]:
    """Each launch that ran, with its first cycle and its end."""
    start = 0
    for run in result.kernels:
        if not run.error:
            yield run, start, start + run.cycles
            start += run.cycles


def by_kernel(result: Result, most: int | None = MOST_KERNELS) -> Report:
    every, say, total = groups(result), dialect(result.machine), max(result.cycles, 1)
    rows: list[Row] = [
        (
            percent(group.cycles / total),
            Bar(group.cycles / total, group.colour),
            marked(group.cycles, any(run.estimate for run in group.runs)),
            f"{len(group.runs):,}",
            str(max(group.runs, key=lambda run: run.cycles).number),
            say(_commonest_bound(group.runs)),
            shorten(group.title, _NAME_WIDTH),
        )
        for group in every[:most]
    ]
    if rest := every[len(rows) :]:
        cycles, launches = sum(each.cycles for each in rest), sum(len(each.runs) for each in rest)
        others = f"{counted(len(rest), 'other kernel')}: --per-kernel lists every launch"
        rows.append((percent(cycles / total), "", f"{cycles:,}", f"{launches:,}", "", "", others))
    header = ("share", "", "cycles", "launches", "longest", "limiter", "kernel")
    return [Table("rlrrrll", rows, header, "By kernel"), failures(result)]


def failures(result: Result) -> Table:
    numbers: dict[tuple[str, str], list[int]] = {}
    for run in result.failures:
        numbers.setdefault((run.title, run.error or ""), []).append(run.number)
    rows = [(_listed(each), shorten(title, 40), error) for (title, error), each in numbers.items()]
    return Table("lll", rows, ("launch", "kernel", "why"), "Could not run, and are in no total")


def bound_text(bound: str, utilisation: float) -> str:
    return f"{bound} {utilisation:.0%}" if utilisation >= BUSY else bound


def _commonest_bound(runs: list[KernelRun]) -> str:
    """That of most of the cycles, with its mean use where it is a resource."""
    cycles: Counter[str] = Counter()
    for run in runs:
        cycles[run.bound] += run.cycles
    bound, total = cycles.most_common(1)[0]
    use = sum(run.utilisation * run.cycles for run in runs if run.bound == bound) / max(total, 1)
    return bound_text(bound, use)


def _listed(numbers: list[int]) -> str:
    return abridged([*map(str, numbers)], _MOST_NUMBERS, ",")
