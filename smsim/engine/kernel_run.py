"""One kernel on the compiled engine: feeding it blocks, and collecting what it counts."""

from collections import Counter, deque
from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np

from smsim.device.assembly import Assembly
from smsim.device.device import Device
from smsim.device.execution import Execution, Seating
from smsim.device.source import launch_of
from smsim.engine import deadlock, ledger, setup, state
from smsim.engine.asynchronous.records import MBARRIERS
from smsim.engine.chip.records import FEED
from smsim.engine.crew import Crew, most_threads
from smsim.engine.first_run import engine_compiled_meanwhile
from smsim.engine.program import compile_kernel, ops_of
from smsim.engine.reuse import Storage
from smsim.errors import InputError
from smsim.isa.stalls import Stall
from smsim.jit.native import read_only
from smsim.machine import Machine
from smsim.policies.kinds import HOOKS
from smsim.policies.policy import Policies
from smsim.policies.view import PICK
from smsim.results.result import BLOCK, Counts, SmUse, Usage
from smsim.results.tally import KernelCounts, Plan, SmBins

_BUDGET = 1 << 20
"""Instructions between two chances for Python to report progress, or to stop."""
_MOST_PLACEMENTS = 1 << 21


@cache
def _idle_sm(gpc: int) -> SmUse:
    return SmUse(gpc, 0, 0, 0)


def _usage(ops: Any) -> Counts:
    own = ops.dtype.names
    return np.stack([(ops if use.name in own else ops["counted"])[use.name] for use in Usage], 1)


class Bench(NamedTuple):
    """What lasts from kernel to kernel."""

    machine: Machine
    policies: Policies
    chip: Any
    l2: Any
    storage: Storage
    keeps_order: bool
    """Whether one thread must do all."""


