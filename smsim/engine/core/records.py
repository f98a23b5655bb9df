"""The state that only `core` writes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from smsim.engine.asynchronous.records import GroupProducts, Test
from smsim.engine.memory.records import AccessCounts, InFlight
from smsim.engine.queues import Queue
from smsim.isa.abi import NAMED_BARRIERS
from smsim.isa.stalls import Stall
from smsim.jit.records import Int8, Int16, Int32, Ints, Record
from smsim.machine.schema import (
    MAX_PARTITIONS,
    MAX_PIPES,
    MAX_REGISTER_BANKS,
    MAX_WARPS,
    MAX_WARPS_PER_PARTITION,
)
from smsim.policies.view import SchedulerView, SmView
from smsim.workload.formulas import MAX_STACK
from smsim.workload.tape import MAX_LOOP_DEPTH

REASONS = len(Stall)
REASON_BITS = 5
"""A cell holds `time << REASON_BITS | reason`, so the largest names its own stall."""
DEPTH_SHIFT = 16
"""A link is `cell | depth << DEPTH_SHIFT`. The `depth` cells that follow keep earlier writes."""

FIRST_UNIT_GATE = MAX_PIPES
BOTH_UNITS_GATE = 2 * MAX_PIPES
TENSOR_QUEUE_GATE = 3 * MAX_PIPES
OPEN_GATE = TENSOR_QUEUE_GATE + 1
GATES = OPEN_GATE + 1
"""Gate `p` is any unit of pipe `p`."""

ONE_UNIT, EITHER_UNIT, FIRST_UNIT, BOTH_UNITS, QUEUED, NO_UNIT = range(6)
"""How an instruction enters its pipe."""

MAX_WARPGROUPS = 8

RUNNING, AT_BARRIER, AT_MBARRIER, AT_CLUSTER_BARRIER, FOR_REGISTERS, FOR_TMEM = range(6)
"""What a warp is parked for."""
UNPAIRED = -2


class Op(Record, lined_up=True):
    """One static instruction on one machine, and what has been counted for it.

    What each issue needs comes first, and is packed into few of the host's cache lines.
    """

    action: Int8
    entry: Int8
    pipe: Int8
    unit: Int8
    """The pipe whose unit it takes."""
    gate: Int8
    reason: Int8
    throttle: Int8
    write_delay: Int8
    """By how much its result reaches the write port later than usual, if it takes that."""
    awaits_barrier: bool
    """After it, the warp waits at the barrier that it has last arrived at, if that is due."""
    can_pair: bool
    """The warp's next instruction may issue in the same cycle."""
    yields: bool
    reads_in_unit: bool
    overtakes: bool
    has_rivals: bool
    """Some instruction of the kernel needs both units of its pipe."""
    needs_port: bool
    """Its result is due at the register file's write port in the usual cycle."""
    has_passes: bool
    """It is no access, but its payload says how often it goes through the pipe."""
    waits: Int32
    writes: Int32
    releases: Int32
    links_end: Int32
    """Where its links lie: those that it waits for, those that its result sets, and those that
    are set once its sources have been read."""
    least_passes: Int32
    """Of a memory access without bank conflicts. Zero for anything else."""
    cures: Int32
    """Those of its `Remedy`, in an experiment."""
    stall: Int32
    resolve_cycles: Int32
    """The least time until the warp issues again."""
    read_latency: Int32
    constant: Int32
    code_line: int
    """The address of its constant operand and its line of code, plus one, if they can miss."""
    cycles: int
    fraction: int
    """Of a further cycle, as in `Timing`."""
    latency: int
    issue_cycles: int
    lanes: int
    enabled: int
    """The executions in which any lane took part."""
    target_cycles: Int32
    """What jumping here adds."""
    freeze: Int32
    """For which it stops its partition, whatever else is in the way."""
    read_window: Int32
    bank_reads: Annotated[NDArray[np.int8], MAX_REGISTER_BANKS, 2]
    """Of each register bank, with the reuse cache cold and warm."""
    stalls: Annotated[Ints, REASONS]
    bus_cycles: int
    pass_latency: int
    sums_lag: int
    """For which a running wgmma keeps it from its registers."""
    split_cycles: int
    """What it adds to a hold if the warp splits at it, or turns to other lanes."""
    policy_pipe: Int8
    op_class: Int8
    loads: Int8
    bypasses_l1: bool
    is_float_atomic: bool
    is_wide_fence: bool
    """It orders more than the block."""
    is_try: bool
    """It waits for an mbarrier, but only for a time."""
    takes_work: bool
    """It asks for the work of a block that has not started."""
    paired: int
    """Issues in a cycle that the warp had issued in already."""
    pc: int
    counted: AccessCounts
    factor: int
    patience: int
    lane_bytes: int
    """Only for a remedy."""
    loaded_constant: int
    """The address that it loads, where no register indexes the bank."""
    new_registers: int
    """What `setmaxnreg` asks for."""
    operand_bytes: int
    """What the four warps of a wgmma read from shared memory."""


