"""The buffers of launches: their first contents, their names and their addresses."""

import re
import warnings
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smsim.device.launch import Buffer, Region
from smsim.device.memory import Addresses
from smsim.device.textures import Texture
from smsim.errors import InputError, suggest
from smsim.inputs.fills import Filled
from smsim.inputs.launch_spec import FillSpec, checked
from smsim.inputs.tensors import Storage, is_array, storage_of

MAX_BUFFER_BYTES = 16 << 30

_FILLED = re.compile(r"([a-z]+\d+)(?:x(\w+)|\[(\w+)\])(?::([a-z]+))?(?:\+(\d+))?(?:%(\d+))?")
_COUNT = re.compile(r"(\d{1,12})([kmg]?)")
_SCALES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_SPELLINGS = "write a number, a typed number (f32:2), a buffer (f32x1024:uniform) or a .npy file"


class Pointer(NamedTuple):
    buffer: Buffer
    offset: int = 0

    @property
    def room(self) -> int:
        """The bytes from there to the buffer's end."""
        return self.buffer.nbytes - self.offset if self.offset >= 0 else 0


class Buffers:
    """Files are relative to `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._addresses = folder, Addresses()
        self.named: dict[str, Pointer] = {}
        self._names: dict[Buffer, str] = {}
        self._regions: dict[Buffer, Region] = {}
        self._used: dict[Region, None] = {}
        self._copies: dict[int, tuple[object, Buffer]] = {}
        self._launches = self._textures = 0

    def name(self, name: str, pointer: Pointer) -> None:
        self.named[name] = pointer
        self._names.setdefault(pointer.buffer, name)

    def pointer(self, value: Any, seed: int) -> Pointer:
        """From a name, a fill, a `.npy` file or an array."""
        if isinstance(value, str) and value in self.named:
            return self.named[value]
        if isinstance(value, str) and (filled := _FILLED.fullmatch(value.strip().lower())):
            value = _fill_of(filled)
        if isinstance(value, dict):
            return Pointer(_filled(checked(FillSpec, value), seed))
        if isinstance(value, str | Path):
            if not str(value).lower().endswith(".npy"):
                hint = suggest(str(value), self.named) or f": {_SPELLINGS}"
                raise InputError(f"cannot read '{value!s:.60}'{hint}")
            return Pointer(_wrapped(_read_array(self._folder / value)))
        if not is_array(value):
            raise InputError(f"cannot pass {value!r:.60}: {_SPELLINGS}")
        storage = storage_of(value)
        return Pointer(self._buffer_of(storage), storage.offset)

    def address_of(self, pointer: Pointer, user: str) -> int:
        """A buffer gets its address when it is first passed, and any name from that `user`."""
        buffer = pointer.buffer
        if buffer not in self._regions:
            user += f" of launch {self._launches + 1}" if self._launches else ""
            name = self._names.get(buffer, user)
            self._regions[buffer] = Region(name, self._new_address(buffer), buffer)
        self._used[self._regions[buffer]] = None
        return self._regions[buffer].address + pointer.offset

    def handle_of(self, texture: Texture) -> int:
        self._textures += 1
        self._used[texture.region(self._textures)] = None
        return self._textures

    def end_launch(self) -> tuple[Region, ...]:
        """The regions that it has been given."""
        used, self._used, self._launches = self._used, {}, self._launches + 1
        return tuple(used)

    def _buffer_of(self, storage: Storage) -> Buffer:
        """Its owner is kept, so that no other takes its `id`."""
        if id(storage.owner) not in self._copies:
            self._copies[id(storage.owner)] = storage.owner, _wrapped(storage.contents)
        return self._copies[id(storage.owner)][1]

    def _new_address(self, buffer: Buffer) -> int:
        return self._addresses.take(buffer.nbytes)


def _fill_of(match: re.Match[str]) -> dict[str, Any]:
    count: Any = match[2] or match[3]
    if scaled := _COUNT.fullmatch(count):
        count = int(scaled[1]) * _SCALES[scaled[2]]
    parts = {"fill": match[4], "start": match[5], "modulo": match[6]}
    return {"dtype": match[1], "count": count} | {key: part for key, part in parts.items() if part}


def _filled(spec: FillSpec, seed: int) -> Buffer:
    if spec.start and spec.fill != "ramp":
        raise InputError("'start' applies only to a ramp")
    if spec.modulo and spec.fill not in ("ramp", "random"):
        raise InputError("'modulo' applies only to a ramp or a random fill")
    buffer = Filled(spec.dtype, spec.count, spec.fill, seed, spec.start, spec.modulo)
    _check_size(buffer.nbytes)
    return buffer


def _read_array(path: Path) -> NDArray[Any]:
    """Mapping a file cannot unpickle it, and checks the header against the file's length."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError):
        raise InputError(f"{path}: not a whole .npy file of numbers") from None


def _wrapped(array: NDArray[Any]) -> Buffer:
    if array.dtype.hasobject or array.dtype.kind in "SU":
        raise InputError(f"an array must hold numbers, not {array.dtype}")
    _check_size(array.nbytes)
    copy = np.array(array, array.dtype.newbyteorder("<"), order="C")  # the user's may change
    return Buffer(copy.reshape(-1))


def _check_size(size: int) -> None:
    if not 1 <= size <= MAX_BUFFER_BYTES:
        raise InputError(f"a buffer has {size:,} bytes; it must have 1 to {MAX_BUFFER_BYTES:,}")
