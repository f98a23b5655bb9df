"""A loop of a pasted disassembly, run many times on a few warps. No NVIDIA tool is needed."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from pathlib import Path

from smsim.errors import InputError, located
from smsim.files import read_text
from smsim.inputs.disassembly import Function
from smsim.inputs.listing.flow import Flow, Span
from smsim.inputs.listing.stream import Stream
from smsim.inputs.listing.styles import scan
from smsim.inputs.names import choose_kernel, demangle
from smsim.inputs.strides import WIDE_BANKS, takes_all_banks
from smsim.inputs.targets import choose_target, target_name
from smsim.inputs.typed.dialects import CDNA, SASS, Dialect, dialect_of
from smsim.isa import RZ, WARPGROUP, Action, Instruction
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.isa.cdna import vector_registers
from smsim.workload import Fixed, Kernel, Workload

MAX_INSTRUCTIONS = 1 << 18
MAX_ITERATIONS = 10**9
MAX_WARPS = 64
DEFAULT_ITERATIONS = 100

_THREADS_IN_BLOCK = 1024


def read(
    path: Path,
    kernel: str | None = None,
    target: str | None = None,
    loop: str | int | None = None,
    iterations: int | None = None,
    warps: int | None = None,
    chip: str | None = None,
) -> Workload:
    text = read_text(path)
    with located(path):
        function = _choose_function(scan(text), kernel, target, chip)
        dialect = dialect_of(function.target) if function.target else SASS
        flow = Flow(_instructions(function, dialect, path), function.labels)
        span = flow.choose(loop)
        code = flow.instructions[span.first : span.last + 1]
        _check_encodings(code)
        if iterations is None:
            iterations = DEFAULT_ITERATIONS if span.is_loop or loop is not None else 1
        _check_count("iterations", iterations, MAX_ITERATIONS)
        blocks, warps = _blocks_and_warps(code, warps, dialect.warp_size)
        stream = Stream(code, flow.path(span), blocks, warps, dialect.warp_size)
        built = Kernel(
            name=demangle((function.name,))[0] or path.stem,
            instructions=code,
            source=Fixed(stream.words(iterations)),
            threads=dialect.warp_size * warps,
            blocks=blocks,
            registers=_registers(code, dialect),
            warp_size=dialect.warp_size,
            target=_target(function, flow.instructions, target),
            notes=[_summary(flow, span, iterations, blocks * warps), *stream.assumptions()],
        )
    if any(map(takes_all_banks, code)):
        wide = Fixed(stream.words(iterations, WIDE_BANKS))
        built = replace(built, on_wide_banks=replace(built, source=wide))
    loaded_for = target_name(target) if target and dialect is SASS else None
    return replace(Workload.of(built), target=loaded_for)


def _choose_function(
    functions: list[Function], kernel: str | None, target: str | None, chip: str | None
) -> Function:
    if not functions:
        raise InputError("there is no line of code in the listing")
    if targets := {each.target for each in functions if each.target and "sm_" in each.target}:
        chosen = choose_target(targets, target, chip)
        functions = [function for function in functions if function.target in (chosen, None)]
    name = choose_kernel(list(dict.fromkeys(function.name for function in functions)), kernel)
    return next(function for function in functions if function.name == name)


def _target(function: Function, code: tuple[Instruction, ...], wanted: str | None) -> str | None:
    """AMD's disassembler names none, but some opcodes give the newer chip away."""
    if function.target != "cdna":
        return function.target or (wanted and target_name(wanted))
    if wanted and dialect_of(wanted.lower()) is CDNA:
        return wanted.lower()
    is_newer = any(each.behaviour and each.behaviour.feature == "cdna4" for each in code)
    return "gfx950" if is_newer else "cdna"


def _registers(code: tuple[Instruction, ...], dialect: Dialect) -> int:
    used = {register for each in code for register in each.reads + each.writes}
    if dialect is CDNA:
        return vector_registers(used)
    return 1 + max((register for register in used if register < RZ), default=0)


def _instructions(function: Function, dialect: Dialect, path: Path) -> tuple[Instruction, ...]:
    if len(function.lines) > MAX_INSTRUCTIONS:
        raise InputError(f"the function has more than {MAX_INSTRUCTIONS:,} instructions")
    for number, text in function.strays[:1]:
        lack = (
            "is no instruction" if dialect is CDNA else "does not start with an address: /*0010*/"
        )
        lack = "does not start with control bits" if function.lines[0].control else lack
        raise InputError(f"{path}:{number}: '{text[:60]}' {lack}")
    for before, line in pairwise(function.lines):
        if line.address <= before.address:
            raise InputError(f"{path}:{line.number}: the address is not above the one before it")
    if any(line.address % INSTRUCTION_BYTES for line in function.lines):
        for line in function.lines:  # before Volta, control words stand apart from instructions
            line.words.clear()
    return tuple(
        line.instruction(f"{path}:{line.number}", dialect.parse) for line in function.lines
    )


def _check_encodings(code: tuple[Instruction, ...]) -> None:
    bare = [instruction for instruction in code if instruction.control is None]
    if 0 < len(bare) < len(code):
        raise InputError(
            f"{bare[0].origin}: an encoding word is missing; keep both for every line, or none"
        )


def _blocks_and_warps(
    code: tuple[Instruction, ...], warps: int | None, warp_size: int
) -> tuple[int, int]:
    """Warps that are too many for one block make several."""
    group = WARPGROUP if any(i.action is Action.GROUP_MMA for i in code) else 1
    warps = group if warps is None else warps
    _check_count("warps", warps, MAX_WARPS)
    blocks = -(-warps * warp_size // _THREADS_IN_BLOCK)
    if warps % (group * blocks):
        cause = "wgmma runs on groups of four" if group > 1 else f"they make {blocks} equal blocks"
        raise InputError(f"{warps} warps must be a multiple of {group * blocks}: {cause}")
    return blocks, warps // blocks


def _check_count(what: str, count: object, most: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= most:
        raise InputError(f"{what} must be a whole number from 1 to {most:,}, not {count!r}")


def _summary(flow: Flow, span: Span, iterations: int, warps: int) -> str:
    what = f"the loop {flow.name(span)}" if span.is_loop else flow.name(span)
    times = "once" if iterations == 1 else f"{iterations:,} times"
    others = f" --loop picks another: {flow.choices()}." if set(flow.loops) - {span} else ""
    return f"Ran {what} {times} on {warps} warp{'s' * (warps > 1)}.{others}"
