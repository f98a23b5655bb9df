"""Probes of the execution pipes, their queues, and the register file."""

import itertools
import random

import numpy as np
from assembler import OPCODES, PT, RZ, awaited, constant, delay, nops, op, pointer
from timing import FALSE, ONE_PARTITION, by_warp, partition, rate, show, span, stamp, stamped, warm

SWEPT = [name for name, (fields, _) in OPCODES.items() if "x" not in fields]
VARIABLE = [name for name in SWEPT if "v" in OPCODES[name][0]]
PAIRED_FIXED = [
    *("FFMA", "IMAD", "IMAD.WIDE", "IMAD.HI", "IADD3", "VIADD", "HFMA2", "HFMA2.MMA", "DADD"),
    *("HMMA", "F2FP.F16", "I2FP", "UIADD3", "ULDC", "R2UR"),
]
PAIRED = [*PAIRED_FIXED, "MUFU.EX2", "F2F.F64.F32", "SHFL", "LDC"]


def opcodes():
    def each(name, warps, guard):
        independent = [op(name, d=d, p=guard) for d in (16, 20, 24, 28)]
        return round(rate(independent, warps) / 4, 2)

    show("cycles per instruction per warp, stall 1: warps 1, 4, 4 on one partition, 16; guard off")
    for name in SWEPT:
        on = [each(name, w, PT) for w in (1, 4, ONE_PARTITION, 16)]
        show(name, on, "off", [each(name, w, FALSE) for w in (1, 4)])


def wake_ups(name, guard, setup=()):
    """Cycles from issue until the write counter, and until the read counter, lets the warp go."""
    first = (op(name, 2, p=guard, **{counter: 0}) for counter in "wr")
    return [span([x, op("NOP", wait=1)], 1, setup) - 1 for x in first]


def counters():
    kinds = "write, read, write off, read off"
    show(f"issue to wake-up, isolated ({kinds}), then chained, 1 and 4 warps")
    for name in [*VARIABLE, "DADD", "DFMA", "DSETP", "HMMA", "DMMA"]:
        alone = wake_ups(name, PT) + wake_ups(name, FALSE)
        show(name, alone, [rate([op(name, 2, w=0, wait=1)], w) for w in (1, 4)])
    for guard in (PT, FALSE):
        show("LDG guard", guard, wake_ups("LDG", guard, pointer(4)))
    for name in ("MATCH.ANY", "MATCH.ALL", "REDUX"):
        for distinct in (1, 2, 4, 8, 32):
            setup = [op("LOP3.and", 6, d=4, a=1, imm=distinct - 1)]
            times = rate([op(name, 2, w=0, wait=1)], 1, setup), rate([op(name)], 4, setup)
            show(name, distinct, "values: chained, 4 warps independent", times)
    for s in (1, 2, 4):
        wait = op("DEPBAR", s, y=True)
        show("DEPBAR stall", s, span([op("MUFU.EX2", 2, w=0), wait]), rate([wait]))


def queues():
    def behind(ahead, name):
        return [span([op(ahead)] * n + awaited(name)) - 1 for n in range(10)]

    show("cycles to issue n = 1..24 instructions at stall 1; then until the last has written")
    for name in ("MUFU.EX2", "F2F.F64.F32", "DADD", "SHFL", "LDS", "LDC", "S2R.TID", "REDUX"):
        show(name, [span([op(name)] * n) for n in range(1, 25)])
        show(name, "done", behind(name, name))
    for name in ("LDS", "LDC", "SHFL", "DADD", "F2F.F64.F32"):
        show(name, "behind n MUFU", behind("MUFU.EX2", name))
    for name in ("FFMA", "IADD3", "IMAD", "DADD"):
        for n in (4, 8):
            mix = [op("MUFU.EX2", 2, w=0), *[op(name, d=20)] * n]
            show("MUFU then", n, name, span([*mix, op("NOP", wait=1)]) - 1, rate(mix))


