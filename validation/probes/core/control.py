"""Probes of branches, divergence and reconvergence."""

import numpy as np
from assembler import align, awaited, loop, member, nops, op
from timing import CROWDS, FALSE, by_warp, partition, rate, show, since, span, stamp, stamps, warm

EVERY_LANE = 2**32 - 1
SKIP_ONE = [op("BRA", 5, p=0, to=1), *nops(1)]
SHORT_IF = [op("BSSY", 1, to=3), *SKIP_ONE, op("BSYNC", 5)]


def branch_kinds(s=5):
    return {
        "taken next": [op("BRA", s, to=0)],
        "taken skip 1": [op("BRA", s, to=1), *nops(1)],
        "taken skip 7": [op("BRA", s, to=7), *nops(7)],
        "guard off": [op("BRA", s, p=FALSE, to=0)],
        "operand off": [op("BRA.P1", s, to=0)],
        "BRA.DIV": [op("BRA.DIV", s, to=0)],
        "BSSY": [op("BSSY", s, to=0)],
        "BSSY BSYNC": [op("BSSY", 1, to=1), op("BSYNC", s)],
        "BSSY NOP11 BSYNC": [op("BSSY", 1, to=2), *nops(1, 11), op("BSYNC", s)],
        "WARPSYNC.ALL": [op("WARPSYNC.ALL", s)],
        "WARPSYNC": [op("WARPSYNC", s, a=10)],
        "YIELD": [op("YIELD", s)],
        "EXIT off": [op("EXIT", s, p=FALSE)],
        "BREAK off": [op("BREAK", s, p=FALSE)],
        "BSSY BREAK": [op("BSSY", 1, to=1), op("BREAK", s)],
        "CALL": [op("CALL", s, to=0)],
        "CALL off": [op("CALL", s, p=FALSE, to=0)],
        "BRX": [op("BRX", s, to=0)],
        "RET": [op("RET", s, to=0)],
    }


def branches():
    setup = [*member(1, 1, 0), op("MOV.imm", 6, d=10, imm=-1)]
    columns = f"by stall 1, 2, 5, 6, 8, 11; at stall 5 by warps {CROWDS} ; followed by NOP11"
    show("cycles each:", columns)
    for name, pattern in branch_kinds().items():
        by_stall = [rate(branch_kinds(s)[name], 1, setup) for s in (1, 2, 5, 6, 8, 11)]
        by_warps = [rate(pattern, w, setup) for w in CROWDS]
        show(name, by_stall, by_warps, rate(pattern + nops(1, 11), 1, setup) - 11)
    for name in ("taken skip 1", "guard off", "BSSY BSYNC"):
        pattern = branch_kinds()[name] + [op("FFMA")] * 14
        show(name, "and 14 FFMA", [rate(pattern, w) for w in CROWDS])


def calls():
    """What calls through a register and functions that save a convergence barrier add."""
    show(f"cycles each: by stall 1, 5, 11; at stall 5 by warps {CROWDS}")
    for name, fields in {"CALL.at": {"to": 0}, "ELECT": {}, "BMOV.save": {}}.items():
        by_stall = [rate([op(name, s, **fields)]) for s in (1, 5, 11)]
        show(name, by_stall, [rate([op(name, 5, **fields)], w) for w in CROWDS])
    save = [op("BMOV.save", 5, w=0), op("NOP", wait=1)]
    show("BMOV.save awaited", span(save) - 1)
    other = 1 << 16
    inner = [op("BSSY", 1, to=1, bits=other), op("BSYNC", 5, bits=other)]
    bodies = {
        "nothing": [],
        "RET": [op("RET", 5, to=0)],
        "an inner BSSY and BSYNC": inner,
        "BMOV there and back": [*save, op("BMOV.restore", 5, r=0), op("NOP", wait=1)],
    }
    show("cycles from BSYNC to the next instruction, after")
    for title, body in bodies.items():
        show(title, np.diff(warm(region([*body, *nops(4, 11), stamp(1, 6)], 2))[0, 0, 1:3]) - 6)


