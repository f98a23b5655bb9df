"""The memory that a program has allocated, on the device and on the host.

Host memory that kernels can reach stays in the program. The device has a mirror of it, which is
filled before each launch, and whose changes are written back after it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import NDArray

from smsim.cudart.errors import CudaError, require
from smsim.cudart.host import PAGE_BYTES, Host
from smsim.device.memory import MAX_VALUE_BYTES, Addresses, Memory
from smsim.errors import InputError

TOTAL_BYTES = MAX_VALUE_BYTES - (64 << 20)
"""What smsim can hold, less room for variables, stacks and the heap."""

_FIRST, _END = 0x2000 << 32, 0x5000 << 32
"""Far from where Linux puts anything, so that an address says whose it is."""


class Kind(IntEnum):
    """`cudaMemoryType`."""

    PINNED = 1
    DEVICE = 2
    MANAGED = 3


@dataclass(eq=False)
class Allocation:
    kind: Kind
    address: int
    """On the device."""
    size: int
    host_address: int = 0
    flags: int = 0
    is_mirrored: bool = False
    """Pinned memory mostly serves copies, so it has no mirror until the device may know of it."""

    @property
    def is_registered(self) -> bool:
        """The program allocated it by itself."""
        return self.kind is Kind.PINNED and self.address != self.host_address


class Allocations:
    """No address is given out twice, so that any use after a free is caught."""

    def __init__(self, memory: Memory, host: Host) -> None:
        self._memory, self._host = memory, host
        self._addresses = Addresses(_FIRST)
        self._numbers = count(1)
        self._on_device: dict[int, Allocation] = {}
        self._on_host: dict[int, Allocation] = {}
        self.used_bytes = 0

    def on_device(self, size: int, call: str) -> int:
        self._claim(size)
        address = self._addresses.take(size)
        self._on_device[address] = Allocation(Kind.DEVICE, address, size)
        return self._memory.reserve(address, size, self._name(call))

    def on_host(self, kind: Kind, size: int, call: str, flags: int = 0) -> Allocation:
        """At the same address on both sides."""
        self._claim(size)
        address = self._addresses.take(size + 2 * PAGE_BYTES)
        address += -address % PAGE_BYTES
        require(self._host.map(address, size), "MemoryAllocation")
        return self._add(
            Allocation(kind, address, size, address, flags, kind is Kind.MANAGED), call
        )

    def register(self, host_address: int, size: int, flags: int) -> None:
        others = self._on_host.values()
        overlaps = (-size < host_address - each.host_address < each.size for each in others)
        require(not any(overlaps), "HostMemoryAlreadyRegistered")
        self._claim(size)
        address = self._addresses.take(size + PAGE_BYTES) + host_address % 512
        self._add(Allocation(Kind.PINNED, address, size, host_address, flags), "cudaHostRegister")

    def starting_at(self, address: int) -> Allocation | None:
        """`address` is the one that the program frees it by."""
        return self._on_device.get(address) or self._on_host.get(address)

    def free(self, allocation: Allocation) -> None:
        self.used_bytes -= allocation.size
        self._memory.free(allocation.address)
        if allocation.kind is Kind.DEVICE:
            del self._on_device[allocation.address]
            return
        del self._on_host[allocation.host_address]
        if not allocation.is_registered:
            self._host.unmap(allocation.host_address, allocation.size)

    def on_host_at(self, address: int) -> tuple[Allocation, int] | None:
        """What holds an address of either side, and the offset in that."""
        for each in self._on_host.values():
            for start in (each.host_address, each.address):
                if 0 <= address - start < each.size:
                    return each, address - start
        return None

    def is_on_device(self, address: int) -> bool:
        """Also of variables, and of addresses that have been freed or overrun."""
        if self.on_host_at(address):
            return False
        return _FIRST <= address < _END or bool(self._memory.extent_at(address))

    def computed(self, address: int, size: int) -> NDArray[np.uint8]:
        """Bytes of the device that the program is to see. It must not go on from wrong ones."""
        marks = self._memory.marks_of(address, size)
        if marks.any():
            where = self._memory.name_of(address + int(np.flatnonzero(marks)[0]))
            raise InputError(f"the program reads {where}, whose value smsim could not compute")
        return self._memory.view(address, size)

    def expose(self, data: bytes | NDArray[np.uint8]) -> None:
        """The device is about to see `data`, which may point to pinned memory."""
        hidden = [each for each in self._on_host.values() if not each.is_mirrored]
        if hidden:
            words = np.frombuffer(data, np.uint64, len(data) // 8)
            pointers = words[(words >= _FIRST) & (words < _END)]
            for each in hidden:
                each.is_mirrored = bool((pointers - np.uint64(each.address) <= each.size).any())

    @contextmanager
    def mirrored(self) -> Iterator[bool]:
        """Around a launch. Says whether there is any mirror."""
        before: dict[Allocation, NDArray[np.uint8]] = {}
        while more := [a for a in self._on_host.values() if a.is_mirrored and a not in before]:
            for each in more:
                before[each] = self._host.read(each.host_address, each.size)
                self._memory.write(each.address, before[each])
                self.expose(before[each])
        yield bool(before)
        for each, old in before.items():
            new = self.computed(each.address, each.size)
            for start, end in _changes(old, new):
                self._host.write(each.host_address + start, new[start:end])

    def _claim(self, size: int) -> None:
        if self.used_bytes + size > TOTAL_BYTES:
            cause = f"{size:,} bytes more would pass the {TOTAL_BYTES:,} that smsim can hold"
            raise CudaError("MemoryAllocation", cause)
        self.used_bytes += size

    def _add(self, allocation: Allocation, call: str) -> Allocation:
        self._on_host[allocation.host_address] = allocation
        self._memory.reserve(allocation.address, allocation.size, self._name(call))
        return allocation

    def _name(self, call: str) -> str:
        return f"allocation {next(self._numbers)} (by {call})"


def _changes(old: NDArray[np.uint8], new: NDArray[np.uint8]) -> Iterator[tuple[int, int]]:
    """From the first to the last changed byte of each run of changed pages.

    Other threads of the program may be writing to the rest.
    """
    differs = old != new
    pages = np.logical_or.reduceat(differs, np.arange(0, len(old), PAGE_BYTES))
    edges = np.flatnonzero(np.diff(pages, prepend=False, append=False)) * PAGE_BYTES
    for start, end in edges.reshape(-1, 2).tolist():
        run = differs[start:end]
        yield start + int(run.argmax()), start + len(run) - int(run[::-1].argmax())
