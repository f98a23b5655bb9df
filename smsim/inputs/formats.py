"""The input formats, and how their content tells them apart."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from smsim.errors import InputError
from smsim.files import decode_text, read_bytes, read_text
from smsim.inputs import accelsim
from smsim.inputs.binary.elf import ELF_MAGIC, is_cubin


class Format(NamedTuple):
    name: str
    reader: str
    """The module of `smsim.inputs` whose `read` takes the input and the options."""
    options: tuple[str, ...]


_LAUNCH = ("kernel", "target", "grid", "block", "cluster", "shared_bytes", "args")

TYPED = Format("a typed trace", "typed", ("parameters",))
ACCELSIM = Format("an Accel-Sim trace", "accelsim", ())
LISTING = Format("a listing", "listing", ("kernel", "target", "loop", "iterations", "warps"))
LAUNCH_FILE = Format("a launch file", "launch_file", _LAUNCH)
CUBIN = Format("a cubin", "launches", _LAUNCH)
FAT_BINARY = Format("a fat binary", "launches", _LAUNCH)
PTX = Format("PTX", "launches", _LAUNCH)
CUDA = Format("CUDA source", "launches", _LAUNCH)
TRITON = Format("a Triton kernel", "triton_kernel", ("grid", "args"))

_FAT_BINARY_MAGIC = (b"\x50\xed\x55\xba", b"!<arch>\n", b"MZ\x90\0", ELF_MAGIC)
"""A bare fat binary, and the libraries, objects and executables that can hold one."""
_COMMENT = re.compile(r"//.*|#(?![ \t]*include[ \t]*[<\"]).*")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*("|\'|\}|$)')
_PTX = re.compile(r"^[ \t]*\.version[ \t]+\d+\.\d+", re.M)
_CUDA = re.compile(r"\b__global__\b|^[ \t]*#[ \t]*include", re.M)


def identify(path: Path) -> Format:
    """Text that is nothing else counts as a typed trace, whose reader says what is wrong."""
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
        raise InputError(f"{path}: not a regular file; save a pipe's output to a file first")
    if accelsim.recognises(path):
        return ACCELSIM
    head = _head(path)
    if is_cubin(head):
        return CUBIN
    if head.startswith(_FAT_BINARY_MAGIC):
        return FAT_BINARY
    if "\0" in decode_text(head):
        raise InputError(f"{path}: neither text nor a cubin, a fat binary or a program with one")
    return _identify_text(read_text(path))


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(256)
    except (OSError, ValueError):
        return read_bytes(path)  # raises, with the cause


def _identify_text(text: str) -> Format:
    from smsim.inputs.disassembly import is_listing

    code = _COMMENT.sub("", text)
    if _JSON.match(code):
        return LAUNCH_FILE
    if is_listing(code):
        return LISTING
    if _PTX.search(code):
        return PTX
    return CUDA if _CUDA.search(code) else TYPED
