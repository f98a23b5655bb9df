"""The `key=value` pairs that follow an instruction, and say what its operands' values would."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from smsim.errors import InputError, suggest
from smsim.inputs.typed.expressions import Names, evaluate, within

MAX_TRANSACTION_BYTES = (1 << 20) - 1
"""What an mbarrier can count."""

_KEY = re.compile(r"(?:^|[ ,;]+)([a-z_]+) ?=(?!=)", re.IGNORECASE)
_RANGES = {
    "lanes": (0, 64),
    "stride": (0, 1 << 20),
    "footprint": (1, 1 << 34),
    "reuse": (1, (1 << 31) - 1),
    "conflicts": (1, 32),
    "bytes": (1, MAX_TRANSACTION_BYTES),
    "arrivals": (1, (1 << 20) - 1),
    "stages": (1, 32),
    "columns": (32, 512),
    "to": (0, 15),
}
_CHOICES = {
    "share": ("none", "block", "grid"),
    "hit": ("l1", "l2", "dram"),
    "space": ("global", "shared", "local", "remote"),
    "branch": ("skipped", "taken", "divergent"),
    "start": ("blocked", "open"),
    "a": ("shared", "tmem"),
    "scale": ("none", "block"),
}
_WORDS_OR_NUMBERS = {"to": ("all", "next")}


@dataclass(frozen=True, slots=True)
class Annotations:
    """`docs/traces.md` says what each means."""

    lanes: int | None = None
    stride: int | None = None
    footprint: int | None = None
    reuse: int = 1
    share: str = "none"
    data: str | None = None
    hit: str | None = None
    conflicts: int | None = None
    space: str | None = None
    branch: str = "skipped"
    mbarrier: str | None = None
    bytes: int | None = None
    arrivals: int = 1
    to: int | str | None = None
    stages: int = 1
    start: str = "blocked"
    columns: int | None = None
    a: str = "shared"
    scale: str = "none"


def split_annotations(text: str) -> tuple[str, dict[str, str]]:
    """What comes before the first annotation, and the text of each."""
    head, *rest = _KEY.split(text) if "=" in text else (text,)
    pairs: dict[str, str] = {}
    for key, value in zip(map(str.lower, rest[::2]), rest[1::2], strict=True):
        if key in pairs:
            raise InputError(f"{key}= is given twice")
        pairs[key] = value.strip().lower()
    return head, pairs


def read_annotations(
    pairs: dict[str, str], owner: str, allowed: Collection[str], names: Names
) -> Annotations:
    """Check and evaluate the annotations of `owner`."""
    for key in pairs:
        if key not in allowed:
            hint = suggest(key, allowed) or f"; it takes {', '.join(allowed)}"
            raise InputError(f"{owner} takes no annotation '{key}'{hint}")
    return Annotations(**{key: _value(key, text, names) for key, text in pairs.items()})


def _value(key: str, text: str, names: Names) -> Any:
    if key in _RANGES and text not in _WORDS_OR_NUMBERS.get(key, ()):
        return within(key, evaluate(text, names), *_RANGES[key])
    if key in _CHOICES and text not in _CHOICES[key]:
        raise InputError(f"{key} must be {' or '.join(_CHOICES[key])}, not '{text[:40]}'")
    if not re.fullmatch(r"\w+", text):
        raise InputError(f"{key} must be a name, not '{text[:40]}'")
    return text
