"""Instruction and constant caches: one of each in the SM, and one behind both in the GPC."""

from smsim.engine import l2, payload
from smsim.engine.cache import ABSENT, SECTORS, find, install, set_index, touch, victim
from smsim.engine.state import Cache, Run, Sm, Warp
from smsim.jit import helper, hot
from smsim.jit.bits import lowest_bit
from smsim.workload import tape

_BANK_SHIFT = 16
_RAN_AHEAD = 1


@helper
def instruction(run: Run, sm: Sm, line: int, when: int) -> int:
    """When a line of code is in the SM. Its first use has the next few fetched too."""
    chip, lines = run.chip, run.sets[set_index(sm.code, line)]
    way = find(lines, line)
    if way == ABSENT or lines.states[way] != _RAN_AHEAD:
        last = min(line + chip.spec.fetch.prefetch_lines, chip.grid.code_lines)
        for ahead in range(line, last + 1):
            _request_code(run, sm, ahead, when)
        way = find(lines, line)
        if way == ABSENT:  # a tiny cache has lost it again
            return sm.fetch_free + chip.spec.fetch.gpc_latency
        lines.states[way] = _RAN_AHEAD
    touch(chip, lines, way)
    return int(lines.filled[way])


@helper
def constant(run: Run, sm: Sm, address: int, when: int) -> int:
    """When the constant at `bank << 16 | offset` is in the SM. Bank 0 starts out in the GPC."""
    fetch = run.chip.spec.fetch
    line = address >> lowest_bit(fetch.constant_line_bytes)
    lines = run.sets[set_index(sm.constants, line)]
    way = find(lines, line)
    if way != ABSENT:
        touch(run.chip, lines, way)
        return int(lines.filled[way])
    if address >> _BANK_SHIFT:
        when = _from_gpc(run, sm, payload.CONSTANT_REGION + address // tape.LINE_BYTES, when)
    else:
        when = max(when, run.chip.grid.started + fetch.parameter_cycles)
    return _keep(run, sm.constants, line, when + fetch.gpc_latency)


@helper
def indexed_constants(run: Run, sm: Sm, warp: Warp, when: int) -> int:
    """When all the constants that the lanes of a load ask for are in the SM."""
    done = when
    for position in range(payload.length(run, warp)):
        word = payload.word(run, warp, position)
        for sector in range(4):
            if word >> sector & 1:
                address = (word >> 4) * tape.LINE_BYTES + sector * tape.SECTOR_BYTES
                done = max(done, constant(run, sm, address, when))
    return done


@helper
def preload(run: Run, now: int) -> None:
    """What a launch does before its first block."""
    chip, fetch = run.chip, run.chip.spec.fetch
    chip.grid.started = now
    for gpc in range(len(chip.gpcs)):
        count = min(chip.grid.code_lines, fetch.preloaded_kb * 1024 // tape.LINE_BYTES)
        for line in range(1, count + 1 if chip.gpcs[gpc].code.sets else 0):
            _keep(run, chip.gpcs[gpc].code, chip.grid.code_base + line, now + fetch.preload_cycles)


@hot
def _request_code(run: Run, sm: Sm, line: int, when: int) -> None:
    if find(run.sets[set_index(sm.code, line)], line) == ABSENT:
        fetch, start = run.chip.spec.fetch, max(when, sm.fetch_free)
        sm.fetch_free = start + fetch.line_cycles
        filled = _from_gpc(run, sm, run.chip.grid.code_base + line, start)
        _keep(run, sm.code, line, filled + fetch.gpc_latency)


@helper
def _from_gpc(run: Run, sm: Sm, line: int, when: int) -> int:
    cache = run.chip.gpcs[sm.gpc].code
    lines = run.sets[set_index(cache, line)]
    way = find(lines, line)
    if way == ABSENT:
        return _keep(run, cache, line, l2.read(run, sm, line, SECTORS, tape.ANY_LEVEL, when))
    touch(run.chip, lines, way)
    return int(max(when, lines.filled[way]))


@helper
def _keep(run: Run, cache: Cache, line: int, filled: int) -> int:
    lines = run.sets[set_index(cache, line)]
    way = victim(lines, cache.ways)
    install(lines, way, line)
    touch(run.chip, lines, way)
    lines.filled[way] = filled
    return filled