class Loop(Record):
    body: int
    index: int
    count: int
    outer_iteration: int


class Nest(Record):
    """The loops that a warp of a typed trace is in. Apart from it, they leave its record small."""

    loops: Annotated[list[Loop], MAX_LOOP_DEPTH]


class Warp(Record, lined_up=True):
    """What each issue needs comes first, and fits in two of the host's cache lines."""

    seat: Int32
    slot: Int32
    partition: Int16
    parked: Int16
    unsettled: bool
    is_live: bool
    is_aside: bool
    """It is not offered to its scheduler, as an operand is only promised."""
    frozen: Int32
    """Zero, unless its partition has stopped since its last issue. Then one more than the cycles
    for which it was ready meanwhile."""
    first_cell: Int32
    op: int
    """Its next instruction, or while it is unsettled, its last."""
    header: int
    payload: int
    cursor: int
    since: int
    """The first cycle that is not yet charged."""
    reason: int
    """Of the cycle before that, in an SM that is `observed`."""
    pairs_in: int
    """The cycle of its last issue, if another may follow in it. Otherwise `UNPAIRED`."""
    wait_until: int
    held_until: int
    held_for: int
    drained: int
    code_line: int
    answer: int
    """For the executor: what the last instruction found, by default the cycle of its issue."""
    barrier_phase: int
    """The phase that lets it go from the `barrier` that it has to wait at, or zero."""
    parked_on: int
    place: int
    number: int
    """In its block."""
    barrier: int
    cluster_phase: int
    products: int
    """The wgmmas that it has issued."""
    memory: InFlight
    registers: int
    iteration: int
    depth: int
    computed: int
    """By the last formula on its path."""
    alarm: int
    """When it is released, if it is still parked."""
    test: Test
    draws: int
    trips: int
    last_thinned: int
    """These three decide what an experiment leaves out."""


class Rendezvous(Record):
    arrived: int
    expected: int
    last_arrival: int
    openings: int
    opens_at: int
    votes: int
    result: int


class Team(Record):
    """What the warps of the block in one place share."""

    present: int
    """Warps that a barrier for the whole block waits for."""
    spare_registers: int
    cluster_barrier: Rendezvous
    """The cluster's is that of its first block."""
    barriers: Annotated[list[Rendezvous], NAMED_BARRIERS + MAX_WARPGROUPS]
    """The named ones, and then one for each warpgroup."""
    products: Annotated[Ints, MAX_WARPGROUPS]
    """The wgmmas that the foremost warp of each warpgroup has issued."""


class Partition(Record, lined_up=True):
    number: int
    opens: int
    """The first cycle in which the scheduler may issue again."""
    turn: int
    issued_in_turn: int
    last_hope: int
    reuse_owner: int
    bus_free: int
    banks: int
    """Of the register file, or zero where they do not apply."""
    seats: Annotated[NDArray[np.int8], MAX_WARPS_PER_PARTITION]
    """Of the warp in each slot."""
    slots_taken: int
    """Warps have had only those below this."""
    port_taken: int
    port_since: int
    """A mask of the cycles from this one on whose issue would find the write port taken."""
    eligible: Annotated[Ints, MAX_WARPS_PER_PARTITION]
    """When each warp can issue, its gate included."""
    throttled: Annotated[Ints, MAX_WARPS_PER_PARTITION]
    """For how long each has been ready, but for its gate."""
    gate_opens: Annotated[Ints, GATES]
    gate_users: Annotated[Ints, GATES]
    unit_free: Annotated[Ints, MAX_PIPES, 2]
    remainders: Annotated[Ints, MAX_PIPES]
    """Fractions of a cycle that each pipe still owes."""
    bank_free: Annotated[Ints, MAX_REGISTER_BANKS]
    products: GroupProducts
    seen: SchedulerView
    finished_warps: int
    finished_instructions: int
    queues: Annotated[list[Queue], MAX_PIPES]


class Core(Record, lined_up=True):
    next_cycle: int
    last_issue: int
    instructions: int
    alarm: int
    """No warp's comes sooner."""
    watched: bool
    """The window shows this SM."""
    observed: bool
    """It is watched, or its policy sees why warps wait."""
    unsettled_count: int
    wakes: Annotated[Ints, MAX_PARTITIONS]
    """The next cycle in which each scheduler may have something to do."""
    unit_free: Annotated[Ints, MAX_PIPES]
    fast_lane_free: int
    """For the instructions that overtake in a shared unit."""
    formula_stack: Annotated[Ints, MAX_STACK]
    unsettled_seats: Annotated[Ints, MAX_WARPS]
    partitions: Annotated[list[Partition], MAX_PARTITIONS]
    queues: Annotated[list[Queue], MAX_PIPES]
    seen: SmView
    warps: Annotated[list[Warp], MAX_WARPS]
    teams: Annotated[list[Team], MAX_WARPS]
    nests: Annotated[list[Nest], MAX_WARPS]
    """By seat."""


class Queueing(Record):
    """Of a pipe."""

    shared: bool
    queue: int
    shared_queue: int
    credit_cycles: int
