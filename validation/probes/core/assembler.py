"""A small sm_90a assembler. A program is a list of instructions, labels and alignments."""

from pathlib import Path
from typing import NamedTuple

RZ, PT, NOT = 255, 7, 8
FIELD_AT = {"d": 16, "a": 24, "b": 32, "c": 64}
OPCODES = {
    name: (fields, (int(high, 16) << 64) | int(low, 16))
    for line in Path(__file__).with_name("opcodes.txt").read_text().splitlines()
    if not line.startswith("#")
    for name, fields, high, low in [line.split()]
}


class Op(NamedTuple):
    name: str
    word: int
    to: str | int | None


def op(name, s=1, y=None, w=7, r=7, wait=0, p=PT, reuse=0, to=None, imm=0, bits=0, **registers):
    """`s` stall, `y` yield, `w`/`r` counters, `p` guard, `to` label or distance."""
    fields, word = OPCODES[name]
    defaults = {"d": 16, "D": 16, "a": 4, "A": 4, "b": 7, "B": 8, "c": RZ, "C": RZ}
    for field in fields:
        if field in defaults:
            word |= registers.get(field.lower(), defaults[field]) << FIELD_AT[field.lower()]
    yields = s == 0 or s > 11 if y is None else y
    control = s | ((not yields) << 4) | (w << 5) | (r << 8) | (wait << 11) | (reuse << 17)
    word = (word & ~0xF000) | (p << 12) | ((imm % 2**32) << 32) | bits | (control << 105)
    return Op(name, word, to)


def nops(n, s=1):
    return [op("NOP", s)] * n


def align(offset=0):
    """Pad with NOPs so that the next instruction is `offset` instructions into a 128-byte line."""
    return offset


def awaited(name, **fields):
    """An instruction, and a NOP that waits for its result."""
    return [op(name, 2, w=0, **fields), op("NOP", wait=1)]


def pointer(register):
    """Load the kernel's argument into a register pair, and the descriptor that LDG needs."""
    return [op("LDC.64", 2, d=register, w=0), op("ULDC.desc", 13, wait=1)]


def constant(name, address, bank=3, index=RZ):
    """Read a constant by LDC or ULDC, and wait for it."""
    bits = (address << 38) | (bank << 54)
    if name == "ULDC":
        return [op("ULDC.at", 2, bits=bits)]
    return awaited("LDC.at", bits=bits, a=index)


def delay(cycles):
    return nops(cycles // 8, 8) + nops(cycles % 8 > 0, cycles % 8)


def member(predicate, register, mask):
    """Set a predicate where bit `register` of `mask` is set."""
    test = op("LOP3.test", 13, a=59, imm=mask, bits=predicate << 81)
    return [op("BMSK.imm", 6, d=59, a=register, imm=1), test]


def loop(body, times, label="loop", offset=0):
    """Each pass adds 13 stall cycles and the branch to the body."""
    count = [op("ISETP.NE", 2, a=3, imm=1, bits=5 << 81), op("IADD3.imm", 11, d=3, a=3, imm=-1)]
    start = [op("MOV.imm", 6, d=3, imm=times), align(offset), label]
    return [*start, *count, *body, op("BRA", 5, p=5, to=label)]


def assemble(program):
    ops, labels = [], {"start": 0}
    for item in program:
        if isinstance(item, str):
            labels[item] = len(ops)
        elif isinstance(item, int):
            ops += nops((item - len(ops)) % 8)
        else:
            ops.append(item)
    code = bytearray()
    for at, (name, word, to) in enumerate(ops):
        if to is not None:
            distance = labels[to] - at - 1 if isinstance(to, str) else to
            if name == "MOV.imm":
                word |= (16 * (at + 1 + distance)) << 32
            elif name == "BSSY":
                word |= (16 * distance) << 32
            else:
                high, low = divmod(4 * distance, 256)
                word |= (low << 16) | ((high % 2**48) << 34)
        code += word.to_bytes(16, "little")
    return bytes(code)
