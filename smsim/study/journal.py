"""A sweep's CSV file. Points are added as they finish, so that an interrupted sweep can resume."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from smsim.errors import InputError
from smsim.files import decode_text, replacing
from smsim.study.points import FIGURES, Record

FORMAT_VERSION = 1
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


class Journal:
    def __init__(self, path: Path, labels: Sequence[str], keys: Iterable[str]) -> None:
        """Takes over the finished points among `keys`. A file with any others is kept as a copy."""
        self._path, self._columns = path, [*labels, *FIGURES, "error", "key", "format"]
        self.set_aside: Path | None = None
        rows, wanted = self._read(), set(keys)
        good = [
            row
            for row in rows
            if row.get("format") == str(FORMAT_VERSION) and row.get("key") in wanted
        ]
        self.finished = {row["key"]: _figures(row) for row in good if not row["error"]}
        if len(good) < len(rows):
            names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in count(1))
            self.set_aside = next(name for name in names if not name.exists())
            with replacing(self.set_aside) as scratch:
                scratch.write_bytes(path.read_bytes())

    def rewrite(self, records: Iterable[tuple[str, Record]]) -> None:
        with replacing(self._path) as scratch:
            lines = [_line(self._columns), *(self._row(*each) for each in records)]
            scratch.write_text("".join(lines), "utf-8", "replace", newline="")

    def add(self, key: str, record: Record) -> None:
        try:
            with self._path.open("a", encoding="utf-8", errors="replace", newline="") as file:
                file.write(self._row(key, record))
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None

    def _row(self, key: str, record: Record) -> str:
        values = record | {"key": key, "format": FORMAT_VERSION}
        return _line([values[column] for column in self._columns])

    def _read(self) -> list[dict[str, str]]:
        try:
            text = decode_text(self._path.read_bytes()) if self._path.is_file() else ""
            rows = list(csv.DictReader(io.StringIO(text)))
        except (OSError, csv.Error) as error:
            raise InputError(f"cannot resume from {self._path}: {error}") from None
        if text.strip() and not {"key", "format", "error", *FIGURES} <= set(
            text.split("\n")[0].split(",")
        ):
            return [{}]  # some other file
        return [row for row in rows if row["format"]]  # the last may have been cut off


def _figures(row: dict[str, str]) -> Record:
    return {name: _value(row[name]) for name in (*FIGURES, "error")}


def _value(cell: str) -> object:
    if _NUMBER.fullmatch(cell):
        return int(cell) if cell.lstrip("-").isdecimal() else float(cell)
    return cell.removeprefix("'") or None


def _line(values: Sequence[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(_as_text, values))
    return text.getvalue()


def _as_text(value: object) -> object:
    """A spreadsheet would take text that starts like a formula for one."""
    is_risky = (
        isinstance(value, str)
        and value.lstrip()[:1] in tuple("=+-@")
        and not _NUMBER.fullmatch(value)
    )
    return f"'{value}" if is_risky else value
