"""A set of a sectored cache with least-recently-used replacement. Every cache is made of these.

A line's state has four bits, one for each sector, for each of: valid, on its way, dirty, and
only partly written.
"""

import numpy as np

from smsim.engine.memory.records import Cache, Set
from smsim.jit import hot
from smsim.jit.bits import lowest_bit, signed
from smsim.jit.hints import prefetch
from smsim.jit.rows import lowest_ranked, matching
from smsim.machine.schema import MAX_WAYS
from smsim.workload.addresses import ALL_SECTORS, LINE_BYTES

PENDING, DIRTY, PARTLY_WRITTEN = 4, 8, 12
ABSENT = -1

_ALL_WAYS = (1 << MAX_WAYS) - 1
_GOLDEN = 0x61C8864680B583EB


@hot
def _mixed(number: int) -> int:
    """Only an unsigned product may overflow."""
    return signed(np.uint64(number) * np.uint64(_GOLDEN))


@hot
def spread_over(number: int, count: int) -> int:
    """Hash to one of `count` places. Consecutive numbers fill them evenly."""
    return (_mixed(number) >> 32 & 0xFFFFFFFF) * count >> 32


@hot
def scatter_over(number: int, count: int) -> int:
    """Hash to one of `count` places, as if at random."""
    mixed = _mixed(number + 1)
    return spread_over(mixed ^ mixed >> 29, count)


@hot
def deal_over(number: int, count: int) -> int:
    """Deal numbers out to `count` places, each round from a random one, so that no stride camps."""
    round_number = signed(np.uint64(number) // np.uint64(count))  # which is faster than with signs
    turn = number - round_number * count
    place = turn + scatter_over(round_number, count)
    return place if place < count else place - count


@hot
def unit_of(line: int, size: int) -> int:
    """The number of the aligned `size` bytes that hold `line`. `size` is a power of two."""
    return line >> lowest_bit(size // LINE_BYTES)


@hot
def set_index(cache: Cache, line: int) -> int:
    return cache.first + spread_over(line, cache.sets) * cache.records


@hot
def find(lines: Set, line: int) -> int:
    """The way that holds `line`, or `ABSENT`."""
    alike = matching(lines.prints, -1, _print_of(line))
    while alike:
        if lines.ways[lowest_bit(alike)].tag == line + 1:
            return lowest_bit(alike)
        alike &= alike - 1
    return ABSENT


@hot
def _print_of(line: int) -> int:
    """Its low byte depends only on the line's low 32 bits, and has little to do with its set."""
    return _mixed(line) >> 24


@hot
def victim(lines: Set, ways: int) -> int:
    """The least recently used, or the first that is empty."""
    return lowest_ranked(lines.ranks, (1 << ways) - 1)


@hot
def expect_way(lines: Set, line: int, ways: int) -> None:
    """Have the host start to load the way that probably holds `line`, or else is going to."""
    alike = matching(lines.prints, -1, _print_of(line))
    prefetch(lines.ways, lowest_bit(alike) if alike else victim(lines, ways), 0)


@hot
def dirty_ways(lines: Set) -> int:
    """A mask."""
    return _ALL_WAYS ^ matching(lines.states, ALL_SECTORS << DIRTY, 0)


@hot
def install(lines: Set, way: int, line: int) -> None:
    lines.prints[way], lines.states[way] = _print_of(line), 0
    own = lines.ways[way]
    own.tag, own.filled, own.owner, own.mark = line + 1, 0, 0, 0


@hot
def arrival(lines: Set, way: int, sectors: int) -> int:
    """When those of `sectors` that have been asked for are there."""
    return int(lines.ways[way].filled) if lines.states[way] >> PENDING & sectors else 0


@hot
def expect(lines: Set, way: int, sectors: int, now: int, filled: int) -> None:
    """Note that `sectors` will be there at `filled`."""
    mark_pending(lines, way, sectors, lines.ways[way].filled > now)
    lines.ways[way].filled = max(lines.ways[way].filled, filled)


@hot
def mark_pending(lines: Set, way: int, sectors: int, awaits_others: bool) -> None:
    if not awaits_others:
        lines.states[way] &= ~(ALL_SECTORS << PENDING)
    lines.states[way] |= sectors | sectors << PENDING
