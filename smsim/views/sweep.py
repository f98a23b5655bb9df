"""A sweep as a table."""

from typing import Any

from smsim.results.sweeps import FIGURES, Sweep
from smsim.views.table import Bar, Report, Row, Table
from smsim.views.words import counted, shorten

_MOST_ROWS = 40
_MOST_NOTES = 10


def axes_of(sweep: Sweep) -> list[str]:
    """The keys that tell its points apart."""
    keys = [key for key in ("input", *sweep.varied) if len({record[key] for record in sweep}) > 1]
    return keys or [*sweep.varied[:1]] or ["input"]


def sweep_report(sweep: Sweep) -> Report:
    keys, good = axes_of(sweep), [record for record in sweep if not record["error"]]
    slowest = max((record["cycles"] for record in good), default=0) or 1
    shown = (
        good if len(good) <= _MOST_ROWS else sorted(good, key=lambda r: r["cycles"])[:_MOST_ROWS]
    )
    rows: list[Row] = [
        (
            *(shorten(str(record[key]), 40) for key in keys),
            f"{record['cycles']:,}",
            Bar(record["cycles"] / slowest),
            f"{record['ipc']:.2f}",
            f"{record['busiest_pipe']} {record['utilisation']:.0%}",
        )
        for record in shown
    ]
    table = Table("l" * len(keys) + "rlrl", rows, (*keys, "cycles", "", "IPC", "top pipe"))
    cut = f"These are the {_MOST_ROWS} fastest of {counted(len(good), 'point')}."
    return [table, *([cut] if len(shown) < len(good) else []), *_footnotes(sweep, good)]


def _footnotes(sweep: Sweep, good: list[dict[str, Any]]) -> list[str]:
    idle = [f"Varying {key} had no effect." for key in sweep.varied if _is_idle(key, sweep, good)]
    notes = list(dict.fromkeys(note for record in good for note in record["notes"].splitlines()))
    changes = dict.fromkeys(each for record in good for each in record["overrides"].splitlines())
    fixed = [each for each in changes if each.partition("=")[0] not in sweep.varied]
    changed = f"Changed from the preset, which no card has checked: {', '.join(fixed)}."
    lines = [f"Note: {note}" for note in idle + notes[:_MOST_NOTES]]
    return [*lines, changed] if fixed else lines


def _is_idle(key: str, sweep: Sweep, good: list[dict[str, Any]]) -> bool:
    """Whether points that differ in nothing but `key` always have the same figures."""
    others = [name for name in ("input", *sweep.varied) if name != key]

    def distinct(*names: str) -> int:
        return len({tuple(record[name] for name in (*others, *names)) for record in good})

    return distinct(key) > distinct() == distinct(*FIGURES)
