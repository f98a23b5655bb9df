"""Traces recorded by Accel-Sim's tracer.

`kernel` drives the compiled `scanner` over the text once. The tape entries that come out are a
tenth of its size, and wait in a `spool` until `source` joins them into the records of blocks.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from smsim.files import decode_text

if TYPE_CHECKING:
    from smsim.workload import Workload

XZ_MAGIC = b"\xfd7zXZ\0"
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
    return opening.startswith(XZ_MAGIC) or bool(_OPENING.match(decode_text(opening)))


def read(path: Path) -> "Workload":
    """The kernels of anything that `recognises` accepts."""
    from smsim.inputs.accelsim.commands import read_workload  # brings in numba

    return read_workload(Path(path))
