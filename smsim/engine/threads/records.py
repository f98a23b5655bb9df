"""The state that only `threads` writes, and the books that each thread keeps for itself."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from smsim.engine.core.records import REASONS
from smsim.engine.ledger import Ledger
from smsim.engine.memory.records import Traffic
from smsim.jit.atomics import Shared
from smsim.jit.records import Int8, Int32, Ints, Record
from smsim.machine.schema import MAX_SMS, MAX_WARPS

MAX_THREADS = 16
MAX_REQUESTS = 1 << 15
"""Of one thread in one round. With more, it waits for its turn."""

READ, WRITE, COMPLETE, UPDATE, RESULT, COLLISION, LATER = range(7)
"""What a request is for. `RESULT` follows an `UPDATE`, and is there for its second answer."""


class Request(Record):
    kind: Int8
    sectors: Int8
    kept_in: Int32
    """One more than the way, among those of all L1s, that holds the promise."""
    line: int
    detail: int
    when: int
    lead: int
    cycles: float
    earliest: int
    answer: int


class Post(Record):
    """Of one SM, in this round."""

    first_request: int
    first_unserved: int
    requests_end: int
    debtors: Annotated[Ints, MAX_WARPS // 32]
    """The seats of the warps that hold promises, 32 in each word."""


class Worker(Record, lined_up=True):
    """One thread."""

    number: int
    sms: int
    """How many it owns."""
    execution: int
    """For machine code, the executor's first argument."""
    turn: int
    """Of the SM that it runs."""
    has_turn: bool
    posted: int
    effort: int
    blocks_ended: int
    """These three are of one round."""
    traffic: Traffic
    work: Annotated[Ints, 16]
    """By number format, of products whose shape is known only when they run."""
    by_seat: Annotated[Ints, MAX_WARPS, REASONS]
    """The stalls of its SMs' warps."""
    meetings: Shared
    reached: Shared
    """Its SMs before this turn have finished."""
    sms_left: Shared
    ledger: Ledger
    requests: Annotated[list[Request], MAX_REQUESTS]


class Crew(Record, lined_up=True):
    threads: int
    give_way: int
    """The address of the host's function that lets another thread run."""
    owners: Annotated[NDArray[np.int8], MAX_SMS]
    """The worker of each SM."""
    is_over: Shared
    is_serving: Shared
    served: Shared
    """The requests of the SMs before this turn have their answers."""
    workers: Annotated[list[Worker], MAX_THREADS]
