"""Deciding how many threads run each slice of a kernel, and adding up what they count."""

import ctypes
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from smsim import cores
from smsim.device.execution import Execution
from smsim.device.stores import OrderNeeded, ValuesNeeded
from smsim.engine import ledger, state
from smsim.engine.chip.clock import advance
from smsim.engine.threads.records import MAX_THREADS

_FIRST_BUDGET = 1 << 15
"""Instructions. One thread tries so many of a kernel that may turn out to need order."""
_LEAST_SMS = 4
"""For each thread."""
_LEAST_CPU_SHARE, _REST_SECONDS = 0.7, 2.0
"""Threads that get less of a core mostly wait for each other, so then one runs alone a while."""
_OP_COUNTS = ("stalls", "lanes", "enabled", "paired", "counted")

_crowded_until = 0.0


def most_threads(gpcs: Any) -> int:
    """For SMs in these GPCs."""
    if not hasattr(os, "sched_yield"):
        return 1
    return max(min(len(set(gpcs)), len(gpcs) // _LEAST_SMS, MAX_THREADS, cores.available()), 1)


class Crew:
    """For one kernel, on at `most` so many threads. Each counts in `new_ops` of its own.

    Whatever goes wrong on several raises `OrderNeeded`, and is left for one to find again.
    """

    def __init__(
        self,
        record: Any,
        chip: Any,
        most: int,
        new_ops: Callable[[], Any],
        execution: Execution | None,
    ) -> None:
        self._record, self._chip, self._most = record, chip, most
        self._new_ops, self._execution = new_ops, execution
        self._ops: list[Any] = []
        self._slices, self._has_shared_out = 0, False
        self._hire(1)

    @property
    def ops(self) -> Any:
        """With the counts of all threads."""
        return self._ops[0]

    @property
    def stalls_by_seat(self) -> Any:
        return self._record["workers"]["by_seat"][: len(self._ops)].sum(axis=0)

    @property
    def ledgers(self) -> Any:
        return self._record["workers"]["ledger"][: len(self._ops)]

    def advance(self, run: state.Run, budget: int) -> int:
        """One slice. Returns the engine's status."""
        size = self._size_now()
        self._hire(size)
        leader, *others = (
            run._replace(crew=self._record, worker=self._record["workers"][number], ops=ops)
            for number, ops in enumerate(self._ops[:size])
        )
        budget = budget if self._slices else min(budget, _FIRST_BUDGET)
        try:
            status = self._together(leader, others, budget) if others else advance(leader, budget)
        finally:
            self._add_up(size)
        self._slices += 1
        self._check(status)
        return status

    def check_order(self) -> None:
        """Before counts are believed: could threads have let a block miss another's store?"""
        if self._has_shared_out and self._execution and self._execution.may_have_raced():
            raise OrderNeeded

    def _size_now(self) -> int:
        is_crowded = time.monotonic() < _crowded_until and not cores.asked_for()
        is_on_trial = not self._slices and self._execution and self._execution.may_need_order
        return 1 if is_crowded or is_on_trial else min(self._most, cores.share())

    def _check(self, status: int) -> None:
        execution = self._execution
        if self._has_shared_out and status not in (state.PAUSED, state.HUNGRY, state.FINISHED):
            error = execution.error() if execution and status == state.FAULTED else None
            raise error if isinstance(error, ValuesNeeded) else OrderNeeded
        if self._most == 1 or execution is None or status == state.FINISHED:
            return
        is_due = self._slices.bit_count() == 1  # looking is slow, so it is done ever less often
        if execution.needs_order or (is_due and execution.may_have_raced()):
            if self._has_shared_out:
                raise OrderNeeded
            self._most = 1

    def _together(self, leader: state.Run, others: list[state.Run], budget: int) -> int:
        record, size = self._record, len(others) + 1
        owners, workers = _owners(leader.sms, size), record["workers"][:size]
        record["owners"][: len(owners)] = owners
        workers["sms"] = workers["sms_left"][:, 0] = np.bincount(owners, minlength=size)
        record["give_way"] = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p).value
        record["is_over"] = workers["meetings"][:] = 0
        advance(leader, 0)  # which loads the code, or every thread would
        # In the first slice, threads also wait for Python to fill buffers.
        work = _advance_watchfully if self._slices else advance
        with ThreadPoolExecutor(len(others)) as pool:
            try:
                for other in others:
                    pool.submit(work, other, budget)
                return work(leader, budget)
            finally:
                record["is_over"] = 1

    def _add_up(self, size: int) -> None:
        """Move what the threads have counted to the chip's record and to `ops`."""
        chip = self._chip
        for worker in self._record["workers"][:size]:
            ledger.move_bins(chip["ledger"], worker["ledger"])
            _move(chip["memory"], worker, "traffic")
            _move(chip["formats"], worker, "work")
        for ops in self._ops[1:size]:
            for name in _OP_COUNTS:
                _move(self.ops, ops, name)

    def _hire(self, size: int) -> None:
        for number in range(len(self._ops), size):
            self._ops.append(self._new_ops())
            worker = self._record["workers"][number]
            worker["number"], worker["has_turn"], worker["by_seat"] = number, True, 0
            worker["execution"] = self._execution.handle(number) if self._execution else 0
            book = worker["ledger"]
            book["bin_shift"], book["placement_count"] = self._chip["ledger"]["bin_shift"], 0
        self._record["threads"], self._has_shared_out = size, self._has_shared_out or size > 1
        if self._execution:
            self._execution.is_shared_out = size > 1


def _move(total: Any, part: Any, name: str) -> None:
    """Add a field of counts, or a record of them, and zero it."""
    if inner := part[name].dtype.names:
        for each in inner:
            _move(total[name], part[name], each)
    else:
        total[name] += part[name]
        part[name] = 0


def _owners(sms: Any, size: int) -> Any:
    """Each GPC, from the largest on, goes to the thread that has the fewest SMs."""
    sizes, loads = np.bincount(sms["gpc"]), np.zeros(size, int)
    owners = np.zeros_like(sizes)
    for gpc in np.argsort(-sizes, kind="stable"):
        owners[gpc] = loads.argmin()
        loads[owners[gpc]] += sizes[gpc]
    return owners[sms["gpc"]]


def _advance_watchfully(run: state.Run, budget: int) -> int:
    global _crowded_until
    wall, own = time.monotonic(), time.thread_time()
    status = advance(run, budget)
    if time.thread_time() - own < _LEAST_CPU_SHARE * (time.monotonic() - wall):
        _crowded_until = time.monotonic() + _REST_SECONDS
    return status
