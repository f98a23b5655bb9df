"""What becomes of a treated access. Only `explain`'s experiments get here."""

from smsim.engine.core import barriers
from smsim.engine.core.records import Op, Warp
from smsim.engine.memory.cache import spread_over
from smsim.engine.memory.lines import Origin, numbered
from smsim.engine.state import Run, Sm
from smsim.isa import Action, Space
from smsim.isa.abi import NAMED_BARRIERS
from smsim.jit import apart, hot
from smsim.workload import payloads, tape
from smsim.workload.addresses import ALL_SECTORS, SECTOR_BYTES, line_of, sectors_of
from smsim.workload.payloads import Access, Barrier
from smsim.workload.remedies import Cure

_COALESCED, _CONFLICT_FREE = int(Cure.COALESCED), int(Cure.CONFLICT_FREE)
_JOINED, _WIDENED = int(Cure.JOINED), int(Cure.WIDENED)
_ON_CHIP, _STAGED, _MEETS = int(Cure.ON_CHIP), int(Cure.STAGED), int(Cure.MEETS)
_SHARED, _LOAD, _COPY = int(Space.SHARED), int(Action.LOAD), int(Action.COPY)
_SECTORS = 4
"""In a line."""
_FILL_PASSES = 2
"""A load from global memory, and a store to the tile."""
_TILE_FILLS = 2
"""The elements of a tile that each thread fetches."""


@apart
def shape(run: Run, warp: Warp, op: Op) -> tuple[Access, int]:
    """The access as it would be, and the number of its lines."""
    passes, space, level, crowd, is_partial = payloads.access_at(run.tape, warp.payload)
    lines = payloads.count_lines(run.tape, warp.payload)
    if op.cures & _ON_CHIP:
        space, lines = _SHARED, 0
    if op.cures & _CONFLICT_FREE or (op.cures & _COALESCED and op.action != _COPY):
        passes = min(passes, op.least_passes)
    if op.cures & _COALESCED:
        lines, is_partial = min(lines, -(-_needed_sectors(warp, op) // _SECTORS)), False
    if op.cures & _JOINED:  # lanes that read one element of shared memory pair up
        pairs = passes == 1 and op.action == _LOAD and (space == _SHARED or op.cures & _STAGED != 0)
        passes, is_partial = max(passes, op.least_passes // (2 if pairs else 1)), False
    if op.cures & _WIDENED:
        passes, lines = op.least_passes, lines * op.factor
    if op.cures & _STAGED and warp.memory.staged % op.patience == 0:
        passes += _FILL_PASSES
    return Access(passes, space, level, crowd, is_partial), lines


@apart
def line_at(run: Run, warp: Warp, op: Op, origin: Origin, number: int) -> tuple[int, int]:
    """A line of the access as it would be, and its sectors, of which there may be none."""
    if op.cures & _WIDENED:
        line, sectors = _own_line(run, warp, origin, number // op.factor)
        part, wide = number % op.factor, 0
        for sector in range(_SECTORS):
            wide |= (sectors >> ((part * _SECTORS + sector) // op.factor) & 1) << sector
        region = line & -(1 << 40)
        return region + (line - region) * op.factor + part, wide
    if op.cures & _COALESCED:
        left = _needed_sectors(warp, op) - number * _SECTORS
        line = _own_line(run, warp, origin, _next_turn(run, warp, origin))[0]
        return line, ALL_SECTORS if left >= _SECTORS else (1 << left) - 1
    return _own_line(run, warp, origin, number)


@apart
def result_at(run: Run, sm: Sm, warp: Warp, op: Op, start: int, latency: int, done: int) -> int:
    """When its result is ready, given the `latency` of a hit, and when its lines are `done`."""
    if op.cures & _STAGED:
        own, missed_by = warp.memory, done - start - latency
        own.fill_cycles = missed_by if missed_by > 0 else own.fill_cycles
        if own.staged % (op.patience * _TILE_FILLS) == 0:
            start = _take_next_tile(run, sm, warp, op, start)
        done = start + latency
        own.staged += 1
    warp.memory.last_treated = done
    return done


@hot
def _take_next_tile(run: Run, sm: Sm, warp: Warp, op: Op, now: int) -> int:
    """Returns when it is there. Only the first was not asked for a tile ahead."""
    own = warp.memory
    arrives = max(now, own.next_tile) if own.staged else now + own.fill_cycles
    own.next_tile = max(arrives + own.fill_cycles, own.last_miss)
    if op.cures & _MEETS:
        barriers.arrive(run.chip, sm, warp, Barrier(NAMED_BARRIERS - 1, 0, 0), True, arrives)
        barriers.wait(sm, warp)
    return arrives


@hot
def _own_line(run: Run, warp: Warp, origin: Origin, number: int) -> tuple[int, int]:
    word = payloads.line_at(run.tape, warp.payload, number)
    return numbered(line_of(word), origin), sectors_of(word)


@hot
def _next_turn(run: Run, warp: Warp, origin: Origin) -> int:
    """Accesses that share their lines take them in turn, so that the same data get moved."""
    turns = run.chip.memory.turns
    entry = spread_over(_own_line(run, warp, origin, 0)[0], len(turns))
    turns[entry] += 1
    return int(turns[entry] - 1) % payloads.count_lines(run.tape, warp.payload)


@hot
def _needed_sectors(warp: Warp, op: Op) -> int:
    return -(-tape.lanes_of(warp.header) * op.lane_bytes // SECTOR_BYTES)
