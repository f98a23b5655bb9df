"""The order of a round: where the threads meet, and who serves whose requests."""

from smsim.engine.memory import collisions, l2
from smsim.engine.state import STRETCH, Run, Sm
from smsim.engine.threads.promises import redeemed
from smsim.engine.threads.records import (
    COLLISION,
    COMPLETE,
    LATER,
    READ,
    UPDATE,
    WRITE,
    Crew,
    Worker,
)
from smsim.jit import cold, helper, hot
from smsim.jit.atomics import acquire, exchange
from smsim.jit.bits import signed
from smsim.jit.hints import pause
from smsim.jit.native import call_back

_PAUSES, _TRIES_PER_YIELD = 8, 64
_LOOK_AHEAD = 6
"""Requests, for the host's caches."""


@hot
def index_at(run: Run, turn: int) -> int:
    """Of the SM that has that turn. A different one goes first in each stretch."""
    return (turn + run.chip.time.stretch // STRETCH * 7) % len(run.sms)


@hot
def is_mine(run: Run, index: int) -> bool:
    return run.crew.threads == 1 or run.crew.owners[index] == run.worker.number


@helper
def meet(run: Run) -> None:
    """Wait for all the others, unless it is over."""
    crew, count = run.crew, run.worker.meetings[0] + 1
    exchange(run.worker.meetings, count)
    tries = 0
    for number in range(crew.threads):
        while acquire(crew.workers[number].meetings) < count and not acquire(crew.is_over):
            tries = _idle(crew, tries)


@hot
def _idle(crew: Crew, tries: int) -> int:
    """A moment. Now and then the host may run another thread, in case that is the awaited one."""
    for _ in range(_PAUSES):
        pause()
    if tries % _TRIES_PER_YIELD == _TRIES_PER_YIELD - 1:
        call_back(crew.give_way)
    return tries + 1


@hot
def close_round(crew: Crew) -> tuple[int, int]:
    """When all have met. Returns their effort, and the blocks that have ended."""
    effort, ended, crew.served[0] = 0, 0, 0
    for number in range(crew.threads):
        worker = crew.workers[number]
        effort, ended = effort + worker.effort, ended + worker.blocks_ended
        worker.effort, worker.blocks_ended, worker.posted, worker.reached[0] = 0, 0, 0, 0
        worker.sms_left[0] = worker.sms
    return effort, ended


@helper
def begin(run: Run, sm: Sm, turn: int) -> None:
    """This thread comes to its next SM. The one that is watched must know all its times."""
    worker = run.worker
    worker.turn, worker.has_turn = turn, False
    sm.post.first_request = sm.post.first_unserved = sm.post.requests_end = worker.posted
    exchange(worker.reached, turn)
    exchange(worker.sms_left, acquire(worker.sms_left) - 1)
    if sm.core.watched:
        take_turn(run)
    elif _is_ahead(run):
        _serve_finished(run)


@hot
def _is_ahead(run: Run) -> bool:
    """Serving is left to those that would otherwise wait for the hindmost."""
    most = 0
    for number in range(run.crew.threads):
        most = max(most, acquire(run.crew.workers[number].sms_left))
    return acquire(run.worker.sms_left) < most


@hot
def end(run: Run, sm: Sm, instructions: int) -> None:
    run.worker.effort += instructions
    sm.post.requests_end = run.worker.posted


@cold
def take_turn(run: Run) -> None:
    """Wait until L2 has seen all that comes before this SM's next request."""
    worker = run.worker
    if not worker.has_turn:
        _wait_for(run, worker.turn)
        sm = run.sms[index_at(run, worker.turn)]
        _serve(run, worker, sm, worker.posted)
        sm.post.first_unserved, worker.has_turn = worker.posted, True


@hot
def wait_for_answers(run: Run) -> None:
    """When this thread has run all its SMs."""
    exchange(run.worker.reached, len(run.sms))
    _wait_for(run, len(run.sms))
    run.worker.has_turn = True


@helper
def _wait_for(run: Run, turn: int) -> None:
    tries = 0
    while acquire(run.crew.served) < turn:
        if not _serve_finished(run):
            tries = _idle(run.crew, tries)


@helper
def _serve_finished(run: Run) -> bool:
    """Returns whether there was anything for this thread to do."""
    crew, finished = run.crew, len(run.sms)
    for number in range(crew.threads):
        finished = min(finished, acquire(crew.workers[number].reached))
    if acquire(crew.served) >= finished or exchange(crew.is_serving, 1):
        return False
    for turn in range(acquire(crew.served), finished):
        index = index_at(run, turn)
        sm = run.sms[index]
        _serve(run, crew.workers[crew.owners[index]], sm, sm.post.requests_end)
        exchange(crew.served, turn + 1)
    exchange(crew.is_serving, 0)
    return True


@helper
def _serve(run: Run, owner: Worker, sm: Sm, end: int) -> None:
    first, requests = sm.post.first_unserved, owner.requests
    for far in range(first, end + 2 * _LOOK_AHEAD if first < end else first):
        near, index = far - _LOOK_AHEAD, far - 2 * _LOOK_AHEAD
        if far < end and requests[far].kind <= UPDATE:
            l2.expect_sets(run, sm, requests[far].line)
        if first <= near < end and requests[near].kind <= UPDATE:
            l2.expect_ways(run, sm, requests[near].line, requests[near].kind == WRITE)
        if index >= first:
            _answer(run, owner, sm, index)


@hot
def _answer(run: Run, owner: Worker, sm: Sm, index: int) -> None:
    request = owner.requests[index]
    kind, line, sectors = request.kind, request.line, signed(request.sectors)
    detail, when, lead = request.detail, request.when, request.lead
    if kind == READ:
        request.answer = l2.read(run, sm, line, sectors, detail, when, lead)
    elif kind == WRITE:
        request.answer = l2.write(run, sm, line, sectors, detail >> 1, detail & 1 != 0, when, lead)
    elif kind == LATER:
        request.answer = max(redeemed(owner, when), redeemed(owner, detail))
    elif kind == COMPLETE:
        l2.complete(run, sm, line, sectors)
    elif kind == UPDATE:
        answers = l2.update(run, sm, line, sectors, request.cycles, when, lead)
        request.answer, owner.requests[index + 1].answer = answers
    elif kind == COLLISION:
        collisions.count(run.chip, run.ops[detail], line, sectors, when)
