"""Giving a launch of a capture the result of an earlier one that it repeats.

Every launch brings its own memory, so none misses what a skipped one would have stored. Only L2
passes from one to the next, and it gets the earlier launch's lines, moved to the new addresses.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from smsim.device.launch import Launch
from smsim.device.source import launch_of
from smsim.engine.contents import Footprint, distinct
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.jit.records import Ints
from smsim.results.result import Result
from smsim.run.aftermath import line_of, lines_of
from smsim.run.likeness import Call, Memory, Place, shape_of, used_bytes
from smsim.run.turns import Cycles, Simulate
from smsim.workload import Kernel
from smsim.workload.addresses import LINE_BYTES, SECTOR_BYTES

if TYPE_CHECKING:
    from smsim.engine.driver import Engine

ALIKE = 0.1
"""The shares of two launches' data that are in L2 may differ by this, and so may their code's."""
_SAME_WORK = 0.01
_MOST_LINES = 20_000_000
"""Of all the footprints that are kept: about 300 MB."""
_NO_LINES = np.zeros(0, np.int64)

Shares = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class _Earlier:
    result: Result
    used: bytes
    """Which bytes of its parameters it read."""
    call: Call
    footprint: Footprint
    owners: NDArray[np.int32]
    """For each line of that, the number of its place in the call, or else -1."""
    weights: Ints
    """Its footprint's lines in each of its places."""
    shares: Shares
    """Of each place, what L2 had beforehand."""
    code_before: float
    code_used: float
    """Shares of all its code."""
    values: dict[int, Hashable]
    """The contents of each place that its branches or addresses took values from."""
    others: list[Place]
    """What it reached other than through its parameters."""


class _Held:
    """How much L2 holds of each of a launch's regions, and of its code."""

    def __init__(self, engine: "Engine | None", launch: Launch, memory: Memory) -> None:
        spans = [lines_of(place.address, place.size) for place in memory.places]
        spans.append(_code_lines(engine, launch))
        *shares, code = engine.l2.shares_of(spans).tolist() if engine else [0.0] * len(spans)
        self.code: float = code
        self._shares = dict(zip((place.address for place in memory.places), shares, strict=True))

    def of(self, places: list[Place]) -> Shares:
        return np.array([self._shares[place.address] for place in places])


class Repeats:
    """`engine` gives the one whose L2 is kept between launches, if there is one yet.

    Without one, launches of different kernels may run at the same time.
    """

    def __init__(self, simulate: Simulate, engine: Callable[[], "Engine | None"]) -> None:
        self._simulate, self._engine, self._lines = simulate, engine, 0
        self._known: defaultdict[Hashable, list[_Earlier]] = defaultdict(list)
        self._shapes: OrderedDict[_Earlier, Hashable] = OrderedDict()
        """From the one that was last of use longest ago."""
        self._repeated: list[str] = []

    def run(self, kernel: Kernel, window: Cycles | None) -> Result:
        """A launch that the `window` falls on is always simulated."""
        launch, engine = launch_of(kernel), self._engine()
        assert launch, "a capture holds only machine code"
        memory, moment = Memory(launch), engine.l2.moment if engine else 0
        held = _Held(engine, launch, memory)
        if result := self._repeat(launch, memory, held, window):
            self._repeated.append(kernel.name)
            return replace(result, estimate=True, window=None)
        result = self._simulate(kernel, window)
        if not result.output:
            self._keep(shape_of(launch), self._earlier(launch, result, held, moment))
        return result

    def noted(self, whole: Result) -> Result:
        note = (
            f"An estimate: {len(self._repeated):,} of {len(whole.kernels):,} launches repeat an "
            "earlier one, and were given its result without being simulated."
        )
        return replace(whole, notes=(note, *whole.notes)) if self._repeated else whole

    def _repeat(
        self, launch: Launch, memory: Memory, held: _Held, window: Cycles | None
    ) -> Result | None:
        known = self._known[shape_of(launch)]
        calls = {used: Call(launch.parameters, used, memory) for used in {e.used for e in known}}
        same = [each for each in known if calls[each.used].repeats(each.call, each.others)]
        if not _ignores_values(same):
            same = [each for each in same if calls[each.used].has(each.values, each.others)]
        distances = [_distance(each, calls[each.used], held) for each in same]
        if not same or min(distances) > ALIKE:
            return None
        earlier = same[distances.index(min(distances))]
        if window and window[0] < earlier.result.cycles:
            return None
        if not (engine := self._engine()):
            return earlier.result
        self._shapes.move_to_end(earlier)
        before = engine.traffic.dram_write_bytes
        engine.l2.leave(earlier.footprint, _moved(earlier, calls[earlier.used]))
        return _writing(earlier.result, engine.traffic.dram_write_bytes - before)

    def _earlier(self, launch: Launch, result: Result, held: _Held, moment: int) -> _Earlier:
        engine, used = self._engine(), used_bytes(launch, result.profile.executions)
        nothing = Footprint(_NO_LINES, *map(_NO_LINES.astype, (np.uint8, np.uint16, np.bool_)))
        footprint = engine.l2.used_since(moment) if engine else nothing
        memory, lines = Memory(launch), distinct(footprint.lines)
        call = Call(launch.parameters, used, memory)
        others = [each for each in call.others() if each.was_read or _count(lines, each)]
        return _Earlier(
            result=result,
            used=used,
            call=call,
            footprint=footprint,
            owners=_owners(footprint.lines, call.places),
            weights=np.array([_count(lines, each) for each in call.places + others]),
            shares=held.of(call.places + others),
            code_before=held.code,
            code_used=_Held(engine, launch, memory).code,
            values=call.values_read(others),
            others=others,
        )

    def _keep(self, shape: Hashable, earlier: _Earlier) -> None:
        self._known[shape].append(earlier)
        self._shapes[earlier] = shape
        self._lines += len(earlier.footprint.lines)
        while self._lines > _MOST_LINES:
            oldest, shape = self._shapes.popitem(last=False)
            self._known[shape].remove(oldest)
            self._lines -= len(oldest.footprint.lines)


