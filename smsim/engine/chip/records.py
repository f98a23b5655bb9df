"""The state that only `chip` writes."""

from typing import Annotated

from smsim.jit.records import Ints, Record
from smsim.machine.schema import MAX_PARTITIONS
from smsim.policies.dispatch_view import DispatchView

FEED = 4096


class Block(Record):
    """The one in a place."""

    number: int
    vacant: int
    """When the next block can come."""
    running: int
    """Warps that have instructions left."""
    start: int
    end: int
    cluster_end: int
    """Until which it keeps its warps' slots."""
    cluster_running: int
    """Blocks. The cluster's first one keeps the count."""


class Residents(Record):
    """Of one SM."""

    count: int
    blocks_run: int
    idle_cycles: int
    active_until: int
    launch_free: float
    vacancy: int


class Dispatch(Record):
    """What the dispatch plug-in needs of one SM."""

    seen: DispatchView
    taken: Annotated[Ints, MAX_PARTITIONS]
    """The slots in use."""


class Grid(Record):
    """The kernel that is running."""

    blocks: int
    cluster: int
    warps: int
    places: int
    partition_room: int
    """Warps that fit in one partition."""
    registers: int
    spare_registers: int
    cells: int
    """Of each warp."""
    launched: bool
    has_mbarriers: bool
    is_cold: bool
    """It starts with empty TLBs."""
    executor: int
    """For machine code, the function that gives a warp's next entries."""
    code_lines: int
    code_base: int
    mbarriers: int
    mbarrier_count: int
    """Where among the links the offsets and arrivals of the initial mbarriers lie."""
    has_begun: bool
    placed: int
    ended: int
    dispatch_free: float
    last_offer: int
    """The last cycle in which a block was taken, or was refused while a warp could still run."""
    fed: int
    feed_numbers: Annotated[Ints, FEED]
    feed_offsets: Annotated[Ints, FEED]
    """The number and the record of the `n`th block to be placed, at `n % FEED`."""


class Time(Record):
    stretch: int
    """Its first cycle."""
    pace: float
    """The SM's clock as a share of its highest, which is what memory's times shrink to."""
    slowed: float
    """What that has added to the kernel's time, in cycles of the highest clock."""
    tensor_pipe: int
    tensor_units: int
    tensor_load: float
    counted_tensor: int
