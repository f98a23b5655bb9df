"""How an SM deals with L2: directly if it has the turn, and otherwise by post, for promises."""

from smsim.engine.core.records import Warp
from smsim.engine.memory import collisions, l2
from smsim.engine.state import Run, Sm
from smsim.engine.threads.promises import (
    LAST_PROMISED,
    earliest_of,
    is_promise,
    promise_of,
    redeemed,
    request_of,
)
from smsim.engine.threads.records import (
    COLLISION,
    COMPLETE,
    LATER,
    MAX_REQUESTS,
    READ,
    RESULT,
    UPDATE,
    WRITE,
    Worker,
)
from smsim.engine.threads.turns import take_turn
from smsim.jit import apart, hot
from smsim.jit.bits import lowest_bit
from smsim.jit.hints import rarely


@hot
def read(run: Run, sm: Sm, line: int, sectors: int, level: int, when: int) -> int:
    """Like the three below, this is that of `l2`."""
    lead = l2.lead_of(run.chip, sm)
    if _goes_directly(run, when):
        return l2.read(run, sm, line, sectors, level, when, lead)
    return _post(run.worker, READ, line, sectors, level, when, lead, l2.soonest(run.chip, when))


@hot
def write(
    run: Run, sm: Sm, line: int, sectors: int, level: int, is_partial: bool, when: int
) -> int:
    lead = l2.lead_of(run.chip, sm)
    if _goes_directly(run, when):
        return l2.write(run, sm, line, sectors, level, is_partial, when, lead)
    return _post(run.worker, WRITE, line, sectors, (level << 1) | is_partial, when, lead, when)


@hot
def complete(run: Run, sm: Sm, line: int, sectors: int) -> None:
    if _goes_directly(run, 0):
        l2.complete(run, sm, line, sectors)
    else:
        _post(run.worker, COMPLETE, line, sectors, 0, 0, 0, 0)


@hot
def update(run: Run, sm: Sm, line: int, sectors: int, cycles: float, when: int) -> tuple[int, int]:
    worker, lead = run.worker, l2.lead_of(run.chip, sm)
    if _goes_directly(run, when):
        return l2.update(run, sm, line, sectors, cycles, when, lead)
    worker.requests[worker.posted].cycles = cycles
    taken = _post(worker, UPDATE, line, sectors, 0, when, lead, when)
    return taken, _post(worker, RESULT, line, sectors, 0, when, lead, l2.soonest(run.chip, when))


@hot
def count_collision(run: Run, op: int, line: int, sectors: int, sender: int) -> None:
    if _goes_directly(run, 0):
        collisions.count(run.chip, run.ops[op], line, sectors, sender)
    else:
        _post(run.worker, COLLISION, line, sectors, op, sender, 0, 0)


@hot
def later(run: Run, one: int, other: int) -> int:
    """The `max` of two times, either of which may be a promise."""
    first, last = min(one, other), max(one, other)
    if rarely(is_promise(last)) and first > earliest_of(last):
        return _later_promise(run, first, last)
    return last


@hot
def awaited(run: Run, time: int) -> int:
    """The time itself, if it is a promise. That can take this thread long."""
    if is_promise(time):
        take_turn(run)
    return redeemed(run.worker, time)


@hot
def exceeds(run: Run, time: int, when: int) -> bool:
    return earliest_of(time) > when or awaited(run, time) > when


@hot
def note_way(run: Run, time: int, way: int) -> None:
    """`time` is when that way is filled. A promise must be redeemed there when the round ends."""
    if is_promise(time):
        run.worker.requests[request_of(time)].kept_in = way + 1


@hot
def note_warp(sm: Sm, warp: Warp, time: int) -> None:
    """Likewise for a `time` that the warp is about to keep."""
    if is_promise(time):
        sm.post.debtors[warp.seat >> 5] |= 1 << (warp.seat & 31)


@hot
def next_debtor(sm: Sm) -> int:
    """Take the seat of a warp that was noted, or -1."""
    for word in range(len(sm.post.debtors)):
        seats = sm.post.debtors[word]
        if seats:
            sm.post.debtors[word] = seats & (seats - 1)
            return (word << 5) + lowest_bit(seats)
    return -1


@apart
def _later_promise(run: Run, first: int, last: int) -> int:
    worker, earliest = run.worker, max(earliest_of(first), earliest_of(last))
    if _goes_directly(run, earliest):
        return max(redeemed(worker, first), redeemed(worker, last))
    return _post(worker, LATER, 0, 0, last, first, 0, earliest)


@hot
def _goes_directly(run: Run, when: int) -> bool:
    worker = run.worker
    if not worker.has_turn and (worker.posted + 2 > MAX_REQUESTS or when > LAST_PROMISED):
        take_turn(run)
    return worker.has_turn


@hot
def _post(
    worker: Worker,
    kind: int,
    line: int,
    sectors: int,
    detail: int,
    when: int,
    lead: int,
    earliest: int,
) -> int:
    request = worker.requests[worker.posted]
    request.kind, request.line, request.sectors, request.detail = kind, line, sectors, detail
    request.when, request.lead, request.earliest, request.kept_in = when, lead, earliest, 0
    worker.posted += 1
    return promise_of(worker.posted - 1, earliest)
