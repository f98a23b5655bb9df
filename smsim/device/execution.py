"""One launch under way: the state of its resident warps, which an engine drives."""

import ctypes
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from smsim.device import faults, services
from smsim.device.assembly import Assembly, special_rows
from smsim.device.codes import NOT_COMPUTED, TENSOR_BYTES, Code, Fault, Service, Where
from smsim.device.constants import Banks
from smsim.device.device import DRIVER_MEMORY, Device
from smsim.device.interpreter import state
from smsim.device.interpreter.seats import publish, resume
from smsim.device.launch import Launch
from smsim.device.stores import OrderNeeded
from smsim.errors import InputError
from smsim.isa import RZ, Action, Kind
from smsim.isa.abi import RESERVED_SHARED_BYTES
from smsim.jit.native import address_of
from smsim.jit.records import Words, lined_up_zeros, zeros
from smsim.machine import Machine
from smsim.workload import Step, access, payloads, tape
from smsim.workload.addresses import OFFSET_MASK, constant_address
from smsim.workload.steps import steps_from

_BULK = {Action.BULK_LOAD, Action.BULK_STORE, Action.BULK_PREFETCH}
_Service = ctypes.CFUNCTYPE(None)
_SPARE_ROWS = 8
"""They keep the common rows of two threads off each other's cache lines."""


class Seating(NamedTuple):
    """Room for `places` blocks on each of `sms`. Seats are numbered by place, SM and warp."""

    sms: int
    places: int
    threads: int = 1
    """Of the host, at most."""


class _Thread(NamedTuple):
    world: Any
    room: Any
    """Where compiled code finds the world."""
    service: Any


@cache
def _resume_address() -> int:
    return address_of(resume)


