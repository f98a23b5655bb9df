"""The `-key = value` lines that open a kernel's trace."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from smsim.errors import InputError
from smsim.workload.workload import MAX_BLOCKS

TRACER_VERSIONS = ("1.2", "3", "4", "5", "6")
BINARY_VERSIONS = (35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)
MAX_THREADS = 1024

_HEADER = re.compile(rb"(?:[ \t\r]*(?:-[^\n\0]*|#(?!BEGIN_TB)[^\n\0]*)?(?:\n|(?=\0)))*+")
_RAW_PREFIXES = (4, 6, 11, 13)
_RAW_LINE = re.compile(rb"((?:-?\d+\s+)*?)[0-9a-f]+\s+[0-9a-f]{8}\s+[01]\s+[A-Z]")


@dataclass(frozen=True)
class Header:
    name: str
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int
    registers: int
    binary_version: int
    shared_base: int
    local_base: int
    has_source_lines: bool
    immediates: int
    """How many end each line, if the format comment is right."""
    is_raw: bool
    prefix: int
    """Numbers before the program counter or source line."""
    length: int
    """In bytes."""
    lines: int

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)


class _Settings:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._values: dict[str, tuple[int, str]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if setting := re.fullmatch(r"-([^=]*)=(.*)", line.strip()):
                self._values[setting[1].strip()] = number, setting[2].strip()

    def text(self, key: str, default: str | None = None) -> str:
        if key in self._values:
            return self._values[key][1]
        if default is None:
            raise InputError(f"{self._path}: the header has no '-{key}' line")
        return default

    def number(self, key: str, most: int, default: str | None = None) -> int:
        text = self.text(key, default)
        if re.fullmatch(r"0x[0-9a-fA-F]{1,16}|[0-9]{1,19}", text):
            value = int(text, 16 if "x" in text else 10)
            if value <= most:
                return value
        raise self.refusal(key, f"must be a whole number from 0 to {most:,}")

    def extents(self, key: str, most: int) -> tuple[int, ...]:
        match = re.fullmatch(r"\(" + ",".join([r" *([0-9]{1,10}) *"] * 3) + r"\)", self.text(key))
        extents = tuple(map(int, match.groups())) if match else (0,)
        if not 1 <= math.prod(extents) <= most:
            raise self.refusal(key, f"must be (x,y,z) with a product from 1 to {most:,}")
        return extents

    def check_among(self, key: str, known: tuple[object, ...], default: str | None = None) -> None:
        if self.text(key, default) not in map(str, known):
            raise self.refusal(key, f"is unknown: smsim reads {', '.join(map(str, known))}")

    def refusal(self, key: str, cause: str) -> InputError:
        line, value = self._values[key]
        return InputError(f"{self._path}:{line}: {key} {value[:40]!r} {cause}")


def parse_header(path: Path, opening: bytes) -> Header:
    """`opening` is the header and at least one line more, unless the file ends there."""
    length = header_length(opening)
    text, body = opening[:length].decode(errors="replace"), opening[length:][:1024].lstrip()
    first_line = text.count("\n") + 1
    where = f"{path}:{first_line}"
    if not body:
        raise InputError(f"{where}: the file is cut off before its first instruction")
    settings = _Settings(path, text)
    # The first tracers wrote no version. Their lines are those of 1.2.
    settings.check_among("accelsim tracer version", TRACER_VERSIONS, "1.2")
    settings.check_among("binary version", BINARY_VERSIONS)
    has_source_lines = bool(settings.number("enable lineinfo", 1, "0"))
    is_raw = body[:1].isdigit()
    grouped_prefix = 4 if settings.text("accelsim tracer version", "1.2") == "1.2" else 0
    return Header(
        name="".join(filter(str.isprintable, settings.text("kernel name", ""))) or path.name,
        grid=settings.extents("grid dim", MAX_BLOCKS),
        threads=math.prod(settings.extents("block dim", MAX_THREADS)),
        shared_bytes=settings.number("shmem", 1 << 20),
        registers=max(1, settings.number("nregs", 255)),
        binary_version=int(settings.text("binary version")),
        shared_base=settings.number("shmem base_addr", 1 << 62, "0"),
        local_base=settings.number("local mem base_addr", 1 << 62, "0"),
        has_source_lines=has_source_lines,
        immediates=1 if re.search(r"#traces format.* immediate\b", text) else 2,
        is_raw=is_raw,
        prefix=_raw_prefix(where, body, has_source_lines) if is_raw else grouped_prefix,
        length=length,
        lines=first_line - 1,
    )


def header_length(opening: bytes) -> int:
    """Where the settings, comments and blank lines end."""
    match = _HEADER.match(opening)
    return match.end() if match else 0


def _raw_prefix(where: str, body: bytes, has_source_lines: bool) -> int:
    """The header does not say how long it is, so find the mask in the first line."""
    match = _RAW_LINE.match(body)
    prefix = len(match[1].split()) - has_source_lines if match else 0
    if prefix not in _RAW_PREFIXES:
        raise InputError(
            f"{where}: expected #BEGIN_TB, or a raw line that starts with its block and warp"
        )
    return prefix
