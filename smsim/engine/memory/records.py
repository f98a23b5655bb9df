"""The state that only `memory` writes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from smsim.jit.records import Floats, Int32, Ints, Record
from smsim.machine.schema import (
    MAX_DRAM_BANKS,
    MAX_GPCS,
    MAX_MSHRS,
    MAX_PARTITIONS,
    MAX_QUEUED_SECTORS,
    MAX_SLICES,
    MAX_WARPS,
    MAX_WAYS,
)
from smsim.workload.addresses import WATCHED_LINES

MERGE_ENTRIES = 8192
LINK_SLOTS = 1024
SLICES_PER_LINK = 2


class Cache(Record):
    first: int
    sets: int
    ways: int
    records: int
    """For each set."""


class Way(Record):
    tag: int
    """One more than its line, or zero."""
    filled: int
    stamp: int
    """Of its last use, in L1 and L2. It compares with those of other sets."""
    owner: Int32
    """In L1, one more than the seat of the warp that brought the line in."""
    mark: Int32
    """A plug-in's."""


class Set(Record, lined_up=True):
    """All that a search looks through fits in one of the host's cache lines."""

    prints: Annotated[NDArray[np.int8], MAX_WAYS]
    """A hash of each way's line."""
    ranks: Annotated[NDArray[np.int8], MAX_WAYS]
    """The order of their last use."""
    states: Annotated[NDArray[np.int16], MAX_WAYS]
    ways: Annotated[list[Way], MAX_WAYS]


class InFlight(Record):
    """When the last of a warp's accesses of each kind is done."""

    last_miss: int
    stores_done: int
    copies_done: int
    last_treated: int
    staged: int
    fill_cycles: int
    next_tile: int
    """In an experiment: when its last treated access is done, how many loads it has staged, what
    the last of them to miss had to wait, and when the tile that it fetches ahead arrives."""


class AccessCounts(Record):
    """Of one static instruction: its part of `Usage`."""

    sectors: int
    misses: int
    passes: int
    conflicts: int
    crowds: int
    collisions: int


class SmMemory(Record):
    fetch_free: int
    read_free: float
    write_free: float
    remote_free: float
    array_claimed: int
    array_share: float
    """Until when matrix products read shared memory, and how much of it they leave to others."""
    fences: int
    fences_until: int
    uses: int
    """Of L1, counted for replacement."""
    invalidated: int
    l1: Cache
    code: Cache
    constants: Annotated[list[Cache], MAX_PARTITIONS]
    """Each partition keeps its own operands."""
    loaded_constants: Cache
    known: int
    """Up to this sector, `taken` holds no promise."""
    sent: int
    taken: Annotated[Ints, MAX_QUEUED_SECTORS]
    """How many sectors have been written, and when L2 takes each of the last."""
    mshrs: Annotated[Ints, MAX_MSHRS]
    """When each is free."""
    written_lines: Annotated[Ints, 256]
    written_until: Annotated[Ints, 256]
    """Partly written sectors that are on their way to L2."""
    lost: Annotated[Ints, MAX_WARPS, 64]
    """For each warp, lines that it brought to L1 and that others pushed out."""


class Link(Record):
    taken_until: Annotated[Floats, LINK_SLOTS]
    """For each slot of time. A full one may name a later time, up to which all are full."""


class RecentRead(Record):
    """One that equal reads can still join."""

    request: int
    sent: int
    places: int


class OpenRow(Record):
    row: int
    until: int


class Gpc(Record):
    fetch_free: float
    code_cycles: float
    """What one SM's line of code takes of the port. SMs of one TPC share the cost."""
    code: Cache
    pages: Annotated[Ints, 4096]
    page_known: Annotated[Ints, 4096]
    link: Link
    recent: Annotated[list[RecentRead], MERGE_ENTRIES]


class Traffic(Record):
    """The fields of `MemoryUse`."""

    global_load_sectors: int
    global_store_sectors: int
    l1_sectors: int
    l1_hits: int
    l2_sectors: int
    l2_hits: int
    dram_read_bytes: int
    dram_write_bytes: int
    shared_passes: int
    bank_conflicts: int


class ChipMemory(Record):
    """The links, L2 and DRAM."""

    tracks_lost_lines: bool
    evicts_in_order: bool
    evicts_at_random: bool
    has_plain_victims: bool
    """L1's victim is simply the way of one record that has the oldest stamp."""
    sets: int
    """In each partition."""
    slices: int
    beat_cycles: float
    crossing_cycles: float
    """Of a sector on one link between partitions."""
    byte_cycles: float
    """Of one DRAM channel."""
    channel_prime: int
    """The first that is no less than the number of channels."""
    persisting_from: int
    persisting_to: int
    read_rate: float
    write_rate: float
    """Recent shares of DRAM's bandwidth."""
    load_latency: float
    slowdown: float
    counted_reads: int
    counted_writes: int
    code_there: int
    parameters_there: int
    traffic: Traffic
    accesses: int
    """To L2, counted for replacement."""
    input_free: Annotated[Floats, MAX_SLICES]
    output_free: Annotated[Floats, MAX_SLICES]
    far_reads_until: int
    """Until when writes share the links between partitions with reads."""
    last_far_write: int
    crossings: Annotated[list[Link], MAX_SLICES // SLICES_PER_LINK]
    """Into the slices, from other partitions."""
    channel_free: Annotated[Floats, MAX_SLICES]
    open_rows: Annotated[list[OpenRow], MAX_DRAM_BANKS]
    gpcs: Annotated[list[Gpc], MAX_GPCS]
    updaters: Annotated[Ints, WATCHED_LINES, 2]
    """Sectors that atomics have gone to, and the warp that sent the last."""
    turns: Annotated[Ints, 1 << 14]
    """For accesses that an experiment treats as coalesced."""
