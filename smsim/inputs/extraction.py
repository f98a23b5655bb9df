"""A kernel as a typed trace to edit: the path of its first warp, with the loops rolled up again."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median_low
from textwrap import fill

from smsim.errors import InputError, located
from smsim.inputs import typed
from smsim.inputs.builder import Trace, Value
from smsim.inputs.strides import strided_touch
from smsim.inputs.typed.payloads import annotations_of
from smsim.isa import Action, Instruction, Space
from smsim.workload import Kernel, Step, tape
from smsim.workload.addresses import LINE_BYTES
from smsim.workload.steps import Touch

_ABOUT = (
    "From {name}: the path of its first warp, which every warp here takes. A loop has the count "
    "of its first run, and its commonest path. Strides and footprints are fitted to that warp's "
    "accesses, and of lines that others touch too, only share= is kept. There are no control bits "
    "and no cold start, so the cycles differ from the kernel's own."
)
_ONE_SM = (
    "These are the blocks of one SM, which has all of L2 and DRAM to itself. For the whole grid, "
    "add --set blocks={blocks} --sms {sms}."
)
_COMMENT_WIDTH = 98
_NEED_OTHERS = (
    "MBARRIER_",
    "BULK_",
    "TMEM_",
    "CLUSTER_",
    "COPY_ARRIVE",
    "BARRIER_ARRIVE",
    "SET_REG",
)
"""Actions that mean something only together with warps that run other code."""

Steps = Sequence[Step]
Touches = dict[int, list[Touch]]
"""Of each instruction, in order."""


def extract(kernel: Kernel, sms: int) -> str:
    """The text of a trace with the blocks that one of `sms` SMs would get."""
    steps = _path(kernel, 0, 0)
    used = [
        kernel.instructions[index] for index in {step.instruction for step in steps if step.lanes}
    ]
    if alien := sorted({each.opcode for each in used if each.action.name.startswith(_NEED_OTHERS)}):
        raise InputError(
            f"{kernel.name} uses {', '.join(alien)}, which one warp's path cannot describe; "
            "start from `smsim examples tma_pipeline`"
        )
    has_whole_warps = kernel.threads % kernel.warp_size == 0
    size = "warps" if has_whole_warps else "threads"
    sizes = {name: getattr(kernel, name) for name in (size, "registers", "shared_bytes")}
    target = {"target": kernel.target} if kernel.target else {}
    blocks = -(-kernel.blocks // sms)
    remarks = [_ABOUT.format(name=kernel.name), *kernel.notes]
    if blocks < kernel.blocks:
        remarks.append(_ONE_SM.format(blocks=kernel.blocks, sms=sms))
    about = "\n".join(fill(remark, _COMMENT_WIDTH) for remark in remarks)
    trace = Trace(kernel.name, about=about, **target, **sizes, blocks=blocks)
    _Writer(kernel, steps, trace).write(steps, None)
    with located(f"{kernel.name} cannot be written as a typed trace"):
        typed.parse(trace.text())
    return trace.text()


def _path(kernel: Kernel, block: int, warp: int) -> list[Step]:
    try:
        return list(kernel.stream(block, warp))
    except InputError as error:
        raise InputError(f"{error}. Extract its listing instead, from cuobjdump -sass") from None


def _touches(steps: Steps) -> Touches:
    found = defaultdict(list)
    for step in steps:
        if isinstance(step.payload, Touch):
            found[step.instruction].append(step.payload)
    return found


def _loops(code: Sequence[Instruction], steps: Steps) -> set[range]:
    """The instructions of each loop. A call or a return may also go backwards."""
    lasts: dict[int, int] = {}
    for step, following in pairwise(steps):
        first, last = following.instruction, step.instruction
        if first <= last and not code[last].opcode.startswith(("RET", "CALL")):
            lasts[first] = max(lasts.get(first, 0), last)
    return {range(first, last + 1) for first, last in lasts.items()}


def _iterations(steps: Steps, start: int, loop: range) -> list[Steps]:
    """Of the run of `loop` that begins at `start`. A path may leave the loop and come back."""
    starts = [start]
    for at in range(start + 1, len(steps)):
        index, before = steps[at].instruction, steps[at - 1].instruction
        if index == loop.start:
            starts.append(at)
        elif index not in loop and (before == loop[-1] or at + 1 == len(steps)):
            return [steps[a:b] for a, b in pairwise([*starts, at])]
    return [steps[a:b] for a, b in pairwise([*starts, len(steps)])]


class _Writer:
    def __init__(self, kernel: Kernel, steps: Steps, trace: Trace) -> None:
        self._kernel, self._trace, self._last = kernel, trace, steps[-1]
        self._loops = {loop.start: loop for loop in _loops(kernel.instructions, steps)}
        self._own = _touches(steps)
        self._of_next_warp = _touches(_path(kernel, 0, 1)) if kernel.warps > 1 else {}
        self._of_next_block = _touches(_path(kernel, 1, 0)) if kernel.blocks > 1 else {}
        self._counts = 0

    def write(self, steps: Steps, inside: range | None) -> None:
        at = 0
        while at < len(steps):
            loop = self._loops.get(steps[at].instruction)
            runs = _iterations(steps, at, loop) if loop and loop != inside else []
            if len(runs) > 1:
                self._write_loop(runs, loop)
                at += sum(map(len, runs))
            else:
                self._write_step(steps[at])
                at += 1

    def _write_loop(self, runs: list[Steps], loop: range | None) -> None:
        """The last iteration may leave early, and then it is written out after the others."""
        paths = [tuple(step.instruction for step in run) for run in runs]
        ((commonest, _),) = Counter(paths).most_common(1)
        leaves_early = paths[-1][-1] != commonest[-1]
        self._counts += 1
        name = "iterations" if self._counts == 1 else f"iterations{self._counts}"
        self._trace.parameter(name, len(runs) - leaves_early)
        with self._trace.repeat(name):
            self.write(runs[paths.index(commonest)], loop)
        if leaves_early:
            self.write(runs[-1], loop)

    def _write_step(self, step: Step) -> None:
        instruction, lanes = self._kernel.instructions[step.instruction], step.lanes
        text, notes = instruction.text, dict[str, Value]()
        if instruction.action is Action.EXIT and step is not self._last:
            lanes = 0  # other lanes go on
        if not lanes and not instruction.guard:
            if self._kernel.warp_size > 32:  # it has no guards, and nothing to annotate
                self._trace.add(text)
                return
            text = f"@!PT {text}"
        is_guarded_exit = instruction.action is Action.EXIT and instruction.guard
        if lanes != self._kernel.warp_size or is_guarded_exit:
            notes["lanes"] = lanes
        if step.header & tape.TAKEN and instruction.action is Action.BRANCH:
            notes["branch"] = "divergent" if step.header & tape.DIVERGED else "taken"
        if lanes and instruction.action is Action.BARRIER and instruction.operands:
            barrier = step.payload
            threads = f", {barrier.threads}" if barrier.threads else ""
            text = f"BAR.SYNC {barrier.number}{threads}"
        if isinstance(step.payload, Touch):
            fitted = self._access(step, instruction).items()
            notes |= {key: value for key, value in fitted if key in annotations_of(instruction)}
        self._trace.add(text, **notes)

    def _access(self, step: Step, instruction: Instruction) -> dict[str, Value]:
        touches, space = self._own[step.instruction], Space(step.payload.access.space)
        notes: dict[str, Value] = {}
        if instruction.action is Action.CONSTANT_LOAD:
            return {"stride": 4} if step.payload.access.passes > 1 else {}
        if space is not Space.GLOBAL:
            notes["space"] = space.name.lower()
        if space is Space.SHARED or instruction.action is Action.COPY:
            notes |= _banks(instruction, step.lanes, median_low(t.access.passes for t in touches))
        if space is Space.GLOBAL and not step.payload.walk.region:
            notes.pop("stride", None)
            notes |= _global_notes(instruction, step, touches)
            if _meet(touches, self._of_next_warp.get(step.instruction)):
                is_common = _meet(touches, self._of_next_block.get(step.instruction))
                notes["share"] = "grid" if is_common else "block"
        return notes


def _banks(instruction: Instruction, lanes: int, passes: int) -> dict[str, Value]:
    width = instruction.address_bytes
    fewest = strided_touch(instruction, Space.SHARED, lanes, width).access.passes
    if passes < fewest:
        return {"stride": 0}
    return {"conflicts": min(-(-passes // fewest), 32)} if passes > fewest else {}


def _global_notes(instruction: Instruction, step: Step, touches: list[Touch]) -> dict[str, Value]:
    """The stride that comes nearest in sectors and lines, and how often lines come again."""
    width, wanted = instruction.address_bytes, _size(step.payload)

    def distance(stride: int) -> tuple[int, ...]:
        size = _size(strided_touch(instruction, Space.GLOBAL, step.lanes, stride))
        return tuple(abs(a - b) for a, b in zip(size, wanted, strict=True))

    stride = min((width, 0, *range(2 * width, LINE_BYTES + 2 * width, width)), key=distance)
    notes: dict[str, Value] = {} if stride == width else {"stride": stride}
    places = [place for place, _ in groupby(touch.lines for touch in touches)]
    if (reuse := round(len(touches) / len(places))) > 1:
        notes["reuse"] = reuse
    if 2 * len(set(places)) <= len(places):
        extent = max(width, stride * instruction.address_lanes(step.lanes))
        notes["footprint"] = len(set(places)) * -(-extent // LINE_BYTES) * LINE_BYTES
    return notes


def _size(touch: Touch) -> tuple[int, int, int]:
    sectors = sum(mask.bit_count() for _, mask in touch.lines)
    return sectors, len(touch.lines), touch.access.passes


def _meet(own: list[Touch], others: list[Touch] | None) -> bool:
    return others is not None and own[0].lines == others[0].lines
