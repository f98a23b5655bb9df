"""A scout: one SM's share of a launch, run to its end with no other SM at work.

It costs about a hundredth of the launch, and shows all its phases, its start and its end. With
clusters, a scout is a whole gang.
"""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smsim.device.assembly import Assembly
from smsim.device.codes import Code, Where
from smsim.device.device import Device
from smsim.device.execution import Execution
from smsim.device.source import Launched
from smsim.device.stores import ValuesNeeded
from smsim.engine.driver import Engine
from smsim.engine.kernel_run import KernelRun
from smsim.errors import SmsimError
from smsim.isa import Action, Space
from smsim.machine import Machine
from smsim.policies.policy import Policies
from smsim.results.result import Counts, Usage
from smsim.results.tally import KernelCounts, Plan, RunCounts
from smsim.run.dealing import blocks_of
from smsim.run.sampling import INTERACTING

ALONE = "some of its blocks cannot run without the others"
UNEVEN = "its blocks differ too much for a few to stand for the rest"
CROWDING = "its atomics may queue for a few lines"
QUEUEING = 0.03
"""The share of a launch's time that an estimate may miss, should its atomics all go to one line."""
_MARKS_APART = 1 / 16
"""Of the instructions so far."""
_ATOMIC = {Action.ATOMIC, Action.REDUCE}
_PAUSES_PER_ITEM = 8
_LEAST_BUDGET, _LEAST_STEERING_BUDGET = 1024, 16


class Untrusted(Exception):
    """Says why no estimate of a launch can be trusted."""


class Scout(NamedTuple):
    run: RunCounts
    times: list[int]
    executions: list[Counts]
    """Of each instruction, up to each of `times`."""

    @property
    def counts(self) -> KernelCounts:
        return self.run.kernels[0]


class Scouting:
    """Sends the scouts of one launch."""

    def __init__(self, plan: Plan, machine: Machine, policies: Policies) -> None:
        gangs = min(len(plan.gpcs), plan.kernel.blocks) // plan.kernel.cluster
        self._plan, self._counter = plan, _WorkCounter(gangs)
        self._new_engine = partial(Engine, _for_one_of(gangs, machine), policies)

    def send(self, gang: int, clusters: Counts) -> Scout:
        engine, size = self._new_engine(), self._plan.kernel.cluster
        times, executions = list[int](), list[Counts]()

        def pauses(run: KernelRun) -> Iterator[None]:
            times[:], executions[:], marked = [0], [run.executions], 0
            for _ in self._counter.steering(run, gang):
                if run.instructions > marked * (1 + _MARKS_APART):
                    times.append(run.now)
                    executions.append(run.executions)
                    marked = run.instructions
                yield

        engine.pauses = pauses
        blocks = blocks_of(self._plan, clusters)
        try:
            run = engine.run(
                [self._plan._replace(gpcs=self._plan.gpcs[:size], blocks=blocks)], None
            )
        except SmsimError:
            raise Untrusted(ALONE) from None
        if run.output:
            raise Untrusted("it prints")
        self._counter.check(len(clusters))
        end = max(run.kernels[0].cycles, times[-1] + 1)
        return Scout(run, [*times, end], [*executions, run.kernels[0].executions])

    def pieces(self, most: int) -> int | None:
        """That a counter hands out in all, if the warp that takes them can do so without the rest
        of its block, in `most` words of the executor's."""
        source, counter = self._plan.kernel.source, self._counter
        if not (isinstance(source, Launched) and counter.taker):
            return None
        assembly, seat = counter.taker
        try:
            with closing(source.alone(assembly)) as execution:
                execution.words_alone(*divmod(seat, source.launch.warps), most)
                return counter.turns_on(execution.device) - 1  # the last finds none
        except (ValuesNeeded, SmsimError):
            return None


