"""Emptying the engine's records for the next kernel.

They have room for the largest machine: those of 132 SMs take 100 MB. To zero all that takes far
longer than a short kernel does, so only what the last one can have written is wiped.
"""

from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from smsim.engine import state
from smsim.engine.memory.records import Set
from smsim.engine.threads.records import Crew
from smsim.jit.records import lazy_zeros, lined_up_zeros, zeros


class Reach(NamedTuple):
    """How much of each SM's record a kernel can write."""

    partitions: int
    queues: tuple[bool, ...]
    """Whether each pipe has one."""
    mshrs: int
    places: int
    seats: int
    has_mbarriers: bool
    tracks_lost_lines: bool
    is_watched: bool
    has_cache_plugin: bool


class Storage:
    """It lends zeroed records to one kernel at a time."""

    def __init__(self) -> None:
        self._sms, self._sets = zeros(state.Sm, 0), zeros(Set, 0)
        self._lent_sms, self._lent_sets = self._sms, self._sets
        self._reach: Reach | None = None
        self.crew: Any = lazy_zeros(1, Crew.dtype)[0]

    def sms(self, count: int, reach: Reach) -> Any:
        """It takes back all that the last kernel had, so it comes before `sets`."""
        self._wipe()
        if count > len(self._sms):
            self._sms = lazy_zeros(count, state.Sm.dtype)
        self._lent_sms, self._reach = self._sms[:count], reach
        return self._lent_sms

    def sets(self, count: int) -> Any:
        if count > len(self._sets):
            self._sets = lined_up_zeros(Set.dtype, count)
        self._lent_sets = self._sets[:count]
        return self._lent_sets

    def _wipe(self) -> None:
        if self._reach is None:
            return
        for span in _spans(self._reach):
            _bytes_of(self._lent_sms)[:, span] = 0
        # A plug-in can leave its marks on ways that hold nothing.
        written = slice(None) if self._reach.has_cache_plugin else _hold_lines(self._lent_sets)
        _bytes_of(self._lent_sets)[written] = 0


def forget_arrivals(l2: Any) -> None:
    """Every line that was on its way is now there."""
    l2["ways"]["filled"][_hold_lines(l2)] = 0


def _hold_lines(sets: Any) -> Any:
    """A set's first line goes to its first way, and a way is never empty again."""
    return np.flatnonzero(sets["ranks"][:, 0])


def _bytes_of(records: Any) -> Any:
    """A row for each. NumPy fills bytes much faster than it fills fields."""
    return (records[:, None] if records.ndim == 1 else records).view(np.uint8)


@cache
def _spans(reach: Reach) -> list[slice]:
    """Of the bytes of an SM's record, all but those that are out of reach."""
    sm = zeros(state.Sm)
    spans, start = [], 0
    for first, size in sorted(
        (part.ctypes.data - sm.ctypes.data, part.nbytes) for part in _unreached(sm, reach)
    ):
        if size:
            spans.append(slice(start, first))
            start = first + size
    return [span for span in (*spans, slice(start, sm.nbytes)) if span.start < span.stop]


def _unreached(sm: Any, reach: Reach) -> Iterator[Any]:
    core, partitions = sm["core"], sm["core"]["partitions"][0]
    yield partitions[reach.partitions :]
    for queues in (*core["queues"], *partitions["queues"][: reach.partitions]):
        for pipe, has_queue in zip_longest(range(len(queues)), reach.queues):
            if not has_queue:
                yield queues[pipe : pipe + 1]
    yield core["warps"][0, reach.seats :]
    yield core["nests"][0, reach.seats :]
    yield core["teams"][0, reach.places :]
    yield sm["memory"]["mshrs"][0, reach.mshrs :]
    if not reach.has_mbarriers:
        yield sm["units"]["landings"]
        yield sm["units"]["mbarriers"]
    if not reach.tracks_lost_lines:
        yield sm["memory"]["lost"]
    if not reach.is_watched:
        yield sm["ledger"]
    if not reach.has_cache_plugin:
        yield sm["cache"]
