"""A whole recording: `kernelslist.g`, the folder that holds it, or one kernel's trace."""

import os
import re
from pathlib import Path

from smsim.errors import InputError
from smsim.files import decode_text, read_text
from smsim.inputs.accelsim import XZ_MAGIC
from smsim.inputs.accelsim.kernel import read_kernel
from smsim.inputs.accelsim.spool import Spool
from smsim.workload import Workload

_UPLOAD = re.compile(r"MemcpyHtoD,0x[0-9a-fA-F]{1,16},[0-9]{1,13}")
_TRACE_NAME = re.compile(r"(kernel.*)\.(trace[gz]?)(\.xz)?")


def read_workload(path: Path) -> Workload:
    is_folder = os.path.isdir(path)  # noqa: PTH112 (false for any bad name)
    listing = _list_in(path) if is_folder else path if _is_list(path) else None
    traces = _read_list(listing) if listing else _traces_in(path) if is_folder else [path]
    spool = Spool()
    kernels = tuple(read_kernel(trace, spool) for trace in traces)
    name = kernels[0].name if len(kernels) == 1 else (listing or traces[0]).resolve().parent.name
    return Workload(name, kernels)


def _is_list(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            opening = file.read(4096)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    first = decode_text(opening).lstrip()[:1]
    return not opening.startswith(XZ_MAGIC) and first.isalpha()


def _list_in(folder: Path) -> Path | None:
    """The post-processor's list if there is one, else the tracer's."""
    if (folder / "kernelslist.g").exists():
        return folder / "kernelslist.g"
    lists = sorted(folder.glob("kernelslist*.g")) or sorted(folder.glob("kernelslist*"))
    if len(lists) > 1:
        names = ", ".join(path.name for path in lists)
        raise InputError(f"{folder}: there is a list for each CUDA context; name one of {names}")
    return lists[0] if lists else None


def _traces_in(folder: Path) -> list[Path]:
    """One file for each kernel, grouped rather than raw, in the order of their numbers."""
    by_kernel: dict[str, Path] = {}
    for path in sorted(folder.glob("kernel*.trace*")):
        if match := _TRACE_NAME.fullmatch(path.name):
            by_kernel[match[1]] = path
    if not by_kernel:
        raise InputError(f"{folder}: holds neither a kernelslist.g nor a kernel's trace")
    names = sorted(by_kernel, key=lambda name: [int(n) for n in re.findall("[0-9]+", name)])
    return [by_kernel[name] for name in names]


def _read_list(path: Path) -> list[Path]:
    """Copies from the host are skipped: every run starts with empty caches."""
    traces = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if line.startswith("MemcpyHtoD") and not _UPLOAD.fullmatch(line):
            raise InputError(f"{path}:{number}: expected MemcpyHtoD,0xADDRESS,BYTES")
        if line and not line.startswith(("Memcpy", "#")):
            traces.append(_listed_trace(path, number, line))
    if not traces:
        raise InputError(f"{path}: the list names no kernel")
    return traces


def _listed_trace(listing: Path, number: int, name: str) -> Path:
    """Traces are often packed or unpacked after their list is written."""
    for spelling in (name, f"{name}.xz", name.removesuffix(".xz")):
        if os.path.isfile(listing.parent / spelling):  # noqa: PTH113 (false for any bad name)
            return listing.parent / spelling
    raise InputError(f"{listing}:{number}: there is no trace {name[:80]!r} beside the list")
