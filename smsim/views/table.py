"""The tables that reports are made of, and how they look as text. The page shows the same ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from smsim.views.words import printable

BAR_WIDTH = 16
_FULL, _EIGHTHS = "█", " ▏▎▍▌▋▊▉"
ASCII_BARS = str.maketrans(_FULL + _EIGHTHS, "#    ####")
"""For output that has no block characters."""


class Bar(NamedTuple):
    share: float
    colour: str = "#6b7785"

    def __str__(self) -> str:
        full, eighths = divmod(round(min(self.share, 1) * BAR_WIDTH * 8), 8)
        return (_FULL * full + _EIGHTHS[eighths]).rstrip()


Row = Sequence[str | Bar]


@dataclass(frozen=True)
class Table:
    align: str
    """A letter for each column: `l` for left, `r` for right, `c` for code."""
    rows: Sequence[Row]
    header: Sequence[str] = ()
    title: str = ""


Report = Sequence[Table | str]
"""Tables and lines of prose, in order."""


def as_text(report: Iterable[Table | str]) -> str:
    """A blank line goes around each table."""
    lines: list[str] = []
    for part in report:
        if isinstance(part, str):
            lines.append(printable(part))
        elif part.rows:
            if lines and lines[-1]:
                lines.append("")
            lines += [*_table_lines(part), ""]
    return "\n".join(lines).rstrip()


def _table_lines(table: Table) -> list[str]:
    rows = [table.header, *table.rows] if table.header else table.rows
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if letter == "r" else str.ljust for letter in table.align]
    columns = list(zip(pads, widths, strict=True))
    lines = [
        "  ".join(
            pad(cell, width) for cell, (pad, width) in zip(row, columns, strict=True) if width
        ).rstrip()
        for row in cells
    ]
    return [printable(table.title), *(f"  {line}" for line in lines)] if table.title else lines
