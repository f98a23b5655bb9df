"""A small sm_90a assembler, and a runner that returns the clock stamps a program took.

Register use: R0 thread, R1 lane, R2 warp, R3 loop counter, R4-R39 free, R55 downwards stamps,
R56-R59 and P6 the harness.
"""

import ctypes
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

RZ, PT, NOT = 255, 7, 8
STAMPS, REGISTERS, PARAMETER_BYTES = 48, 64, 512
HOST_SIZES = (32, 128, 512, 2048, 8192, 16500)
FIELD_AT = {"d": 16, "a": 24, "b": 32, "c": 64}
OPCODES = {
    name: (fields, int(high, 16) << 64 | int(low, 16))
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
    control = s | (not yields) << 4 | w << 5 | r << 8 | wait << 11 | reuse << 17
    word = word & ~0xF000 | p << 12 | imm % 2**32 << 32 | bits | control << 105
    return Op(name, word, to)


def stamp(k, s=2, **control):
    return op("CS2R.clock", s, d=55 - k, **control)


def nops(n, s=1):
    return [op("NOP", s)] * n


def align(offset=0):
    """Pad with NOPs so that the next instruction is `offset` instructions into a 128-byte line."""
    return offset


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
                word |= 16 * (at + 1 + distance) << 32
            elif name == "BSSY":
                word |= 16 * distance << 32
            else:
                word |= (4 * distance & 255) << 16 | (4 * distance >> 8) % 2**48 << 34
        code += word.to_bytes(16, "little")
    return bytes(code)


@cache
def host(size):
    """A cubin with room for `size` instructions, and where its code starts and ends."""
    source = f""".version 8.0
        .target sm_90a
        .address_size 64
        .visible .const .b8 table[65536];
        .entry probe(.param .align 8 .b8 p[{PARAMETER_BYTES}]) {{
        .reg .b32 x; .reg .b64 a; .shared .b32 s[64];
        ld.param.b64 a, [p]; ld.const.b32 x, [table]; st.global.b32 [a], x;
        st.volatile.shared.b32 [s], x; bar.sync 1; {"pmevent 1;" * size} }}"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "h.ptx").write_text(source)
        subprocess.run(["ptxas", "-arch=sm_90a", "h.ptx", "-o", "h.cubin"], cwd=folder, check=True)
        elf = bytearray(Path(folder, "h.cubin").read_bytes())
    (table,), (count, names) = struct.unpack_from("Q", elf, 40), struct.unpack_from("HH", elf, 60)
    headers = [struct.unpack_from("IIQQQQ", elf, table + 64 * i) for i in range(count)]
    spans = {
        bytes(elf[headers[names][4] + h[0] :].split(b"\0", 1)[0]): (h[4], h[4] + h[5])
        for h in headers
    }
    register_count = elf.index(b"\x04\x2f\x08\x00", *spans[b".nv.info"]) + 8
    struct.pack_into("I", elf, register_count, REGISTERS)
    return bytes(elf), *spans[b".text.probe"]


def call(function, *args):
    status, *result = function(*args)
    if status:
        raise RuntimeError(f"{function.__name__}: {status!r}")
    return result[0] if result else None


@cache
def device():
    from cuda.bindings import driver as cu

    call(cu.cuInit, 0)
    call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, call(cu.cuDeviceGet, 0)))
    return cu, call(cu.cuMemAlloc, 256 << 20)


def launch(program, warps=1, blocks=1, words=1):
    """Run exactly `program`, and return the first `words` of the buffer that is its argument."""
    cu, out = device()
    code = assemble([*program, op("EXIT", 5), op("BRA", 0, to=-1)])
    elf, start, end = host(next(n for n in HOST_SIZES if 16 * n >= len(code)))
    code += assemble(nops(1, 0)) * ((end - start - len(code)) // 16)
    module = call(cu.cuModuleLoadData, elf[:start] + code + elf[end:])
    function = call(cu.cuModuleGetFunction, module, b"probe")
    argument = (ctypes.c_uint64 * (PARAMETER_BYTES // 8))(int(out))
    pointers = (ctypes.c_void_p * 1)(ctypes.addressof(argument))
    shape = (blocks, 1, 1, 32 * warps, 1, 1)
    call(cu.cuLaunchKernel, function, *shape, 0, 0, ctypes.addressof(pointers), 0)
    result = np.empty(words, "i4")
    call(cu.cuMemcpyDtoH, result.ctypes.data, out, result.nbytes)
    call(cu.cuModuleUnload, module)
    return result


def save(warps):
    """Store every thread's stamps."""
    return [
        op("S2R.TID", 2, d=59, w=0, wait=63),
        op("S2R.CTAID", 2, d=58, w=0),
        op("LDC.64", 2, d=56, w=0),
        op("ULDC.desc", 13),
        op("IMAD.imm", 6, d=59, a=58, imm=32 * warps, c=59, wait=1),
        op("IMAD.WIDE.imm", 8, d=56, a=59, imm=4 * STAMPS, c=56),
        *[op("STG.128", 4, a=56, b=8 + k, bits=4 * k << 40) for k in range(0, STAMPS, 4)],
    ]


def stamps(program, warps=1, blocks=1):
    """Run `program` once from the kernel's first instruction. Returns [warp, lane, stamp]."""
    words = launch([*program, *save(warps)], warps, blocks, blocks * warps * 32 * STAMPS)
    return words.reshape(-1, 32, STAMPS)[:, :, ::-1]


def warm(body, warps=1, setup=()):
    """Run `body` three times, each after a barrier, and return the stamps of the last.

    `warps` is a count or the list of warps that stay; the others exit at once.
    """
    active = list(range(warps)) if isinstance(warps, int) else list(warps)
    program = [
        op("S2R.TID", 2, d=0, w=0),
        op("LOP3.and", 6, d=1, a=0, imm=31, wait=1),
        op("SHF.R", 6, d=2, c=0, imm=5),
        *member(6, 2, sum(1 << w for w in active)),
        op("EXIT", 5, p=NOT | 6),
        *[op("CS2R.zero", 2, d=d) for d in range(4, 56, 2)],
        *member(4, 1, 0),
        op("MOV.imm", 6, d=58, imm=3),
        *setup,
        align(),
        "again",
        op("BAR.SYNC", 6, wait=63),
        *nops(7, 6),
        *body,
        op("IADD3.imm", 6, d=58, a=58, imm=-1, wait=63),
        op("ISETP.NE", 13, a=58, bits=6 << 81),
        op("BRA", 5, p=6, to="again"),
    ]
    return stamps(program, max(active) + 1)[active]


FALSE = 4  # `warm` clears P4


def span(body, warps=1, setup=()):
    """Cycles from the first warp's start of `body` to the last warp's end."""
    t = warm([stamp(0, 6), *body, stamp(1)], warps, setup)[:, 0]
    return int((t[:, 1] - t[0, 0]).max() - (t[:, 0] - t[0, 0]).min()) - 6


def rate(pattern, warps=1, setup=()):
    """Cycles per repeat of `pattern` in steady state; two loop lengths cancel the overheads."""
    n, times = -(-48 // len(pattern)), 16
    short, long = (span(loop(pattern * k, times), warps, setup) for k in (n, 2 * n))
    return round((long - short) / (n * times), 2)


def show(*items):
    print(*(x.tolist() if isinstance(x, np.ndarray) else x for x in items), flush=True)