class Execution:
    """`code` is the address of `seats.resume`, and `handle(thread)` its first argument.

    It `needs_order` once blocks have done what others could see. While it `is_shared_out` among
    threads of the host, that stops it.
    """

    def __init__(
        self, device: Device, launch: Launch, assembly: Assembly, machine: Machine, seating: Seating
    ) -> None:
        self.device: Device = device
        self.launch, self.assembly, self.code = launch, assembly, _resume_address()
        self.is_shared_out = self.needs_order = False
        self._failure: BaseException | None = None
        self._filling = threading.Lock()
        device.prepare(launch)
        banks = Banks(device, launch, machine, assembly.stack_bytes)
        self.world: Any = self._new_world(banks, machine, seating)
        self._fill_common_rows(banks)
        self._threads = [self._published(self.world)]

    @property
    def tape(self) -> Words:
        return self.world.streams.reshape(-1)

    @property
    def changes(self) -> int:
        """Counts whatever a spinning warp could be waiting for: new values, and exits."""
        return sum(int(each.world.job["changes"]) for each in self._threads)

    def handle(self, thread: int) -> int:
        """Threads of the host come in order, and each gets a job and common rows of its own."""
        if thread == len(self._threads):
            world, count = self.world, self.assembly.common_rows
            job, first = world.job.copy(), thread * (count + _SPARE_ROWS)
            job["common_rows"], job["changes"], job["watched_changes"] = first + count, 0, -1
            for rows in (world.rows, world.unknown):
                rows[first : first + count] = rows[:count]
            self._threads.append(self._published(world._replace(job=job, spans=world.spans.copy())))
        return int(self._threads[thread].room.ctypes.data)

    @property
    def may_need_order(self) -> bool:
        """Whether it computes with values from global memory, or has Python work for it."""
        asks_python = self.assembly.codes & {Code.CALL_OUT, Code.TENSOR_WORK}
        return Where.GLOBAL in self.assembly.loaded or bool(asks_python)

    def may_have_raced(self) -> bool:
        """Whether it `needs_order`, or a load may have missed the mark of another block's store."""
        reads_memory = Where.GLOBAL in self.assembly.loaded
        return self.needs_order or (reads_memory and self.device.memory.has_marks_among_values())

    def error(self) -> BaseException:
        """Why it has stopped."""
        world = next(each.world for each in self._threads if each.world.job["fault"])
        return self._failure or faults.explain(self.launch, world, self.device.memory)

    def notes(self) -> Iterator[str]:
        """Of what was assumed. The host was perhaps meant to set a constant that is read."""
        if any(each.world.job["has_split_tests"] for each in self._threads):
            yield (
                f"Lanes of one warp of {self.launch.program.name} test different mbarriers at "
                "once. The instruction is assumed to issue for each in turn."
            )
        if self.assembly.codes & {Code.FOOTPRINT, Code.SURFACE}:
            yield (
                "Texture and surface times are rough: the unit's latency is an estimate, filtering "
                "is free, and an array's texels are taken to lie row after row."
            )
        module, read = self.launch.program.module, [key for key, _ in self.assembly.given.values()]
        for name, (bank, offset, size) in module.constants.items():
            first = constant_address(bank, offset)
            is_read = any(isinstance(key, int) and first <= key < first + size for key in read)
            is_read |= Where.CONSTANT in self.assembly.loaded and bank in self._indexed_banks()
            if is_read and not self.device.is_set(module, name):
                yield (
                    f"{self.launch.program.name} reads the __constant__ {name}, which nothing has "
                    "set, as zero. A launch can give it a value under 'variables'."
                )

    def _indexed_banks(self) -> set[int]:
        operands = (o for each in self.launch.program.instructions for o in each.operands)
        return {o.number for o in operands if o.kind is Kind.CONSTANT and o.base != RZ}

    def watch(self, is_new: bool) -> None:
        """Look for warps that come back to a state that they were in, from now on or `is_new`."""
        warps = self.world.warps
        for job in (each.world.job for each in self._threads):
            job["watched_changes"] = job["changes"]
        warps["repeats"], warps["polls"] = False, 0
        if is_new:
            warps["state_hash"] = warps["visits"] = 0

    def describe(self, seat: int) -> str:
        return faults.at_warp(self.launch, self.world.warps[seat], state.NO_LANE)

    def poll_of(self, seat: int) -> tuple[int, str]:
        """The instruction at which a warp spins, and what for. An mbarrier is left unsaid."""
        warp = self.world.warps[seat]
        at, address = int(warp["polled_at"]), int(warp["polled_address"])
        if at < 0:
            return int(warp["pc"]), "the end of a loop that has none"
        if self.launch.program.instructions[at].action is Action.MBARRIER_WAIT:
            return at, ""
        where = self.device.memory.name_of(address) or f"shared address {address & OFFSET_MASK:#x}"
        return at, f"another value at {where}"

    def steps_alone(self, block: int, warp: int) -> Iterator[Step]:
        """What a warp does if it never has to wait, and no other runs."""
        seat = block % self.launch.cluster_size * self.launch.warps + warp
        resume(self.handle(0), seat, -1 - block)
        while self.world.streams[seat, self.world.warps[seat]["length"]] != tape.END:
            if (at := resume(self.handle(0), seat, 1)) < 0:
                raise self.error()
            yield from steps_from(self.tape, at, self.launch.program.instructions)

    def words_alone(self, block: int, warp: int, most: int) -> int:
        """The length of such a stream, which must be under `most`."""
        seat, length = block % self.launch.cluster_size * self.launch.warps + warp, 0
        streams, lengths = self.world.streams, self.world.warps["length"]
        resume(self.handle(0), seat, -1 - block)
        while streams[seat, lengths[seat]] != tape.END:
            if resume(self.handle(0), seat, 1) < 0:
                raise self.error()
            if (length := length + int(lengths[seat])) >= most:
                raise InputError(f"{self.describe(seat)}: the warp does not end")
        return length

    def close(self) -> None:
        """The services refer back to this object, which would keep its arrays alive."""
        del self._threads, self.world

    def _published(self, world: Any) -> _Thread:
        thread = _Thread(world, np.zeros(256, np.int64), _Service(lambda: self._serve(world)))
        world.job["service"] = ctypes.c_void_p.from_buffer(thread.service).value
        publish(world, thread.room)
        return thread

    def _serve(self, world: Any) -> None:
        """Called from compiled code, which no exception can pass through."""
        try:
            if world.job["request"][0] == Service.FILL:
                with self._filling:
                    services.fill(self, world)
            elif self.is_shared_out:
                raise OrderNeeded
            else:
                self.needs_order = True
                services.serve(self)
            world.job["fault"] = Fault.NONE
        except BaseException as failure:
            self._failure = failure

    def _new_world(self, banks: Banks, machine: Machine, seating: Seating) -> state.World:
        launch, assembly, memory = self.launch, self.assembly, self.device.memory
        blocks = seating.sms * seating.places
        job = self._new_job(banks.words.nbytes, machine, seating)
        stacks = (
            blocks * launch.warps * 32 * assembly.stack_bytes * (Where.LOCAL in assembly.loaded)
        )
        job["tensor_place"] = job["local_place"] + stacks
        private_bytes = int(job["tensor_place"] + blocks * TENSOR_BYTES * job["loads_tensor"])
        job["unshared_end"] = private_bytes
        spans = memory.prepare(private_bytes, Where.GLOBAL in assembly.loaded, DRIVER_MEMORY)
        memory.words[: len(banks.words)] = banks.words
        memory.marks[: len(banks.words)] = ~banks.is_defined * np.uint8(NOT_COMPUTED)
        rows = int(job["first_warp_row"]) + blocks * launch.warps * len(assembly.registers)
        longest = payloads.MAX_WORDS if assembly.actions & _BULK else access.MAX_ACCESS_WORDS
        return state.World(
            job=job,
            steps=assembly.steps,
            operations=assembly.operations,
            warps=zeros(state.Warp, blocks * launch.warps),
            blocks=zeros(state.Block, blocks),
            rows=lined_up_zeros(np.int64, 32 * rows).reshape(-1, 32),
            unknown=np.zeros((rows, 2), np.int64),
            memory=memory.words,
            marks=memory.marks,
            spans=spans,
            streams=np.empty((blocks * launch.warps, state.STREAM_WORDS + longest), np.uint32),
        )

    def _new_job(self, banks_end: int, machine: Machine, seating: Seating) -> Any:
        launch, assembly, job = self.launch, self.assembly, zeros(state.Job)[0]
        shared = launch.program.static_shared_bytes + launch.dynamic_shared_bytes
        shared_room = -(-(RESERVED_SHARED_BYTES + shared) // 1024) * 1024
        values = {
            "grid": launch.grid,
            "block": launch.block,
            "cluster": launch.cluster or (1, 1, 1),
            "cluster_size": launch.cluster_size,
            "warps_per_block": launch.warps,
            "sms": seating.sms,
            "special_rows": special_rows(assembly),
            "rows_per_warp": len(assembly.registers),
            "common_rows": assembly.common_rows,
            "first_warp_row": seating.threads * (assembly.common_rows + _SPARE_ROWS),
            "constant_bytes": banks_end,
            "shared_bytes": shared_room,
            "shared_size": shared + machine.shared.reserved_bytes,
            "warp_slots": machine.sm.max_warps,
            "local_bytes": assembly.stack_bytes,
            "local_place": banks_end + seating.sms * seating.places * shared_room,
            "loads_global": Where.GLOBAL in assembly.loaded,
            "loads_shared": Where.SHARED in assembly.loaded,
            "loads_local": Where.LOCAL in assembly.loaded,
            "loads_tensor": Where.TENSOR in assembly.loaded,
            "stops_at_barriers": assembly.stops_at_barriers,
            "allocates_for_pairs": launch.program.allocates_for_pairs,
            "clock_khz": round(machine.chip.clock_mhz * 1000),
            "watched_changes": -1,
        }
        for name, value in values.items():
            job[name] = value
        return job

    def _fill_common_rows(self, banks: Banks) -> None:
        assembly, module = self.assembly, self.launch.program.module
        rows = self.world.rows[: assembly.common_rows]
        unknown = self.world.unknown[: assembly.common_rows]
        rows[0] = np.arange(32)
        rows[list(assembly.literals)] = np.array([*assembly.literals.values()], np.int64)[:, None]
        for row, (key, reader) in assembly.given.items():
            if isinstance(key, str) and module.has(key):
                rows[row] = self.device.address_of(module, key)
            elif (
                isinstance(key, int) and key // 4 < len(banks.words) and banks.is_defined[key // 4]
            ):
                rows[row] = banks.words[key // 4]
            else:
                unknown[row] = state.ALL, reader
