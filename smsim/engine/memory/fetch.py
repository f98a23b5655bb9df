"""The SM's caches of code, of constant operands and of loaded constants, and the GPC's behind."""

from smsim.engine.core.records import Op, Warp
from smsim.engine.memory.cache import ABSENT, find, install, set_index, victim
from smsim.engine.memory.lines import CONSTANT_REGION
from smsim.engine.memory.records import Cache
from smsim.engine.state import Run, Sm
from smsim.engine.threads import post
from smsim.jit import helper, hot
from smsim.jit.bits import lowest_bit
from smsim.jit.hints import prefetch
from smsim.jit.records import CACHE_LINE
from smsim.jit.rows import promote
from smsim.workload import payloads, tape
from smsim.workload.addresses import (
    ALL_SECTORS,
    CONSTANT_BANK_BYTES,
    LINE_BYTES,
    SECTOR_BYTES,
    line_of,
    sectors_of,
)

_RAN_AHEAD = 1


@hot
def expect_code(run: Run, sm: Sm, line: int) -> None:
    """Changes nothing, but has the host start to load the line's set and its first ways."""
    for offset in (0, CACHE_LINE):
        prefetch(run.sets, set_index(sm.memory.code, line), offset)


@helper
def instruction(run: Run, sm: Sm, line: int, when: int) -> int:
    """When a line of code is in the SM. Its first use has the next few fetched too."""
    chip, lines = run.chip, run.sets[set_index(sm.memory.code, line)]
    expect_code(run, sm, line + 1)
    way = find(lines, line)
    if way == ABSENT or lines.states[way] != _RAN_AHEAD:
        last = min(line + chip.spec.fetch.prefetch_lines, chip.grid.code_lines)
        for ahead in range(line, last + 1):
            _request_code(run, sm, ahead, when)
        way = find(lines, line)
        if way == ABSENT:  # a tiny cache has lost it again
            return sm.memory.fetch_free + chip.spec.fetch.gpc_latency
        lines.states[way] = _RAN_AHEAD
    promote(lines.ranks, way, 0)
    return int(lines.ways[way].filled)


@helper
def constant(run: Run, sm: Sm, cache: Cache, address: int, when: int) -> int:
    """When the constant at a `constant_address` is in the SM. Bank 0 starts out in the GPC."""
    fetch = run.chip.spec.fetch
    line = address >> lowest_bit(fetch.constant_line_bytes)
    lines = run.sets[set_index(cache, line)]
    way = find(lines, line)
    if way != ABSENT:
        promote(lines.ranks, way, 0)
        return int(lines.ways[way].filled)
    if address >= CONSTANT_BANK_BYTES:
        when = _from_gpc(run, sm, CONSTANT_REGION + address // LINE_BYTES, when)
    else:
        when = max(when, run.chip.memory.parameters_there)
    filled = _to_sm(run, sm, fetch.gpc_line_cycles, when)
    return _keep(run, cache, line, filled)


@helper
def load_constant(run: Run, sm: Sm, warp: Warp, op: Op, when: int) -> int:
    """When all the constants that the lanes of a load ask for are in the SM."""
    cache = sm.memory.loaded_constants
    if not run.chip.grid.code_lines:
        return when
    if not warp.header & tape.HAS_PAYLOAD:
        return max(when, constant(run, sm, cache, op.loaded_constant, when))
    done = when
    for number in range(payloads.count_lines(run.tape, warp.payload)):
        word = payloads.line_at(run.tape, warp.payload, number)
        for sector in range(4):
            if sectors_of(word) >> sector & 1:
                address = line_of(word) * LINE_BYTES + sector * SECTOR_BYTES
                done = max(done, constant(run, sm, cache, address, when))
    return done


@helper
def preload(run: Run, now: int) -> None:
    """What a launch does before its first block."""
    chip, fetch = run.chip, run.chip.spec.fetch
    chip.memory.code_there = now + fetch.preload_cycles
    count = min(chip.grid.code_lines, fetch.preloaded_kb * 1024 // LINE_BYTES)
    behind = int(min(count, fetch.lines_before_parameters) * fetch.preload_line_cycles)
    chip.memory.parameters_there = now + fetch.parameter_cycles + behind
    for number in range(len(chip.memory.gpcs)):
        gpc = chip.memory.gpcs[number]
        for line in range(1, count + 1 if gpc.code.sets else 0):
            filled = chip.memory.code_there + int((line - 1) * fetch.preload_line_cycles)
            _keep(run, gpc.code, chip.grid.code_base + line, filled)


@hot
def _request_code(run: Run, sm: Sm, line: int, when: int) -> None:
    if find(run.sets[set_index(sm.memory.code, line)], line) == ABSENT:
        fetch, start = run.chip.spec.fetch, max(when, sm.memory.fetch_free)
        sm.memory.fetch_free = start + fetch.line_cycles
        filled = _from_gpc(run, sm, run.chip.grid.code_base + line, start)
        gpc = run.chip.memory.gpcs[sm.gpc]
        _keep(run, sm.memory.code, line, _to_sm(run, sm, gpc.code_cycles, filled))


@hot
def _to_sm(run: Run, sm: Sm, cycles: float, ready: int) -> int:
    """When a line that is `ready` in the GPC arrives. Its SMs share a port, as they share L2."""
    chip, gpc = run.chip, run.chip.memory.gpcs[sm.gpc]
    opens = max(chip.time.stretch, chip.memory.code_there)
    start = max(gpc.fetch_free, opens)
    gpc.fetch_free = start + cycles
    turn = max(opens, sm.core.last_issue) + int(start) - opens
    return max(ready, turn) + chip.spec.fetch.gpc_latency


@helper
def _from_gpc(run: Run, sm: Sm, line: int, when: int) -> int:
    gpc = run.chip.memory.gpcs[sm.gpc]
    lines = run.sets[set_index(gpc.code, line)]
    way = find(lines, line)
    if way == ABSENT:
        filled = post.read(run, sm, line, ALL_SECTORS, payloads.ANY_LEVEL, when)
        return _keep(run, gpc.code, line, post.awaited(run, filled))
    promote(lines.ranks, way, 0)
    return int(max(when, lines.ways[way].filled))


@helper
def _keep(run: Run, cache: Cache, line: int, filled: int) -> int:
    lines = run.sets[set_index(cache, line)]
    way = victim(lines, cache.ways)
    install(lines, way, line)
    promote(lines.ranks, way, 0)
    lines.ways[way].filled = filled
    return filled
