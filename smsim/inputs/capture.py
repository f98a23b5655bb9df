"""A capture as a Workload. A launch's code is read when its turn comes, and its memory when the
kernel needs values from it."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smsim.capture import records
from smsim.capture.reader import Capture, LeftOutError
from smsim.capture.records import LEFT_OUT, Contents, Event, KernelLaunch, Transfer, Turn, size_of
from smsim.capture.selection import Selection
from smsim.device.launch import Buffer, Launch, Region
from smsim.device.program import Program
from smsim.digest import digest_of
from smsim.errors import InputError, suggest
from smsim.inputs.binary.elf import Cubin, parse_cubin
from smsim.inputs.binary.program import read_program
from smsim.inputs.launches import MAX_CLUSTER, MAX_THREADS
from smsim.inputs.names import readable
from smsim.workload import Deferred, Kernel, Workload
from smsim.workload.workload import Command

MAX_CUBIN_BYTES = 1 << 30
MAX_PARAMETER_BYTES = 32 << 10


def read(path: Path, kernel: str | int | None = None) -> Workload:
    capture = Capture(path)
    capture.verify()
    programs = _Programs(capture)
    launches = [CapturedLaunch(programs, each) for each in _chosen(capture, kernel)]
    name = path.name if len(launches) > 1 else launches[0].title
    events = capture.events
    if len(launches) < len(capture.launches):
        events = tuple(each.record.model_copy(update={"turn": None}) for each in launches)
    return Workload(
        name,
        tuple(launches),
        notes=tuple(_notes(capture, events)),
        commands=tuple(_commands(events)),
    )


class Stored(Buffer):
    """A region's first contents, which stay in the file until they are asked for."""

    def __init__(self, capture: Capture, region: records.Region) -> None:
        vars(self).update(capture=capture, region=region, was_read=False)

    capture: Capture
    region: records.Region
    was_read: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8)

    @property
    def nbytes(self) -> int:
        return self.region.size

    @property
    def is_known(self) -> bool:
        return all(position != LEFT_OUT for position, _ in self.region.before)

    def copy_to(self, zeroed: NDArray[np.uint8]) -> None:
        vars(self)["was_read"] = True
        try:
            self.capture.copy(self.region.before, zeroed)
        except LeftOutError:
            raise InputError(
                f"it needs values from {name_of(self.region)}, which the capture leaves out"
            ) from None


def name_of(region: records.Region) -> str:
    return (
        f"the variable {region.variable}"
        if region.variable
        else f"the memory at {region.address:#x}"
    )


