"""What a policy sees of its scheduler's warps, and the records that an engine keeps it in."""

from enum import IntEnum
from typing import Annotated, Any, NamedTuple

from smsim.jit import hot
from smsim.jit.native import read_only
from smsim.jit.records import Ints, Record

MAX_SLOTS = 32
MAX_BLOCKS = 128
SCRATCH_LENGTH = 256


class Pipe(IntEnum):
    """The pipe that an instruction needs."""

    FP32 = 0
    INT32 = 1
    FP64 = 2
    SFU = 3
    LSU = 4
    TENSOR = 5
    OTHER = 6

    @classmethod
    def named(cls, name: str) -> "Pipe":
        return cls.__members__.get(name.upper(), cls.OTHER)


class Warps(NamedTuple):
    """One scheduler's warps. Arrays are indexed by slot, and only `scratch` can be written."""

    cycle: int
    argument: int
    """The number after the colon in `--policy NAME:N`."""
    compiled: bool
    """The code has control bits, as a cubin's does."""
    slots: int
    """Slots in use are below this."""
    last: int
    """The slot that issued last, or `NONE` if that warp has left."""
    live: int
    """The set of warps that have instructions left."""
    waiting: int
    """The set of warps held at a barrier, or by anything else that another warp must do."""
    loading: int
    """The set of warps whose next instruction reads global or local memory."""
    age: Ints
    """The order in which warps reached the SM: the oldest has the lowest."""
    block: Ints
    """A small number that the warps of one block share."""
    issued: Ints
    """Instructions so far."""
    pipe: Ints
    """The `Pipe` of the next instruction."""
    memory_until: Ints
    """The cycle until which the next instruction waits for global or local memory."""
    lost_lines: Ints
    """How often the warp has missed in L1 on a line that it had brought there itself."""
    block_waiting: Ints
    """Indexed by `block`: how many of that block's warps are waiting, on all schedulers."""
    scratch: Ints
    """256 integers for this scheduler's policy to keep anything in. They start at zero."""


class SchedulerView(Record):
    cycle: int
    argument: int
    compiled: bool
    slots: int
    last: int
    live: int
    waiting: int
    loading: int
    age: Annotated[Ints, MAX_SLOTS]
    block: Annotated[Ints, MAX_SLOTS]
    issued: Annotated[Ints, MAX_SLOTS]
    pipe: Annotated[Ints, MAX_SLOTS]
    memory_until: Annotated[Ints, MAX_SLOTS]
    lost_lines: Annotated[Ints, MAX_SLOTS]
    scratch: Annotated[Ints, SCRATCH_LENGTH]


class SmView(Record):
    block_waiting: Annotated[Ints, MAX_BLOCKS]


@hot
def warps_of(own: Any, shared: Any) -> Warps:
    """From a `SchedulerView` and an `SmView`. Compiled, it costs nothing."""
    return Warps(
        own.cycle,
        own.argument,
        own.compiled,
        own.slots,
        own.last,
        own.live,
        own.waiting,
        own.loading,
        read_only(own.age),
        read_only(own.block),
        read_only(own.issued),
        read_only(own.pipe),
        read_only(own.memory_until),
        read_only(own.lost_lines),
        read_only(shared.block_waiting),
        own.scratch,
    )
