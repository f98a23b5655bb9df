"""Probes of the warp scheduler and of barriers."""

import itertools

from assembler import NOT, delay, loop, member, nops, op
from timing import (
    CROWDS,
    FALSE,
    ONE_PARTITION,
    by_warp,
    partition,
    rate,
    show,
    span,
    stamp,
    stamped,
    stamps,
    warm,
)


def scheduler():
    for name in ("NOP", "FFMA", "IADD3"):
        for y in (False, True):
            stalls = range(not y, 16 if y else 12)
            show(name, "yield", y, {s: rate([op(name, s, y)]) for s in stalls})
    for s, y in ((0, True), (1, True), (1, False), (2, True), (2, False)):
        show("FFMA stall", s, "yield", y, [rate([op("FFMA", s, y)], w) for w in CROWDS])
    show("warp 0 with warp w", [rate([op("FFMA")], [0, w]) for w in range(1, 12)])
    for s, y, every in itertools.product((1, 2, 4), (False, True), (1, 8)):
        unit = ([op("FFMA")] * (every - 1) + [op("FFMA", s, y)]) * (16 // every)
        t = warm(stamped(unit, 12), ONE_PARTITION)[:, 0, :12]
        show("order: stall", s, "yield", y, "every", every, t - t.min())
    for warps in (1, 2, 3, 6):
        body = [op("S2R.VIRTID", 2, d=55, w=0), stamp(1, wait=1), *loop(nops(8, 11), 200)]
        place, start = stamps(body, warps, 132 * 5)[:, 0, :2].T
        here = ((place >> 20) & 255) == ((place[0] >> 20) & 255)
        slots = (place[here] >> 8) & 63
        show("warps per block", warps, "slots", slots, "start", start[here] - start[0])


def preference():
    show("three warps become ready while a fourth holds the scheduler: (last issue, next issue)")
    hold = [*delay(26), stamp(0, 1), *nops(60), stamp(1, 1), op("NOP", 0)]
    for first, stall in (("NOP", 0), ("YIELD", 5)):
        pauses = [op(first, stall), op("NOP", 0), op("NOP", 0)]
        for *waiting, holder in itertools.permutations(ONE_PARTITION):
            paths = {
                w: [*delay(8 * i), stamp(0, 1), pauses[i], stamp(1, 1), *nops(20), stamp(2)]
                for i, w in enumerate(waiting)
            }
            t = by_warp(paths | {holder: hold})[:, :2]
            show("first pauses by", first, "warps", waiting, "holder", holder, t - t.min())
    show("runs of k instructions that end in a pause: the order in which warps get the scheduler")
    for count in (2, 3, 4, 8):
        for k, s in ((2, 1), (3, 1), (4, 1), (8, 1), (4, 4), (4, 8), (4, 13)):
            t = warm(stamped([*nops(k - 2), op("NOP", s, True)], 24), partition(count))[:, 0, :24]
            order = "".join(str(i // 24) for i in (t - t[0, 0]).argsort(axis=None))
            show("warps", count, "k", k, "stall", s, order, "cycles", int(t.max() - t.min()))


def named(threads):
    """The bits that select barrier 1 and the number of threads that meet at it."""
    return (1 << 54) | (threads << 42)


def barriers():
    sizes = (1, 2, 3, 4, 8, 16, 32)
    for s in (1, 6, 8):
        rounds = {w: rate([op("BAR.SYNC", s), *nops(1, 8)], w) for w in sizes}
        show("BAR.SYNC stall", s, rounds, "with NOP8")
    show("BAR.SYNC back to back", {w: rate([op("BAR.SYNC", 8)], w) for w in sizes})
    reduction = [op("BAR.RED", 6), op("B2R", 2, w=0), op("NOP", wait=1)]
    show("BAR.RED, B2R, wait", {w: rate(reduction, w) for w in (1, 2, 4, 8, 16, 32)})
    arrive = op("BAR.ARV", 2, bits=named(32))
    show("BAR.ARV", {w: rate([arrive], w) for w in (1, 2, 4, 16)})
    late_arrivals()
    show("BAR.ARV then n NOP", [span([arrive, *nops(n)]) for n in range(9)])
    for s in (1, 2, 4, 5, 6, 8, 11):
        times = [span([op("BAR.SYNC", s), *nops(n)]) for n in range(9)]
        show("alone, stall", s, "then n NOP", times)
    pair = named(64)
    signal = [*nops(30, 11), stamp(0, 6), op("BAR.ARV", 6, bits=pair), op("BRA", 5, to="end")]
    wait = ["wait", op("BAR.SYNC", 6, bits=pair), "end", *nops(1), stamp(1)]
    t = warm([op("BRA", 5, p=0, to="wait"), *signal, *wait], 2, member(0, 2, 1))[:, 0]
    show("BAR.ARV to the waiter's next issue", t[0, 1] - t[1, 0] - 7)
    for name in ("LDS", "MUFU.EX2"):
        times = [span([op(name)] * n + [op("BAR.SYNC", 6), *nops(1)]) - 1 for n in range(8)]
        show("BAR.SYNC behind n", name, times)


def meet(body, warps, late):
    wait = [op("BRA", 5, p=NOT | 0, to="meet"), *nops(30, 11), "meet"]
    return warm([*wait, stamp(0, 6), *body, stamp(1)], warps, member(0, 2, 1 << late))[:, 0]


def late_arrivals():
    show("one warp arrives late: cycles from its BAR to each warp's next issue")
    for name, warps in itertools.product(("BAR.SYNC", "BAR.RED"), (1, 2, 4, 8, 16, 32)):
        for late in sorted({0, warps - 1}):
            t = meet([op(name, 6), *nops(1)], warps, late)
            show(name, "warps", warps, "late", late, t[:, 1] - t[late, 0] - 7)
    for name in ("NOP", "FFMA", "IADD3", "IMAD", "UIADD3", "UMOV", "MUFU.EX2", "LDS", "CS2R.clock"):
        bodies = ([op("BAR.SYNC", s), *[op(name)] * n] for s, n in ((1, 1), (1, 3), (6, 1), (6, 8)))
        passed = [int(t[1] - t[0]) - 6 for t in (meet(body, 2, 1)[0] for body in bodies)]
        show("early warp, (BAR stall, count) = (1,1) (1,3) (6,1) (6,8) of", name, passed)


def deferral():
    """Which instructions a warp can issue while it waits at a barrier, for about 340 cycles."""
    names = "FFMA IMAD IMAD.WIDE IADD3 MOV ISETP VOTE I2FP HFMA2 HFMA2.MMA DADD HMMA CS2R.zero"
    others = "UIADD3 UMOV ULDC R2UR VOTEU NOP MUFU.EX2 LDS LDC S2R.TID SHFL"
    bodies = {name: [op(name, 2)] for name in f"{names} {others}".split()} | {
        "FFMA that yields": [op("FFMA", 2, True)],
        "FFMA that waits": [op("FFMA", 2, wait=1)],
        "FFMA stall 11": [op("FFMA", 11)],
        "BRA off": [op("BRA", 2, p=FALSE, to=0)],
        "BSSY": [op("BSSY", 2, to=0)],
    }
    show("cycles from BAR to the end of 1, 2, 4 and 16 of an instruction; BAR yields; 8 warps")
    for name, body in bodies.items():
        cases = [(False, n, 2) for n in (1, 2, 4, 16)] + [(True, 4, 2), (False, 4, 8)]
        times = (meet([op("BAR.SYNC", 6, y), *body * n], w, 1)[0] for y, n, w in cases)
        show(name, [int(t[1] - t[0]) - 6 for t in times])
