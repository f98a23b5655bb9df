"""Time a program with clock stamps.

Register use: R0 thread, R1 lane, R2 warp, R3 loop counter, R4-R39 free, R55 downwards stamps,
R56-R59 and P6 this module.
"""

import numpy as np
from assembler import NOT, align, loop, member, nops, op
from device import launch

STAMPS = 48
FALSE = 4  # `warm` clears P4
ONE_PARTITION = [0, 4, 8, 12]
CROWDS = (1, 2, 4, [0, 4], ONE_PARTITION, 16, 32)


def partition(warps):
    """The first `warps` warps that share a scheduler."""
    return range(0, 4 * warps, 4)


def stamp(k, s=2, **control):
    return op("CS2R.clock", s, d=55 - k, **control)


def stamped(unit, times, s=1):
    """Repeat `unit`, with a stamp before each."""
    return [x for k in range(times) for x in (stamp(k, s), *unit)]


def since(t, count=None):
    """The `count` stamps after the first, counted from it."""
    return (t[..., 1:] - t[..., :1])[..., :count]


def save(warps):
    """Store every thread's stamps."""
    return [
        op("S2R.TID", 2, d=59, w=0, wait=63),
        op("S2R.CTAID", 2, d=58, w=0),
        op("LDC.64", 2, d=56, w=0),
        op("ULDC.desc", 13),
        op("IMAD.imm", 6, d=59, a=58, imm=32 * warps, c=59, wait=1),
        op("IMAD.WIDE.imm", 8, d=56, a=59, imm=4 * STAMPS, c=56),
        *[op("STG.128", 4, a=56, b=8 + k, bits=(4 * k) << 40) for k in range(0, STAMPS, 4)],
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
        *member(FALSE, 1, 0),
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


def by_warp(paths):
    """Warp `w` runs `paths[w]`. Returns the stamps of those warps, in the order given."""
    choose, code = [], []
    for w, path in paths.items():
        choose += [op("ISETP.NE", 13, a=2, imm=w), op("BRA", 5, p=NOT, to=f"w{w}")]
        code += [align(), f"w{w}", op("BAR.SYNC", 6), *nops(4, 6), *path, op("BRA", 5, to="end")]
    return warm([*choose, *code, "end"], list(paths))[:, 0]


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
