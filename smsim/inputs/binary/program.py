"""One kernel of a cubin, with all that the driver would load for it."""

import re
import struct
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from smsim.device.keeping import kept_program
from smsim.device.launch import Dim3
from smsim.device.program import Module, Program
from smsim.errors import InputError
from smsim.files import scratch_folder
from smsim.inputs.binary.calls import reached_from
from smsim.inputs.binary.elf import Attribute, Cubin
from smsim.inputs.binary.module import banks_of, read_module
from smsim.inputs.binary.tools import cached, find_tool, run_tool
from smsim.inputs.disassembly import scan
from smsim.inputs.targets import architecture
from smsim.isa import Instruction
from smsim.isa.abi import INSTRUCTION_BYTES, RESERVED_SHARED_BYTES

_WHOLE_FILE_BYTES = 256 << 10
"""Below this, starting nvdisasm costs more than disassembling every kernel."""
_SECTION = re.compile(r'(\.section\s+"?\.text\.([^,"]+))')


@lru_cache(maxsize=256)
def read_program(cubin: Cubin, name: str) -> Program:
    """`name` is one of `cubin.kernels`."""
    try:
        return kept_program(cubin.data, name, read_module(cubin), partial(_program, cubin, name))
    except (struct.error, LookupError):
        raise InputError(f"the cubin's description of {name} is damaged") from None


def _program(cubin: Cubin, name: str) -> Program:
    info, symbol = f".nv.info.{name}", cubin.kernels[name]
    parameter_banks = cubin.attributes(info, Attribute.PARAMETER_BANK)
    code = cubin.sections[cubin.symbols[symbol].section]
    functions = reached_from(cubin, symbol)
    instructions, labels = _code(cubin, functions)
    frames = sum(_per_function(cubin, Attribute.FRAME_SIZE, each) for each in functions)
    return Program(
        name=name,
        target=cubin.target,
        instructions=instructions,
        labels=labels,
        registers=_per_function(cubin, Attribute.REGISTERS, symbol) or code.info >> 24,
        static_shared_bytes=_shared_bytes(cubin, name),
        stack_bytes=_per_function(cubin, Attribute.STACK_SIZE, symbol) or frames,
        parameter_base=struct.unpack("<IHH", parameter_banks[0])[1] if parameter_banks else 0,
        parameters=_parameters(cubin, info),
        module=Module(),  # that of the whole cubin takes its place
        banks=banks_of(cubin, name),
    )


def _code(cubin: Cubin, symbols: list[int]) -> tuple[tuple[Instruction, ...], dict[str, int]]:
    """The functions, one after the other, and their labels."""
    found = _disassemble(cubin, tuple(symbols) if len(cubin.data) > _WHOLE_FILE_BYTES else ())
    instructions, labels = list[Instruction](), dict[str, int]()
    for function in (scan(found[cubin.symbols[each].name])[0] for each in symbols):
        start = len(instructions) * INSTRUCTION_BYTES
        labels |= {name: start + at for name, at in (function.labels | {function.name: 0}).items()}
        lines = (replace(each, address=start + each.address) for each in function.lines)
        instructions += [
            each.instruction(function.name) for each in (lines if start else function.lines)
        ]
    return tuple(instructions), labels


def declared_size(cubin: Cubin, name: str, tag: Attribute) -> Dim3 | None:
    """The block or cluster size that a kernel was compiled for, if any."""
    values = [v for v in cubin.attributes(f".nv.info.{name}", tag) if len(v) == 12]
    return struct.unpack("<3I", values[0]) if values else None


@lru_cache(maxsize=4)
def _disassemble(cubin: Cubin, symbols: tuple[int, ...]) -> dict[str, str]:
    """The text of those functions, or else of all."""
    options = ["-hex", "-c", "-g", *(["-fun", ",".join(map(str, symbols))] if symbols else [])]

    def run() -> bytes:
        nvdisasm = find_tool("nvdisasm", "reading a cubin")
        with scratch_folder() as folder:
            Path(folder, "input.cubin").write_bytes(cubin.data)
            text = run_tool(nvdisasm, [*options, "input.cubin"], Path(folder))
        return re.sub(rb" {2,}", b" ", text)

    text = cached("disassembly", cubin.data + " ".join(options).encode(), run)
    parts = _SECTION.split(text.decode(errors="replace"))
    triples = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    return {name: heading + code for heading, name, code in triples}


def _per_function(cubin: Cubin, tag: Attribute, symbol: int) -> int:
    """Zero where the value is missing or, as for the stack of a recursion, not known."""
    values = dict(struct.unpack("<Ii", value) for value in cubin.attributes(".nv.info", tag))
    return int(max(values.get(symbol, 0), 0))


def _shared_bytes(cubin: Cubin, name: str) -> int:
    section = cubin.section(f".nv.shared.{name}")
    includes_reserve = architecture(cubin.target) >= 90
    return max(0, section.size - RESERVED_SHARED_BYTES * includes_reserve) if section else 0


def _parameters(cubin: Cubin, info: str) -> tuple[tuple[int, int], ...]:
    found = {}
    for tag in (Attribute.PARAMETER, Attribute.LARGE_PARAMETER):
        for value in cubin.attributes(info, tag):
            _, ordinal, offset, packed = struct.unpack("<IHHI", value)
            found[ordinal] = (
                offset,
                packed >> 18 if tag is Attribute.PARAMETER else packed & 0xFFFF,
            )
    return tuple(found[ordinal] for ordinal in range(len(found)))