def _for_one_of(gangs: int, machine: Machine) -> Machine:
    """With its share of L2's room, or it would find more and more of its data there; and of the
    rate at which L2 takes writes, since gangs tend to write their results at the same time."""
    l2 = machine.l2
    changes = {
        "size_kb": max(l2.size_kb // gangs, 1),
        "slices": l2.partitions,
        "write_beats": l2.write_beats * gangs,
        "partial_write_beats": l2.partial_write_beats * gangs,
    }
    return machine.model_copy(update={"l2": l2.model_copy(update=changes)})


class _WorkCounter:
    """A word from which blocks take the number of their next piece of work, by an atomic addition.

    A scout would take every piece. So between its turns the word is moved on, as the other gangs
    would move it. The first scout finds the word, and must be that of gang 0.
    """

    def __init__(self, gangs: int) -> None:
        self._gangs, self._address = gangs, 0
        self._first = self._step = self._taken = 0
        self._hands_out_work = False
        self.taker: tuple[Assembly, int] | None = None
        """The code, and the seat of the warp that first took a turn."""

    def steering(self, run: KernelRun, gang: int) -> Iterator[None]:
        """The pauses of a scout. No two of its turns should fall between one and the next."""
        execution = run.execution
        assert execution, "only machine code is scouted"
        loads, atomics = global_polls(run)
        self._taken, run.budget = 0, _LEAST_STEERING_BUDGET
        left = self._move_on(execution, gang) if self._address else 0
        for _ in run.slices():
            executed = run.executions
            if executed[loads].any():
                raise Untrusted(INTERACTING)
            if executed[atomics].any() and self._find(execution):
                self._take(self._word(execution.device) - (left if self._step else self._first))
                left = self._move_on(execution, gang)
            run.budget = max(int(run.instructions * _MARKS_APART), _LEAST_BUDGET)
            if atomics:
                pauses = _PAUSES_PER_ITEM * (1 + self._taken // max(self._step, 1))
                run.budget = min(
                    max(run.instructions // pauses, _LEAST_STEERING_BUDGET), run.budget
                )
            yield

    def check(self, clusters: int) -> None:
        """Blocks that add to a word once each are counting who is the last."""
        if self._address and self._taken <= clusters * self._step and not self._hands_out_work:
            raise Untrusted(INTERACTING)
        self._hands_out_work = bool(self._address)

    def turns_on(self, device: Device) -> int:
        return (self._word(device) - self._first) // max(self._step, 1)

    def _find(self, execution: Execution) -> bool:
        polled = execution.world.warps["polled_address"]
        addresses = set(
            filter(execution.device.memory.extent_at, {*polled.tolist(), self._address})
        )
        if len(addresses) > 1:
            raise Untrusted(INTERACTING)
        if addresses and not self._address:
            (self._address,), unused = addresses, Device()
            unused.prepare(execution.launch)
            self._first = self._word(unused)
            self.taker = execution.assembly, int((polled == self._address).argmax())
        return bool(addresses)

    def _take(self, amount: int) -> None:
        if amount < 0:
            raise Untrusted("it takes work from a counter that does not only grow")
        self._taken, self._step = self._taken + amount, math.gcd(self._step, amount)

    def _move_on(self, execution: Execution, gang: int) -> int:
        value = self._first + self._taken * self._gangs + gang * self._step
        execution.device.memory.write(self._address, (value % (1 << 32)).to_bytes(4, "little"))
        return value

    def _word(self, device: Device) -> int:
        return int.from_bytes(device.memory.read(self._address, 4), "little")


def atomic_cycles(counts: KernelCounts, machine: Machine) -> NDArray[np.float64]:
    """For each instruction, how long one slice of L2 would take over its atomics.

    Every SM may update the same few lines. A few SMs then wait for less than the whole chip does.
    """
    is_atomic = [
        each.action in _ATOMIC and each.space is Space.GLOBAL
        for each in counts.plan.kernel.instructions
    ]
    return np.asarray(counts.usage[:, Usage.sectors] * is_atomic * machine.l2.atomic_cycles)


def global_polls(run: KernelRun) -> tuple[list[int], list[int]]:
    """The loads, and the atomics, whose answers a path needs and another block may change."""
    assert run.execution, "only machine code polls"
    assembly, instructions = run.execution.assembly, run.execution.launch.program.instructions
    operations = assembly.operations
    asks = (operations["code"] == Code.ANSWER) & (operations["mark"] != 0)
    asking = np.searchsorted(assembly.steps["end"], np.flatnonzero(asks), "right").tolist()
    is_polled = Where.GLOBAL in assembly.polled
    polls = [n for n in asking if is_polled and instructions[n].space is Space.GLOBAL]
    loads = [n for n in polls if instructions[n].action is Action.LOAD]
    return loads, [n for n in polls if n not in loads]
