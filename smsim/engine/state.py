"""Everything that the engine remembers, put together from the records of its packages."""

from typing import Annotated, Any, NamedTuple

from smsim.engine.asynchronous.records import Formats, Units
from smsim.engine.chip.records import Block, Dispatch, Grid, Residents, Time
from smsim.engine.core.records import Core, Op, Queueing
from smsim.engine.ledger import Ledger, SmLedger
from smsim.engine.memory.records import ChipMemory, Set, SmMemory
from smsim.engine.spec import Spec
from smsim.engine.threads.records import Crew, Post, Worker
from smsim.jit import hot
from smsim.jit.records import Ints, Record, Words
from smsim.machine.schema import MAX_PIPES, MAX_WARPS
from smsim.policies.cache_view import CacheView
from smsim.policies.view import PREFETCH

NEVER = 1 << 57
STRETCH = 64
"""How far the SMs' clocks may differ. It is well below the latency of anything between them."""

PAUSED, FINISHED, HUNGRY, DEADLOCKED, BAD_PICK, NO_PICK, TOO_MANY_MBARRIERS, FAULTED = range(8)
"""Why `advance` returned."""


class Sm(Record, lined_up=True):
    index: int
    gpc: int
    side: int
    """Its L2 partition."""
    residents: Residents
    post: Post
    core: Core
    memory: SmMemory
    units: Units
    blocks: Annotated[list[Block], MAX_WARPS]
    ledger: SmLedger
    dispatch: Dispatch
    cache: CacheView


class Halt(Record):
    """Why the run cannot go on, and where."""

    status: int
    sm: int
    partition: int
    given: int
    hook: int
    """The plug-in's function that is at fault. `given` was its second argument."""


class Plugins(Record):
    hooks: Annotated[Ints, PREFETCH + 1]
    """The address of each function, or zero."""
    shows_needs: bool
    shows_next: bool
    shows_stalls: bool
    """Whether the policy reads those parts of its view."""
    reads_times: bool
    """It looks at when a warp's loads return, so a promise will not do."""


class Chip(Record):
    time: Time
    halt: Halt
    plugins: Plugins
    spec: Spec
    pipes: Annotated[list[Queueing], MAX_PIPES]
    formats: Formats
    grid: Grid
    memory: ChipMemory
    ledger: Ledger


_LATER: Any = None


class Run(NamedTuple):
    """As one thread has it. `engine.crew` adds the last three, of which two are its own."""

    chip: Chip
    sms: list[Sm]
    links: Ints
    tape: Words
    cells: Ints
    """Of all warps."""
    sets: list[Set]
    """Of the caches in SMs and GPCs."""
    l2: list[Set]
    crew: Crew = _LATER
    worker: Worker = _LATER
    ops: list[Op] = _LATER


@hot
def halt(chip: Chip, status: int, sm: int, partition: int, given: int) -> None:
    chip.halt.status, chip.halt.sm = status, sm
    chip.halt.partition, chip.halt.given = partition, given


@hot
def first_of_cluster(chip: Chip, sm: Sm) -> int:
    """The blocks of a cluster have the same place in consecutive SMs, from this one on."""
    return sm.index - sm.index % chip.grid.cluster
