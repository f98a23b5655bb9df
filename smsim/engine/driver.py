"""Running kernels one after the other on one chip, each on the device that it needs."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from smsim import cores
from smsim.device.device import Device
from smsim.device.program import Program
from smsim.device.source import assemblies_of, launch_of
from smsim.device.stores import EVERYTHING, Followed, OrderNeeded, ValuesNeeded
from smsim.engine import ledger, reuse, setup
from smsim.engine.contents import Contents
from smsim.engine.crew import most_threads
from smsim.engine.kernel_run import Bench, KernelRun
from smsim.isa import FORMAT_BITS
from smsim.machine import Machine
from smsim.policies.compiler import compile_hook
from smsim.policies.policy import Policies
from smsim.results.result import MemoryUse
from smsim.results.tally import (
    INTERVAL,
    KernelCounts,
    Plan,
    Progress,
    RunCounts,
    WindowBuilder,
    window_slots,
)


class _Saved(NamedTuple):
    chip: Any
    l2: Any
    """Each is `None` if it has not been used."""
    window: WindowBuilder | None
    position: tuple[int, int, int, int]


class Engine:
    """Each run starts with what the one before has left in L2, unless it `flushes`."""

    def __init__(
        self,
        machine: Machine,
        policies: Policies,
        persisting: tuple[int, int] | None = None,
        progress: Progress | None = None,
        flushes: bool = False,
    ) -> None:
        self._machine, self._policies, self._progress = machine, policies, progress
        self._persisting, self._flushes = persisting, flushes
        self._hooks = {
            hook: compile_hook(each, hook) for each in policies.chosen() for hook in each.functions
        }
        self._chip, self._l2 = setup.new_chip(machine, persisting), setup.new_l2(machine)
        self._code_numbers: dict[object, int] = {}
        self._storage, self._issued = reuse.Storage(), 0
        self.pauses: Callable[[KernelRun], Iterator[None]] = KernelRun.slices
        """Runs each kernel. An estimate puts its own here, which may end before the kernel does."""

    def run(
        self, plans: Sequence[Plan], window: tuple[int, int] | None, device: Device | None = None
    ) -> RunCounts:
        """Given a `device`, launches run on that and compute every value. Otherwise they start
        with new memory, and compute what timing needs.
        """
        self._device = device
        self._restart(plans, window)
        with cores.claimed():
            counts = [each for group in _groups(plans) for each in self._run_group(group)]
        chip, book = self._chip, self._chip["ledger"]
        width = 1 << int(book["bin_shift"])
        bins = book["bins"][: max(1, -(-self._end // width))]
        columns = {name: number for number, name in enumerate(self._machine.pipes)}
        others = {"issue": ledger.ISSUE_SERIES, "l2": ledger.L2_SERIES, "dram": ledger.DRAM_SERIES}
        return RunCounts(
            kernels=counts,
            busy={name: int(book["busy"][number]) for name, number in columns.items()},
            bin_cycles=width,
            bins={name: bins[:, number].copy() for name, number in (columns | others).items()},
            memory=self.traffic,
            window=self._window.finish(self._end) if self._window else None,
            tensor_work=dict(zip(FORMAT_BITS, chip["formats"]["work"].tolist(), strict=False)),
            output="".join(self._printed),
        )

    @property
    def traffic(self) -> MemoryUse:
        """Of this run so far."""
        return MemoryUse(*self._chip["memory"]["traffic"].tolist())

    @property
    def l2(self) -> Contents:
        return Contents(self._chip, self._l2)

    def code_lines(self, program: Program) -> range:
        """Where L2 keeps it. Nowhere, if it has not run."""
        number = self._code_numbers.get(program)
        return range(0) if number is None else setup.code_lines(number)

    @cached_property
    def _unused_chip(self) -> Any:
        return setup.lasting_bytes(setup.new_chip(self._machine, self._persisting))

    def _restart(self, plans: Sequence[Plan], window: tuple[int, int] | None) -> None:
        """Times in L2 from earlier runs all lie in the past."""
        if self._code_numbers:  # a kernel has started, whether or not it came to its end
            self._renew_chip()
            reuse.forget_arrivals(self._l2)
        self._plans, self._printed = plans, list[str]()
        self._followed: dict[Program | None, Followed] = {}
        self._end = self._first_instruction = self._kernels_done = 0
        self._window = None
        if window:
            self._window = WindowBuilder(
                *window, window_slots(self._machine, self._policies, plans)
            )
        self._span = window or (0, 0)
        self._set_up_chip()

    def _renew_chip(self) -> None:
        setup.renew_chip(self._chip, self._unused_chip, len(self._machine.chip.gpcs))

    def _set_up_chip(self) -> None:
        setup.plug_in(self._chip, self._machine, self._hooks)
        self._chip["ledger"]["window_start"], self._chip["ledger"]["window_stop"] = self._span

    def _run_group(self, plans: Sequence[Plan]) -> list[KernelCounts]:
        """Kernels that share a memory start again together if they lack a value, or need order."""
        launches = [launch for plan in plans if (launch := launch_of(plan.kernel))]
        first = launches[0].program if launches else None
        followed = EVERYTHING if self._device else self._followed.get(first, frozenset())
        may_restart = launches or any(most_threads(plan.gpcs) > 1 for plan in plans)
        saved = self._save() if may_restart and not self._device else None
        self._keeps_order = saved is None
        while True:
            printed: list[str] = []
            device = (self._device or Device(printed.append)) if launches else None
            assemblies = assemblies_of(launches, followed) if launches else [None] * len(plans)
            pairs = zip(plans, assemblies, strict=True)
            try:
                counts = [self._run_kernel(plan, device, assembly) for plan, assembly in pairs]
            except ValuesNeeded as needed:
                assert not needed.stores <= followed, "a followed store leaves no mark"
                followed = self._followed[first] = followed | needed.stores
            except OrderNeeded:
                self._keeps_order = True
            else:
                self._printed += printed
                return counts
            assert saved, "on a given device nothing starts again"
            self._restore(saved)

    def _run_kernel(self, plan: Plan, device: Any, assembly: Any) -> KernelCounts:
        if self._flushes:
            self._flush()
        launch = launch_of(plan.kernel)
        code = launch.program if launch else plan.kernel
        number = self._code_numbers.setdefault(code, len(self._code_numbers))
        records = self._chip, self._l2, self._storage
        bench = Bench(self._machine, self._policies, *records, self._keeps_order)
        with KernelRun(bench, plan, number, self._end, device, assembly) as run:
            for _ in self.pauses(run):
                self._collect(run)
            counts = run.counts()
        self._end, self._issued = run.end, self._issued + run.instructions
        self._first_instruction += len(plan.kernel.instructions)
        self._kernels_done += 1
        return counts

    def _flush(self) -> None:
        """The caches of SMs start empty with every kernel anyway."""
        self._l2, self._code_numbers = setup.new_l2(self._machine), {}
        self._chip["memory"]["gpcs"]["pages"] = 0

    def _collect(self, run: KernelRun) -> None:
        book = self._chip["ledger"]
        if self._window:
            intervals = book["intervals"][: book["interval_count"]]
            self._window.add(intervals.astype(INTERVAL), self._first_instruction)
            book["interval_count"] = 0
        if self._progress:
            share = (self._kernels_done + run.share_ended) / len(self._plans)
            self._progress(self._issued + run.instructions, share or None)

    def _save(self) -> _Saved:
        l2 = self._l2.view("u1").copy() if self._chip["memory"]["accesses"] else None
        position = self._end, self._first_instruction, self._kernels_done, self._issued
        chip = setup.lasting_bytes(self._chip).copy() if self._kernels_done else None
        return _Saved(chip, l2, copy.deepcopy(self._window), position)

    def _restore(self, saved: _Saved) -> None:
        if saved.chip is None:
            self._renew_chip()
            self._set_up_chip()
        else:
            setup.lasting_bytes(self._chip)[:] = saved.chip
        if saved.l2 is None:
            self._l2 = setup.new_l2(self._machine)
        else:
            self._l2.view("u1")[:] = saved.l2
        self._window = copy.deepcopy(saved.window)
        self._end, self._first_instruction, self._kernels_done, self._issued = saved.position


def _groups(plans: Sequence[Plan]) -> Iterator[Sequence[Plan]]:
    """Runs of kernels that share one memory."""
    launches = [launch_of(plan.kernel) for plan in plans]
    starts = [n for n, launch in enumerate(launches) if not n or (launch and launch.is_standalone)]
    return (plans[start:end] for start, end in zip(starts, [*starts[1:], len(plans)], strict=True))
