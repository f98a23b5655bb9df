"""The one reader of `.smcap` files. It runs nothing that a file holds, and trusts none of it."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from smsim.capture.records import (
    EVENTS,
    FORMAT,
    HEADER,
    LEFT_OUT,
    PACK,
    PACK_BYTES,
    Contents,
    Event,
    Header,
    KernelLaunch,
    size_of,
)
from smsim.errors import InputError

MAX_LINE_BYTES = 64 << 20
MAX_EVENT_BYTES = 2 << 30
MAX_CONTENTS_BYTES = 1 << 38

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_DAMAGE = (zipfile.BadZipFile, zstandard.ZstdError, zlib.error, EOFError, LookupError, ValueError)
_UNREADABLE = (NotImplementedError, RuntimeError, OverflowError, OSError)
_PACKS_AT_HAND = 8


class LeftOutError(InputError):
    """Values are needed from memory whose contents the capture does not hold."""


class Capture:
    """Events are read at once, and code and memory when they are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pack = lru_cache(_PACKS_AT_HAND)(self._read_pack)
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            self.header = self._header()
            self.events = tuple(self._events())
            self.launches = tuple(each for each in self.events if isinstance(each, KernelLaunch))
            for launch in self.launches:
                _check_regions(launch)
            _check_turns(self.events)

    def __reduce__(self) -> tuple[type["Capture"], tuple[Path]]:
        return Capture, (self.path.absolute(),)

    def verify(self) -> None:
        """Check every part against its checksum, so that damage shows before any work is done."""
        with self._reading():
            if name := self._archive.testzip():
                raise ValueError(f"{name} fails its checksum")

    def checksums(self) -> list[tuple[str, int]]:
        return [(member.filename, member.CRC) for member in self._archive.infolist()]

    def read(self, contents: Contents) -> NDArray[np.uint8]:
        if size_of(contents) > MAX_CONTENTS_BYTES:
            raise InputError(f"{self.path}: a region is over {MAX_CONTENTS_BYTES >> 30} GB")
        array = np.zeros(size_of(contents), np.uint8)
        self.copy(contents, array)
        return array

    def copy(self, contents: Contents, zeroed: NDArray[np.uint8]) -> None:
        at = 0
        for position, length in contents:
            if position == LEFT_OUT:
                raise LeftOutError("the capture leaves its contents out")
            if position >= 0:
                with self._reading():
                    self._copy_stored(position, zeroed[at : at + length])
            at += length

    def _copy_stored(self, position: int, into: NDArray[np.uint8]) -> None:
        while len(into):
            number, offset = divmod(position, PACK_BYTES)
            count = min(len(into), PACK_BYTES - offset)
            into[:count] = np.frombuffer(self._pack(number), np.uint8, count, offset)
            position, into = position + count, into[count:]

    def _read_pack(self, number: int) -> bytes:
        with self._decompressed(PACK.format(number)) as pack:
            return pack.read(PACK_BYTES)

    def _header(self) -> Header:
        with self._archive.open(HEADER) as member:
            text = member.read(MAX_LINE_BYTES)
        version = json.loads(text)["format"] if text.startswith(b"{") else None
        if isinstance(version, int) and version != FORMAT:
            raise InputError(
                f"{self.path}: a capture of format {version}, and this smsim reads format {FORMAT}"
            )
        return Header.model_validate_json(text)

    def _events(self) -> Iterator[Event]:
        with self._decompressed(EVENTS) as lines:
            while line := lines.readline(MAX_LINE_BYTES):
                if lines.tell() > MAX_EVENT_BYTES:
                    raise InputError(f"{self.path}: over {MAX_EVENT_BYTES >> 30} GB of launches")
                yield _EVENT.validate_json(line)
        frame = zstandard.ZstdDecompressor().decompressobj()  # a stream reader ends without a word
        frame.decompress(self._archive.read(EVENTS))
        if not frame.eof:
            raise EOFError(f"{EVENTS} ends too soon")

    def _decompressed(self, name: str) -> io.BufferedReader:
        if self._archive.getinfo(name).compress_size * 2 < self._archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not compressed as it should be")
        stream = zstandard.ZstdDecompressor().stream_reader(self._archive.read(name))
        return io.BufferedReader(stream)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (*_DAMAGE, *_UNREADABLE) as error:
            cause = _cause(error)
            raise InputError(f"{self.path}: the capture is damaged or cut off ({cause})") from None


def _check_regions(launch: KernelLaunch) -> None:
    regions = sorted(launch.regions, key=lambda region: region.address)
    if any(first.address + first.size > second.address for first, second in pairwise(regions)):
        raise ValueError(f"regions of launch {launch.number} overlap")
    if any(each.after is not None and size_of(each.after) != each.size for each in regions):
        raise ValueError(f"an output of launch {launch.number} is not of its region's size")


def _check_turns(events: tuple[Event, ...]) -> None:
    for place, event in enumerate(events):
        if event.turn and any(other >= place for other in event.turn.after + event.turn.awaited):
            raise ValueError(f"event {place + 1} waits for one that does not come before it")


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        text = f"{'.'.join(map(str, first['loc'])) or 'a record'}: {first['msg']}"
    else:
        text = str(error).strip("\"'")
    return " ".join(text.split())[:200]