def _writing(result: Result, pushed_out: int) -> Result:
    """A repeat can push written data out of an L2 that still had room for the earlier launch."""
    if pushed_out <= result.memory.dram_write_bytes:
        return result
    memory = replace(result.memory, dram_write_bytes=pushed_out)
    activity = result.activity | {"dram_write_sectors": pushed_out // SECTOR_BYTES}
    return replace(result, memory=memory, activity=activity)


def _ignores_values(runs: list[_Earlier]) -> bool:
    """Whether runs on different values have all done nearly the same work. A division branches on
    its operands, and still does; a search of a graph does not."""
    if all(each.values == runs[0].values for each in runs[1:]):
        return False
    work = np.array(
        [(each.result.kernels[0].warp_instructions, each.result.memory.l1_sectors) for each in runs]
    )
    return bool((np.ptp(work, axis=0) <= _SAME_WORK * work.min(axis=0)).all())


def _distance(earlier: _Earlier, call: Call, held: _Held) -> float:
    """How far the share of its data in L2, or else of its code, is from the earlier launch's."""
    data = np.abs(held.of(call.places + earlier.others) - earlier.shares) @ earlier.weights
    return max(
        float(data) / max(int(earlier.weights.sum()), 1),
        abs(held.code - earlier.code_before) / (earlier.code_used or 1),
    )


def _moved(earlier: _Earlier, call: Call) -> Ints:
    """Each line of its footprint goes where the new launch's pointers lead. Code stays."""
    pairs = zip(earlier.call.places, call.places, strict=True)
    distances = [line_of(new.pointer) - line_of(old.pointer) for old, new in pairs]
    return np.asarray(earlier.footprint.lines + np.array([*distances, 0])[earlier.owners])


def _owners(lines: Ints, places: list[Place]) -> NDArray[np.int32]:
    spans = sorted((*_bounds(place), number) for number, place in enumerate(places))
    starts, stops, numbers = np.array([(-1, -1, -1), *spans]).T
    nearest = np.searchsorted(starts, lines, "right") - 1
    return np.where(lines < stops[nearest], numbers[nearest], -1).astype(np.int32)


def _code_lines(engine: "Engine | None", launch: Launch) -> range:
    count = -(-len(launch.program.instructions) * INSTRUCTION_BYTES // LINE_BYTES)
    return engine.code_lines(launch.program)[: count + 1] if engine else range(0)


def _bounds(place: Place) -> tuple[int, int]:
    span = lines_of(place.address, place.size)
    return span.start, span.stop


def _count(ordered: Ints, place: Place) -> int:
    first, end = ordered.searchsorted(_bounds(place))
    return int(end - first)
