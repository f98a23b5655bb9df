"""Keeping what is worked out from kernels, in the user's cache folder.

A model has a hundred of them. To parse, slice and lay them out takes as long as to simulate each.
"""

import copyreg
import hashlib
import io
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import zstandard

from smsim.device.program import Module, Program
from smsim.errors import InputError
from smsim.files import cache_folder, replacing
from smsim.isa import Control, Instruction
from smsim.isa.operands import Operand

Made = TypeVar("Made")

_KEPT_SECONDS = 30 * 24 * 3600
_identities: WeakKeyDictionary[object, bytes] = WeakKeyDictionary()


def kept_program(cubin: bytes, name: str, module: Module, make: Callable[[], Program]) -> Program:
    """The kernel `name` of a cubin, in its `module`. What is worked out from it can be kept too."""
    identity = hashlib.sha256(cubin + name.encode(errors="replace")).digest()
    program = replace(_kept(identity, make), module=module)
    _identities[program] = identity
    return program


def kept(code: object, key: Callable[[], object], make: Callable[[], Made]) -> Made:
    """What `make` works out from `code` and the `key`, whose `repr` must say all that it holds."""
    identity = _identities.get(code)
    return _kept(identity + repr(key()).encode(), make) if identity else make()


def _kept(key: bytes, make: Callable[[], Made]) -> Made:
    path = cache_folder() / "kernels" / hashlib.sha256(_version() + key).hexdigest()
    with suppress(OSError, zstandard.ZstdError):
        found: Made = pickle.loads(zstandard.decompress(path.read_bytes()))
        return found
    made = make()
    with suppress(OSError, InputError):  # a cache that cannot be written only costs time
        _tidy(path.parent)
        with replacing(path) as scratch:
            packer = zstandard.ZstdCompressor(level=1, write_checksum=True)
            scratch.write_bytes(packer.compress(_pickled(made)))
    return made


@cache
def _version() -> bytes:
    """Of all smsim's sources, so that an edit or an upgrade never meets what older code made."""
    state = hashlib.sha256(f"{sys.version} {np.__version__}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        state.update(source.read_bytes())
    return state.digest()


@cache
def _tidy(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                old.unlink()


def _pickled(value: object) -> bytes:
    """Instructions load several times as fast from their constructors as field by field."""

    def reducer(kind: Any) -> Callable[[Any], Any]:
        values_of = attrgetter(*(field.name for field in fields(kind)))
        return lambda each: (kind, values_of(each))

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    own = {kind: reducer(kind) for kind in (Instruction, Operand, Control)}
    pickler.dispatch_table = copyreg.dispatch_table | own
    pickler.dump(value)
    return file.getvalue()