def pairs():
    for warps in (1, ONE_PARTITION):
        show("cycles per alternating pair, warps", warps, PAIRED)
        for i, a in enumerate(PAIRED):
            show(a, [rate([op(a), op(b, d=24)], warps) for b in PAIRED[: i + 1]])
    for a in PAIRED_FIXED:
        with_fma = [rate([op(a)] + [op("FFMA", d=24)] * n) for n in range(1, 6)]
        show(a, "then n FFMA", with_fma, "n NOP", [rate([op(a), *nops(n)]) for n in range(1, 4)])


def banked(name, kinds, **control):
    """An instruction whose three sources are each even (e), odd (o) or RZ (z)."""
    sources = {"e": (4, 6, 8), "o": (5, 7, 9), "z": (RZ,) * 3}
    a, b, c = (sources[kind][slot] for slot, kind in enumerate(kinds))
    return op(name, a=a, b=b, c=c, **control)


def banks():
    for name in ("FFMA", "IADD3", "IMAD"):
        for kinds in ("ezz", "eoz", "eez", "eze", "zee", "eeo", "eoe", "oee", "eee"):
            steady = [rate([banked(name, kinds, s=s)]) for s in (1, 2, 3, 4)]
            burst = [span([banked(name, kinds)] * n + nops(8)) - 8 for n in range(1, 7)]
            show(name, kinds, "stall 1-4", steady, "burst", burst)
    show("same register thrice, twice", rate([op("FFMA", b=4, c=4)]), rate([op("FFMA", b=4)]))
    for reuse in range(8):
        tight, loose = (
            [rate([banked("FFMA", "eee", reuse=reuse, s=s)], w) for w in (1, [0, 4])]
            for s in (1, 2)
        )
        show("eee reuse", reuse, tight, "stall 2", loose)
    for name in ("NOP", "UIADD3", "MOV.imm", "IADD3", "FADD", "MUFU.EX2", "LDS"):
        between = op(name, d=20, a=5, b=7)
        times = [rate([banked("FFMA", "eee", reuse=r)] * 7 + [between]) for r in (0, 7)]
        show("reuse across", name, times)
    for name in ("DFMA", "IMAD.WIDE"):
        show(name, "three pairs", [rate([op(name, c=12, reuse=r)]) for r in (0, 7)])


def mixes():
    """Random periodic sequences for testing a dispatch model: name, a, b, c, reuse, stall."""
    pools = {
        "banks": (["FFMA"], [4, 5, 6, 7, 8, 9, 10, 11, RZ, RZ], False, [1]),
        "reuse": (["FFMA"], [4, 5, 6, 7], True, [1]),
        "halves": (["FFMA", "FFMA", "IMAD", "IADD3", "NOP"], [RZ], False, [1, 1, 1, 2]),
        "wide": (["FFMA", "IMAD.WIDE", "IMAD", "IADD3", "HFMA2", "NOP"], [RZ], False, [1, 1, 2]),
        "all": (["FFMA", "FFMA", "IMAD", "IADD3"], [4, 5, 6, 7, 8, 9, RZ], True, [1, 1, 1, 2]),
    }
    rng = random.Random(1)

    def draw(names, registers, reuses, stalls):
        name, sources = rng.choice(names), rng.choices(registers, k=3)
        return name, *sources, rng.randrange(8) * reuses, rng.choice(stalls)

    for title, pool in pools.items():
        for _ in range(60):
            rows = [draw(*pool) for _ in range(rng.choice((3, 4, 6, 8)))]
            pattern = [op(n, s, a=a, b=b, c=c, reuse=r) for n, a, b, c, r, s in rows]
            text = (",".join(map(str, row)) for row in rows)
            show(title, rate(pattern), rate(pattern, [0, 4]), *text)