class KernelRun:
    """It starts in cycle `start`. `number` tells its code from that of others.

    Machine code has a `device` and an `assembly`, and anything else a tape.
    """

    def __init__(
        self,
        bench: Bench,
        plan: Plan,
        number: int,
        start: int,
        device: Device | None,
        assembly: Assembly | None,
    ) -> None:
        self._bench, self._plan, self._start, self.budget = bench, plan, start, _BUDGET
        machine, chip = bench.machine, bench.chip
        kernel, launch = plan.kernel, launch_of(plan.kernel)
        self._keeps_barriers = assembly is not None and assembly.needs_barriers
        self._program = compile_kernel(kernel, machine, self._keeps_barriers)
        setup.set_grid(chip, machine, plan, self._program, number)
        self._reach = reach = setup.reach_of(chip, machine, plan, bench.policies)
        self._sms = sms = bench.storage.sms(min(len(plan.gpcs), len(plan.blocks)), reach)
        setup.start_sms(sms, chip, machine, plan, bench.policies, start)
        setup.seat_warps(sms, machine, kernel, reach.seats, self._program.cells)
        sms["core"]["watched"][0] = reach.is_watched
        sms["core"]["observed"] = sms["core"]["watched"] | chip["plugins"]["shows_stalls"]
        self._sets = bench.storage.sets(setup.share_out_sets(sms, chip, machine, plan))
        self._cells = np.zeros(len(sms) * reach.seats * self._program.cells, np.int64)
        self._placements: deque[Any] = deque()
        threads = 1 if self._needs_one_thread(assembly) else most_threads(sms["gpc"])
        self._execution = None
        if launch and device and assembly:
            seating = Seating(len(sms), reach.places, threads)
            with engine_compiled_meanwhile():
                self._execution = Execution(device, launch, assembly, machine, seating)
            chip["grid"]["executor"] = self._execution.code
        new_ops = partial(ops_of, self._program, kernel, machine)
        self._crew = Crew(bench.storage.crew, chip, threads, new_ops, self._execution)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if self._execution:
            self._execution.close()

    @property
    def end(self) -> int:
        """Or how far it has got, while blocks are left."""
        grid, ended = self._bench.chip["grid"], int(self._sms["residents"]["active_until"].max())
        return ended if grid["ended"] == grid["blocks"] else self._start + self.now

    @property
    def instructions(self) -> int:
        return int(self._sms["core"]["instructions"].sum())

    @property
    def now(self) -> int:
        """Cycles since its start, at a pause."""
        return max(int(self._bench.chip["time"]["stretch"]) - self._start, 0)

    @property
    def share_ended(self) -> float:
        """Of its blocks."""
        return int(self._bench.chip["grid"]["ended"]) / len(self._plan.blocks)

    @property
    def executions(self) -> Counts:
        """So far, of each instruction."""
        return self._crew.ops["stalls"][:, Stall.selected] + self._crew.ops["paired"]

    @property
    def execution(self) -> Execution | None:
        return self._execution

    def slices(self) -> Iterator[None]:
        """Run to the end, and pause after about every `budget` instructions."""
        bench, status, links = self._bench, state.HUNGRY, self._program.links
        watch = deadlock.Watch(self._plan.kernel, bench.chip, self._sms, self._execution)
        while status != state.FINISHED:
            if status == state.HUNGRY:
                tape = read_only(self._feed())
            run = state.Run(bench.chip, self._sms, links, tape, self._cells, self._sets, bench.l2)
            status = self._crew.advance(run, self.budget)
            self._check(status, watch)
            self._take_placements()
            yield

    def counts(self) -> KernelCounts:
        self._crew.check_order()
        plan, sms, ops = self._plan, self._sms, self._crew.ops
        by_seat = self._crew.stalls_by_seat[: self._reach.seats]
        residents = sms["residents"]
        active = residents["active_until"] - self._start - residents["idle_cycles"]
        columns = (sms["gpc"], residents["blocks_run"], active, sms["core"]["instructions"])
        used = [SmUse(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
        placements = np.concatenate([np.zeros(0, BLOCK), *self._placements])
        parts = sms["core"]["partitions"][:, : self._bench.machine.sm.partitions]
        finished = np.stack([parts["finished_warps"], parts["finished_instructions"]], axis=2)
        counters = Counter[str]()
        for policy in self._bench.policies.chosen():
            counters.update(policy.counted(setup.views_of(sms, policy.keyword)))
        return KernelCounts(
            plan=plan,
            stalls=ops["stalls"].copy(),
            usage=_usage(ops),
            warp_stalls=by_seat.reshape(self._reach.places, plan.kernel.warps, -1).sum(axis=0),
            sms=used + list(map(_idle_sm, plan.gpcs[len(used) :])),
            placements=placements[placements["block"].argsort()],
            partitions=finished.sum(axis=0),
            paired=ops["paired"].copy(),
            counters=counters,
            slowed_cycles=float(self._bench.chip["time"]["slowed"]),
            idle_cycles=self.end - self._start - int(active.max()),
            drain_cycles=self._drain_cycles(),
            notes=tuple(self._notes()),
            sm_bins=list(self._sm_bins()) if self._reach.is_watched else [],
        )

    def _drain_cycles(self) -> float:
        """A write waits for its SM's port, for its slice, and for the link to its home."""
        ports, memory = self._sms["memory"]["write_free"], self._bench.chip["memory"]
        taken = float(max(ports.max(), memory["input_free"].max(), memory["last_far_write"]))
        return max(taken + self._bench.machine.l2.latency - self.end, 0)

    def _needs_one_thread(self, assembly: Assembly | None) -> bool:
        """Promises do not serve those who look at times, nor SMs that share more than L2."""
        bench = self._bench
        looks_at_times = bench.chip["plugins"]["reads_times"] or bench.policies.cache is not None
        looks_at_times |= bool(bench.machine.l1.mshrs or self._plan.kernel.remedies)
        return bench.keeps_order or looks_at_times or bool(assembly and assembly.shares_values)

    def _take_placements(self) -> None:
        """Of a grid that is too large to keep, the earliest blocks go: the tail says most."""
        books = self._crew.ledgers
        ended = [book["placements"][: book["placement_count"]].astype(BLOCK) for book in books]
        books["placement_count"] = 0
        if any(map(len, ended)):
            self._placements.append(np.concatenate(ended))
        while sum(map(len, self._placements)) > _MOST_PLACEMENTS:
            self._placements.popleft()

    def _sm_bins(self) -> Iterator[SmBins]:
        columns = [*range(len(self._bench.machine.pipes)), ledger.ISSUE_SERIES]
        for own in self._sms["ledger"]:
            yield SmBins(1 << int(own["bin_shift"]), own["bins"][:, columns])

    def _notes(self) -> Iterator[str]:
        if self._execution:
            yield from self._execution.notes()
        if self._keeps_barriers and self._bench.machine.ideal.barriers:
            yield (
                f"The path of {self._plan.kernel.name} depends on what its warps pass each other, "
                "so even ideal barriers wait for the last of them."
            )

    def _feed(self) -> Any:
        """Tell the dispatcher of its next blocks. Returns the tape, which may have grown."""
        grid, plan = self._bench.chip["grid"], self._plan
        fed, cluster = int(grid["placed"]), plan.kernel.cluster
        numbers = np.array(plan.blocks[fed : fed + FEED // cluster * cluster], np.int64)
        if self._execution:
            words, offsets = self._execution.tape, numbers
        else:
            words, offsets = plan.kernel.store.fetch(numbers)
        places = (fed + np.arange(len(offsets))) % FEED
        grid["feed_numbers"][places] = numbers[: len(offsets)]
        grid["feed_offsets"][places] = offsets
        grid["fed"] = fed + len(offsets)
        return words

    def _check(self, status: int, watch: deadlock.Watch) -> None:
        if status == state.PAUSED:
            watch.check()
        elif status == state.DEADLOCKED:
            raise watch.deadlock()
        elif status == state.FAULTED and self._execution:
            raise self._execution.error()
        elif status == state.TOO_MANY_MBARRIERS:
            raise InputError(f"{self._plan.kernel.name}: over {MBARRIERS:,} mbarriers in one SM")
        elif status in (state.NO_PICK, state.BAD_PICK):
            raise self._plugin_fault(self._bench.chip["halt"])

    def _plugin_fault(self, halt: Any) -> InputError:
        """Repeats the call as plain Python, which can say what went wrong."""
        hook, sm = int(halt["hook"]), int(halt["sm"])
        policy = self._bench.policies.with_hook(hook)
        assert policy
        if halt["status"] == state.NO_PICK:
            return policy.never_picks()
        own = setup.views_of(self._sms, policy.keyword).view(policy.dtype)[sm]
        own = own[halt["partition"]] if hook == PICK else own
        seen = policy.kind.view_of(own, self._sms[sm]["core"]["seen"])
        policy.ask(hook, seen, int(halt["given"]))
        return policy.fault(
            f"raised or answered wrongly in {HOOKS[hook].name}, in cycle {seen.cycle}"
        )