class _Programs:
    """Each is read once, however often it is launched."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self._lock = threading.Lock()
        self._known: dict[tuple[Contents, str], Program | InputError] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Programs, (self.capture,)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.capture.checksums())

    def cubin(self, launch: KernelLaunch) -> Cubin:
        if size_of(launch.cubin) > MAX_CUBIN_BYTES:
            raise InputError(f"its cubin is over {MAX_CUBIN_BYTES >> 30} GB")
        cubin = parse_cubin(self.capture.read(launch.cubin).tobytes())
        if launch.name not in cubin.kernels:
            raise InputError("its cubin does not hold it")
        return cubin

    def program(self, launch: KernelLaunch) -> Program:
        key = launch.cubin, launch.name
        with self._lock:
            if key not in self._known:
                try:
                    self._known[key] = read_program(self.cubin(launch), launch.name)
                except InputError as error:
                    self._known[key] = error
        if isinstance(known := self._known[key], InputError):
            raise known
        return known


@dataclass(frozen=True, eq=False)
class CapturedLaunch(Deferred):
    programs: _Programs
    record: KernelLaunch

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def number(self) -> int:
        return self.record.number

    @cached_property
    def title(self) -> str:
        return readable(self.record.title or self.record.name)

    @cached_property
    def target(self) -> str | None:
        try:
            return self.programs.cubin(self.record).target
        except InputError:  # which its turn will report
            return None

    def digest(self) -> str:
        return digest_of(self.programs.digest, self.record.model_dump_json())

    def kernel(self) -> Kernel:
        from smsim.device.source import kernel_of

        return kernel_of(self.launch())

    def launch(self) -> Launch:
        record, capture = self.record, self.programs.capture
        if problem := record.error or _problem(record):
            raise InputError(problem)
        program = self.programs.program(record)
        named = {region.variable: region for region in record.regions if region.variable}
        return Launch(
            program,
            record.grid,
            record.block,
            record.parameters,
            record.cluster,
            record.dynamic_shared_bytes,
            record.cooperative,
            start="dependent" if record.programmatic else "graph" if record.in_graph else "stream",
            regions=tuple(
                Region(name_of(r), r.address, Stored(capture, r)) for r in record.regions
            ),
            addresses={n: r.address for n, r in named.items() if n in program.module.variables},
            variables={
                name: capture.read(region.before).tobytes()
                for name, region in named.items()
                if name in program.module.constants
            },
            is_standalone=True,
        )


def _problem(launch: KernelLaunch) -> str | None:
    """No card would have run it, so the file did not come from one."""
    cluster = launch.cluster or (1, 1, 1)
    problems = {
        f"its blocks have over {MAX_THREADS:,} threads": prod(launch.block) > MAX_THREADS,
        f"its clusters have over {MAX_CLUSTER} blocks": prod(cluster) > MAX_CLUSTER,
        "its grid does not divide into its clusters": np.mod(launch.grid, cluster).any(),
        "its parameters are over 32 KB": len(launch.parameters) > MAX_PARAMETER_BYTES,
    }
    return next((problem for problem, applies in problems.items() if applies), None)


def _chosen(capture: Capture, kernel: str | int | None) -> list[KernelLaunch]:
    every = sorted(capture.launches, key=lambda each: each.number)
    if not every:
        raise InputError(f"{capture.path}: the capture holds no launch")
    if kernel is None:
        return every
    selection, titles = (
        Selection(str(kernel)),
        {readable(each.title or each.name) for each in every},
    )
    chosen = [
        each
        for each in every
        if selection.takes(each.number, each.name, each.title, readable(each.title))
    ]
    if not chosen:
        hint = suggest(str(kernel), {title.partition("<")[0] for title in titles})
        numbers = f"; they are numbered {every[0].number} to {every[-1].number}"
        raise InputError(f"{capture.path}: --kernel {kernel} fits no launch{hint or numbers}")
    return chosen


def _commands(events: Sequence[Event]) -> Iterator[Command]:
    """Processes take turns on a card, so each waits for all that the one before was given."""
    first, replay = 0, None
    for place, event in enumerate(events):
        turn = event.turn or Turn(after=(place - 1,) if place else ())
        if event.turn or isinstance(event, KernelLaunch):  # or else it is where the last one was
            replay = turn.replay if event.in_graph else None
        stream = event.stream if event.turn else 0
        command = Command(event.kind, turn.after, turn.awaited, turn.priority, stream, replay)
        if event.process != events[first].process:
            command, first = command._replace(awaited=tuple(range(first, place))), place
        if isinstance(event, KernelLaunch):
            yield command._replace(number=event.number, is_dependent=event.programmatic)
        else:
            yield command._replace(size=event.size)


def _notes(capture: Capture, events: Sequence[Event]) -> Iterator[str]:
    yield from (f"The capture lacks {missed}." for missed in capture.header.missed)
    streams = {(each.process, each.stream) for each in events if not each.turn}
    if len(streams) > 1:
        yield f"The work of {len(streams):,} streams ran one after the other: its order is unknown."
    if transfers := [each for each in events if isinstance(each, Transfer)]:
        kinds = Counter(each.kind.replace("_", " ") for each in transfers)
        listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        listed += f"; {sum(each.size for each in transfers):,} bytes"
        yield f"Copies and fills count only as elapsed time, and leave nothing in L2: {listed}."