def sharing():
    show("a second warp of the partition while the first waits: its stamps after each instruction")
    hogs = {
        "8 MUFU": [op("MUFU.EX2")] * 8,
        "ULDC misses": [x for at in range(0, 8192, 512) for x in constant("ULDC", at)],
    }
    for title, hog in hogs.items():
        for name in ("FFMA", "MUFU.EX2", "LDS", "ULDC"):
            other = [*delay(24), *stamped([op(name)], 6), stamp(6, 1)]
            t = by_warp({0: [stamp(0), *hog, stamp(1)], 4: other})
            show(title, "took", t[0, 1] - t[0, 0], name, t[1, :7] - t[0, 0])
    for warps in (2, 4, 8):
        t = warm([*stamped([op("MUFU.EX2")], 5), stamp(5, 1)], partition(warps))[:, 0, :6]
        show("MUFU from", warps, "warps", t - t.min())
    ports()
    for name in ("IMAD.WIDE", "IMAD.HI", "CS2R.zero", "DADD", "HFMA2.MMA"):
        alone = [rate([op(name, s), *nops(1)]) for s in range(1, 9)]
        crowded = [rate([op(name, 6), *nops(1)], partition(n)) for n in (2, 3, 4)]
        show(name, "by stall 1..8, then NOP", alone, "stall 6 by warps on a partition", crowded)


def overtaking():
    """What waits for a warp whose instructions each take many passes of a shared unit."""
    spread = [op("IMAD.imm", 6, d=4, a=1, imm=4), op("IMAD.imm", 6, d=10, a=1, imm=32)]
    hogs = {
        "none": nops(1),
        "MATCH": [op("MATCH.ANY")],
        "LDC": [op("LDC.at", bits=3 << 54)],
        "LDS": [op("LDS.at", a=10)] * 8,
    }
    guests = {
        "BAR": [op("BAR.SYNC", 6, bits=(1 << 54) | (32 << 42)), *nops(1)],
        "LDC": awaited("LDC"),
        "MATCH": awaited("MATCH.ANY", a=RZ),
        "REDUX": awaited("REDUX"),
        "SHFL": awaited("SHFL"),
        "LDS": awaited("LDS"),
    }
    show("cycles of six in a row, beside a hog in another partition; three; one in its own")
    for (title, hog), (name, guest) in itertools.product(hogs.items(), guests.items()):
        busy = [*spread, *hog * 12]
        timed = [*delay(64), *stamped(guest, 6), stamp(6)]
        crowds = ({0: timed} | dict.fromkeys(others, busy) for others in ([1], [1, 2, 3], [4]))
        show(title, name, *(np.diff(by_warp(paths)[0, :7]) - 2 for paths in crowds))


def ports():
    """What other instructions take from the register ports of a run of FFMAs."""
    guests = {
        "MUFU": ("MUFU.EX2", {"b": 6}),
        "MUFU RZ": ("MUFU.EX2", {"b": RZ}),
        "LDS": ("LDS", {}),
        "LDS.64": ("LDS", {"bits": 2 << 72}),
        "LDS.128": ("LDS", {"bits": 4 << 72}),
        "LDS R": ("LDS.at", {"a": 10}),
        "STS": ("STS", {"a": 10, "b": 12}),
        "STS.128": ("STS", {"a": 10, "b": 12, "bits": 4 << 72}),
        "LDG": ("LDG", {"a": 14}),
        "SHFL": ("SHFL", {}),
        "LDC": ("LDC", {}),
        "DADD": ("DADD", {"a": RZ}),
        "HFMA2.MMA": ("HFMA2.MMA", {"a": RZ, "b": RZ}),
        "IADD3": ("IADD3", {"a": RZ, "b": RZ}),
        "CS2R.zero": ("CS2R.zero", {}),
        "IMAD.WIDE": ("IMAD.WIDE", {"a": RZ, "b": RZ}),
    }

    def extra(guest, a, b, results):
        run = [op("FFMA", a=a, b=b, d=results[i % 2]) for i in range(23)]
        return round(rate([guest, *run], 1, pointer(14)) - 24, 1)

    show("extra cycles of one instruction among 23 FFMA; FFMA sources none, even, odd, both;")
    show("each with FFMA results to even, odd, alternating registers")
    for title, (name, fields) in guests.items():
        guest = op(name, d=24, **fields)
        table = [
            [extra(guest, a, b, results) for results in ((16, 16), (17, 17), (16, 17))]
            for a, b in ((RZ, RZ), (4, RZ), (RZ, 7), (4, 7))
        ]
        counted = op(name, d=24, **fields, **{"r" if name == "STS" else "w": 0})
        wake = span([counted, *[op("FFMA")] * 8, op("NOP", wait=1)], 1, pointer(14)) - 1
        show(title, table, "wake-up with 8 FFMA behind it", wake)
