"""What L2 holds between kernels. A launch that is not simulated must still leave its data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smsim.engine import state
from smsim.engine.memory.cache import ABSENT, DIRTY, find, spread_over
from smsim.engine.memory.l2 import leave_lines
from smsim.engine.memory.records import Set
from smsim.jit import entry, hot
from smsim.jit.records import Ints
from smsim.workload.addresses import ALL_SECTORS, SECTOR_BYTES

_PROBES = 64
"""Lines that stand for a longer span."""
_COUNTED_SETS = 512
_ELSEWHERE = 1 << 39
"""Added to a line's number, this takes it far from any buffer."""


class Footprint(NamedTuple):
    """The lines that a kernel used and L2 still has, in the order of their last use."""

    lines: Ints
    sides: NDArray[np.uint8]
    states: NDArray[np.uint16]
    are_alone: NDArray[np.bool_]
    """No other partition holds the line."""

    def taken(self, entries: NDArray[Any]) -> "Footprint":
        return Footprint(*(each[entries] for each in self))


class Contents:
    """A view of an engine's L2, which lasts until the engine next runs."""

    def __init__(self, chip: Any, l2: Any) -> None:
        self._chip, self._l2 = chip, l2

    @property
    def moment(self) -> int:
        return int(self._chip["memory"]["accesses"])

    @property
    def capacity(self) -> int:
        """In lines."""
        return len(self._l2) * int(self._chip["spec"]["l2"]["ways"])

    @property
    def dirty_bytes(self) -> int:
        """As some of its sets suggest."""
        states = self._sample["states"]
        sectors = np.unpackbits((states >> DIRTY & ALL_SECTORS).astype(np.uint8)).sum()
        return int(sectors) * SECTOR_BYTES * len(self._l2) // len(states)

    def shares_of(self, spans: Sequence[range]) -> NDArray[np.float64]:
        """How much it holds of each span of lines."""
        rows = np.array([(span.start, len(span)) for span in spans], np.int64).reshape(-1, 2)
        shares = np.zeros(len(spans))
        _probe(self._l2, self._sets_per_side, rows, shares)
        return shares

    def used_since(self, moment: int) -> Footprint:
        stamps = self._l2["ways"]["stamp"]
        sets, ways = np.divmod(np.flatnonzero(stamps > moment), stamps.shape[1])
        lines, per_side = self._l2["ways"]["tag"][sets, ways] - 1, self._sets_per_side
        states = self._l2["states"][sets, ways].astype(np.uint16)
        are_alone = np.zeros(len(lines), np.bool_)
        _mark_alone(self._l2, per_side, lines, are_alone)
        unordered = Footprint(lines, (sets // per_side).astype(np.uint8), states, are_alone)
        return unordered.taken(stamps[sets, ways].argsort())

    def leave(self, footprint: Footprint, moved: Ints) -> None:
        """As if its kernel had run again, on the lines `moved`."""
        unused: Any = None
        run = state.Run(**dict.fromkeys(state.Run._fields, unused))
        leave_lines(run._replace(chip=self._chip, l2=self._l2), moved, *footprint)

    def some_sets(self) -> Any:
        return self._sample.copy()

    def start_like(self, sets: Any) -> int:
        """Fill an unused L2 with lines that are as old and as dirty as those of another's `sets`,
        and that nothing will ask for. Returns its `moment`."""
        self._l2[:], ways = np.resize(sets, len(self._l2)), self._l2["ways"]
        ways["tag"], ways["filled"] = ways["tag"] + (ways["tag"] != 0) * _ELSEWHERE, 0
        self._chip["memory"]["accesses"] = sets["ways"]["stamp"].max()
        return self.moment

    @property
    def _sets_per_side(self) -> int:
        return int(self._chip["memory"]["sets"])

    @property
    def _sample(self) -> Any:
        return self._l2[:: max(len(self._l2) // _COUNTED_SETS, 1)]


@entry
def _probe(l2: list[Set], sets: int, spans: Ints, shares: Any) -> None:
    for row in range(len(spans)):
        first, count = spans[row, 0], spans[row, 1]
        probes = min(count, _PROBES)
        for number in range(probes):
            shares[row] += (_holders(l2, sets, first + number * count // probes) > 0) / probes


@entry
def _mark_alone(l2: list[Set], sets: int, lines: Ints, are_alone: Any) -> None:
    for at in range(len(lines)):
        are_alone[at] = _holders(l2, sets, lines[at]) == 1


@hot
def _holders(l2: list[Set], sets: int, line: int) -> int:
    """How many partitions have it."""
    count = 0
    for side in range(len(l2) // sets):
        count += find(l2[side * sets + spread_over(line, sets)], line) != ABSENT
    return count


def distinct(lines: Ints) -> Ints:
    """In order. `np.unique` takes several times as long."""
    ordered = np.sort(lines)
    return ordered[np.diff(ordered, prepend=-1) != 0]