def jumps():
    """What a taken branch costs when other warps of the partition fetch too."""
    jump = [op("BRA", 5, to=1), *nops(1)]
    show("a jump and n NOPs at stall s: cycles beyond their stalls, by warps 1, 2, 3, 4, 6, 8")
    for n, s in ((1, 4), (2, 11), (4, 1), (4, 4), (8, 2), (8, 4), (6, 11), (14, 4)):
        rates = [rate(jump + nops(n, s), partition(w)) - n * s for w in (1, 2, 3, 4, 6, 8)]
        show("n", n, "s", s, [round(x, 1) for x in rates])
    show("cycles a jump, and cycles a NOP of the neighbours, which run NOPs at stall s")
    for s in (1, 2, 4, 11):
        for others in ([4], [4, 8, 12]):
            paths = {0: [stamp(0), *jump * 24, stamp(1)]}
            for w in others:
                body = [op("NOP", s, True)] * (384 // s // len(others) + 32)
                paths[w] = [stamp(0), *body, stamp(1)]
            took = since(by_warp(paths), 1)[:, 0]
            show("s", s, "neighbours", len(others), (took[:2] / [24, len(body)]).round(2))


def targets():
    def beyond_stalls(n, s, warps, offset):
        short, long = (span(loop(nops(n, s), k, offset=offset), warps) for k in (8, 40))
        return round((long - short) / 32 - 18 - n * s, 1)

    show("cycles from a taken branch (stall 5) to the instruction j past its target, less j")
    for gap in (0, 40):
        for offset in range(8):
            jump = [op("BRA", 5, to="t"), *nops(gap), align(offset), "t"]
            show("gap", gap, "offset", offset, [span(jump + nops(j)) - j for j in range(24)])
    show("loop of n NOPs at stall s: cycles per pass beyond the stall counts, by offset 0..7")
    for s, warps in ((1, 1), (2, 1), (4, 1), (1, 4)):
        for n in (0, 1, 2, 4, 6, 10, 14, 22, 30, 62, 126):
            show("s", s, "warps", warps, "n", n, [beyond_stalls(n, s, warps, o) for o in range(8)])


def region(body, last):
    """`body` between BSSY and BSYNC, with stamp 0 before it and stamp `last` after they meet."""
    return [op("BSSY", 6, to="end"), stamp(0, 6), *body, "join", op("BSYNC", 5), "end", stamp(last)]


def both_ways(path):
    return [op("BRA", 5, p=0, to="else"), *path, op("BRA", 5, to="join"), "else", *path]


def divergence():
    two_ways()
    ragged_loops()
    for ways in (1, 2, 4, 8):
        setup = [op("LOP3.and", 6, d=4, a=1, imm=ways - 1), op("IMAD.imm", 6, d=4, a=4, imm=32)]
        body = region([op("BRX", 5, to=0), *[stamp(1, 6), op("BRA", 5, to="join")] * 8], 2)
        show("BRX ways", ways, since(warm(body, 1, setup)[0, :ways], 2))
    pauses = {
        "MUFU wait": awaited("MUFU.EX2"),
        "YIELD": [op("YIELD", 5)],
        "yield bit": [op("NOP", 5, True)],
    }
    for title, pause in pauses.items():
        path = [x for k in (1, 2, 3) for x in (stamp(k, 6), *pause)]
        t = warm(region(both_ways(path), 4), 1, member(0, 1, 0xFFFF))
        show("both paths hold", title, since(t[0, [0, 31]], 4))
    for mask in (0, 1, 0xFFFF, 2**31 - 1):
        setup = [*awaited("S2R.LANEID", d=1), *member(0, 1, mask)]
        t = stamps([*setup, stamp(0, 6), op("EXIT", 5, p=0), stamp(1)])
        show(f"EXIT of lanes {mask:08x}", since(t[0, 31], 1) - 6)


def two_ways():
    """When each side starts, ends and goes on after BSYNC; then the rates of short forms."""
    path = [stamp(1, 6), *nops(4, 10), stamp(2, 6)]
    masks = (0, EVERY_LANE, 1, 2**31, 0xFFFF, 0xFFFF0000, 2**32 - 2, 2**31 - 1, 0x1FFFF, 0x7FFF)
    bodies = {"if-else": both_ways(path), "if": [op("BRA", 5, p=0, to="join"), *path]}
    for title, body in bodies.items():
        for mask in masks:
            t = since(warm(region(body, 3), 1, member(0, 1, mask))[0], 3).clip(-1, 9999)
            sides = {(mask >> lane) & 1: t[lane].tolist() for lane in range(32)}
            show(title, f"taken {mask:08x}", sides)
    sides = [op("BRA", 5, p=0, to=2), *nops(1), op("BRA", 5, to=1), *nops(1)]
    shapes = {
        "if": SHORT_IF,
        "if-else": [op("BSSY", 1, to=5), *sides, op("BSYNC", 5)],
        "if, WARPSYNC.ALL": [*SKIP_ONE, op("WARPSYNC.ALL", 5)],
    }
    for title, pattern in shapes.items():
        for mask in (0, EVERY_LANE, 1, 0xFFFF, 2**32 - 2):
            show(title, f"{mask:08x}", [rate(pattern, w, member(0, 1, mask)) for w in CROWDS])


def ragged_loops():
    count = [op("ISETP.NE", 2, a=3, imm=1), op("IADD3.imm", 11, d=3, a=3, imm=-1)]
    body = region([align(), "top", *count, op("BRA", 5, p=0, to="top"), stamp(1, 6)], 2)
    for leaving in (0, 1, 3, 7, 15, 31):
        passes = [
            op("LOP3.and", 6, d=3, a=1, imm=leaving),
            op("IADD3.imm", 6, d=3, a=3, imm=32 - leaving),
        ]
        left, joined = since(warm([*passes, *body])[0, : leaving + 1], 2).T
        show("32-pass loop, early leavers", leaving, "left at", left, "joined", joined[0])
