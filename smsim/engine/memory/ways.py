"""The ways of L1's sets: finding a line, choosing a victim, and asking the cache plug-in.

A set of more than `MAX_WAYS` is several records in a row, and `first` is the index of the first.
"""

from smsim.engine.core.records import Warp
from smsim.engine.memory.cache import ABSENT, find, scatter_over, set_index, victim
from smsim.engine.memory.records import Set
from smsim.engine.plugins import ask, blame
from smsim.engine.state import Run, Sm
from smsim.jit import apart, hot
from smsim.jit.hints import rarely
from smsim.jit.rows import promote
from smsim.machine.schema import MAX_WAYS
from smsim.policies.cache_view import LINE_LIMIT
from smsim.policies.view import TOUCH, VICTIM
from smsim.workload import payloads


@hot
def record_of(run: Run, first: int, way: int) -> Set:
    return run.sets[first + way // MAX_WAYS]


@hot
def in_record(way: int) -> int:
    return way & (MAX_WAYS - 1)


@hot
def way_of(run: Run, sm: Sm, first: int, line: int) -> int:
    """Or `ABSENT`."""
    way, record = find(run.sets[first], line), 1
    while way == ABSENT and record < sm.memory.l1.records:
        found = find(run.sets[first + record], line)
        way, record = ABSENT if found == ABSENT else record * MAX_WAYS + found, record + 1
    return way


@hot
def way_for(run: Run, sm: Sm, warp: Warp, first: int, line: int, when: int) -> int:
    """The way that an absent line is to have."""
    way = victim(run.sets[first], min(sm.memory.l1.ways, MAX_WAYS))
    if run.chip.memory.has_plain_victims:
        return way
    return _other_victim(run, sm, warp, line, way, when)


@hot
def use(
    run: Run, sm: Sm, warp: Warp, line: int, first: int, way: int, hit: bool, when: int
) -> None:
    if not (hit and run.chip.memory.evicts_in_order):
        stamp(run, sm, first, way)
    if rarely(run.chip.plugins.hooks[TOUCH]):
        consult(run, sm, warp, TOUCH, line, hit, way, when)


@hot
def stamp(run: Run, sm: Sm, first: int, way: int) -> None:
    lines, at = record_of(run, first, way), in_record(way)
    sm.memory.uses += 1
    lines.ways[at].stamp = sm.memory.uses
    promote(lines.ranks, at, 0)


@apart
def consult(
    run: Run, sm: Sm, warp: Warp, hook: int, line: int, hit: bool, given: int, when: int
) -> int:
    """Show the plug-in the set of `line`, and keep its marks. A faulty answer counts as zero."""
    seen, ways, first = sm.cache, sm.memory.l1.ways, set_index(sm.memory.l1, line)
    seen.cycle, seen.line, seen.hit, seen.ways = when, line, hit, ways
    seen.partition, seen.slot, seen.pc = warp.partition, warp.slot, run.ops[warp.op].pc
    seen.lines = payloads.count_lines(run.tape, warp.payload)
    for way in range(ways):
        lines, at = record_of(run, first, way), in_record(way)
        seen.held[way], seen.used[way] = lines.ways[at].tag - 1, lines.ways[at].stamp
        seen.filled[way], seen.marks[way] = lines.ways[at].filled, lines.ways[at].mark
    answer = ask(run.chip, sm, hook, seen, given)
    if not (0 <= answer < ways if hook == VICTIM else -LINE_LIMIT < answer < LINE_LIMIT):
        blame(run.chip, sm, hook, 0, given)
        return 0
    for way in range(ways):
        record_of(run, first, way).ways[in_record(way)].mark = seen.marks[way]
    return answer


@apart
def _other_victim(run: Run, sm: Sm, warp: Warp, line: int, oldest: int, when: int) -> int:
    """`oldest` is that of the set's first record. Under any rule, empty ways go first."""
    first, ways = set_index(sm.memory.l1, line), sm.memory.l1.ways
    least = run.sets[first].ways[oldest].stamp
    for way in range(MAX_WAYS, ways):
        lines, at = record_of(run, first, way), in_record(way)
        if lines.ways[at].stamp < least:
            oldest, least = way, lines.ways[at].stamp
    if least and run.chip.plugins.hooks[VICTIM]:
        return consult(run, sm, warp, VICTIM, line, False, line, when)
    if least and run.chip.memory.evicts_at_random:
        return scatter_over(sm.memory.uses + (sm.index << 40), ways)
    return oldest
