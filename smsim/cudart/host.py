"""The line to one process of the program. Its other end is `native/line.cpp`."""

import ctypes
import socket
import struct
from enum import IntEnum
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from smsim.cudart.errors import CudaError

Structure = TypeVar("Structure", bound="ctypes.Structure | ctypes.Array[Any]")

PAGE_BYTES = 4096

_REQUEST, _COMMAND = struct.Struct("<80s15Q"), struct.Struct("<5Q")
_Order = IntEnum("_Order", "RETURN FAIL READ WRITE KEEP MAP UNMAP PRINT CALL STOP", start=0)


class Host:
    """It obeys while it waits for the answer to a call. Raises EOFError once it has gone."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._kept: dict[bytes, int] = {}

    def next_call(self) -> tuple[str, list[int]]:
        name, *words = _REQUEST.unpack(self._receive(_REQUEST.size).data)
        return name.rstrip(b"\0").decode(), words

    def answer(self, value: int, is_error: bool = False) -> None:
        self._order(_Order.FAIL if is_error else _Order.RETURN, value)

    def stop(self) -> None:
        self._order(_Order.STOP)

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        self._order(_Order.READ, _pointer(address, size), size)
        return self._receive(size)

    def read_each(self, places: list[tuple[int, int]]) -> list[bytes]:
        """Several addresses and sizes, in one round trip."""
        orders = (_COMMAND.pack(_Order.READ, _pointer(at, n), n, 0, 0) for at, n in places)
        self._send(b"".join(orders))
        return [self._receive(size).tobytes() for _, size in places]

    def write(self, address: int, data: Any) -> None:
        """`data` is anything that has a contiguous buffer."""
        size = memoryview(data).nbytes
        self._order(_Order.WRITE, _pointer(address, size), size)
        self._send(data)

    def get(self, address: int, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)).data)

    def put(self, address: int, layout: str, *values: float) -> None:
        self.write(address, struct.pack(layout, *values))

    def structure(self, address: int, kind: type[Structure]) -> Structure:
        return cast(Structure, kind.from_buffer_copy(self.read(address, ctypes.sizeof(kind)).data))

    def text(self, address: int) -> str:
        data = b""
        while b"\0" not in data:  # the next page may not be there
            at = address + len(data)
            data += self.read(at, PAGE_BYTES - at % PAGE_BYTES).tobytes()
        return data.partition(b"\0")[0].decode(errors="replace")

    def constant(self, text: bytes) -> int:
        """The address of a C string that lasts."""
        if text not in self._kept:
            self._order(_Order.KEEP, 0, len(text))
            self._send(text)
            self._kept[text] = self._word()
        return self._kept[text]

    def map(self, address: int, size: int) -> bool:
        """Whether it now has zeros at `address`."""
        self._order(_Order.MAP, address, size)
        if (given := self._word()) != address:
            self.unmap(given, size)
        return given == address

    def unmap(self, address: int, size: int) -> None:
        self._order(_Order.UNMAP, address, size)

    def print(self, text: str) -> None:
        """Through its own `stdout`, so that the text keeps its place among the program's."""
        data = text.encode()
        self._order(_Order.PRINT, 0, len(data))
        self._send(data)

    def call(self, function: int, *arguments: int) -> None:
        self._order(_Order.CALL, function, *arguments)
        self._word()

    def _order(self, order: int, *words: int) -> None:
        self._send(_COMMAND.pack(order, *words, *[0] * (4 - len(words))))

    def _word(self) -> int:
        return int.from_bytes(self._receive(8).data, "little")

    def _send(self, data: Any) -> None:
        try:
            self._connection.sendall(data)
        except OSError:
            raise EOFError from None

    def _receive(self, size: int) -> NDArray[np.uint8]:
        data, done = np.empty(size, np.uint8), 0
        try:
            while done < size and (count := self._connection.recv_into(data.data[done:])):
                done += count
        except OSError:
            raise EOFError from None
        if done < size:
            raise EOFError
        return data


def _pointer(address: int, size: int) -> int:
    if size and not address:
        raise CudaError("InvalidValue")
    return address
