"""Traces recorded by Accel-Sim's tracer."""

import re
from pathlib import Path

from smsim.files import decode_text

_XZ = b"\xfd7zXZ\0"
_OPENING = re.compile(
    r"\s*(-kernel (name|id) *=|Memcpy\w*,|kernel\S*\.trace[gz]?(\.xz)?\s*$)", re.M
)


def recognises(path: Path) -> bool:
    """Whether `path` is a kernel's trace, a list of them, or a folder that holds either."""
    try:
        if path.is_dir():
            return any(path.glob("kernelslist*")) or any(path.glob("kernel*.trace*"))
        with path.open("rb") as file:
            opening = file.read(4096)
    except (OSError, ValueError):
        return False
    return opening.startswith(_XZ) or bool(_OPENING.match(decode_text(opening)))
