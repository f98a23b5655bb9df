"""Reading back what a typed trace makes."""

from smsim.inputs.typed import parse
from smsim.workload import Kernel, Step, tape


def kernel_of(text: str, **parameters: int | str) -> Kernel:
    return parse(text, parameters, "t.smtrace").kernels[0]


def steps(text: str, warp: int = 0, block: int = 0) -> list[Step]:
    return list(kernel_of(text).stream(block, warp))


def texts(kernel: Kernel, warp: int = 0, block: int = 0) -> list[str]:
    return [kernel.instructions[step.instruction].text for step in kernel.stream(block, warp)]


def lines_touched(kernel: Kernel, warp: int = 0, block: int = 0) -> list[list[tuple[int, int]]]:
    """The region and number of the lines of each global access, by the rule of `tape.Walk`.

    Each entry is taken to have a payload of its own, so that its executions can be counted.
    """
    executions: dict[Step, int] = {}
    touched = []
    for step in kernel.stream(block, warp):
        if step.value & tape.WALKS and len(step.payload) > tape.WALK_WORDS:
            walk = tape.Walk(*step.payload[: tape.WALK_WORDS])
            executions[step] = count = executions.get(step, -1) + 1
            position = count // walk.reuse % walk.wrap if walk.wrap else count // walk.reuse
            shift = position * walk.step + warp * walk.warp_stride + block * walk.block_stride
            lines = step.payload[tape.WALK_WORDS :]
            touched.append([(walk.region, (line >> 4) + shift) for line in lines])
    return touched
