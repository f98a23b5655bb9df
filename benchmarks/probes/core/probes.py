"""Probes of the SM core: `probes.py GROUP...`. Groups named `ncu_*` are run by profile_group.py."""

import itertools
import random
import sys

from harness import (
    FALSE,
    NOT,
    OPCODES,
    RZ,
    align,
    launch,
    loop,
    member,
    nops,
    op,
    rate,
    show,
    span,
    stamp,
    stamps,
    warm,
)

SWEPT = [name for name, (fields, _) in OPCODES.items() if "x" not in fields]
VARIABLE = [name for name in SWEPT if "v" in OPCODES[name][0]]
ONE_PARTITION = [0, 4, 8, 12]
CROWDS = (1, 2, 4, [0, 4], ONE_PARTITION, 16, 32)


def independent(name, **control):
    return [op(name, d=d, **control) for d in (16, 20, 24, 28)]


def since(t, first=0, last=None):
    return t[..., first + 1 : last] - t[..., first : first + 1]


def opcodes():
    show("cycles per instruction per warp, stall 1: warps 1, 4, 4 on one partition, 16; guard off")
    for name in SWEPT:
        on = [rate(independent(name), w) / 4 for w in (1, 4, ONE_PARTITION, 16)]
        off = [rate(independent(name, p=FALSE), w) / 4 for w in (1, 4)]
        show(name, [round(x, 2) for x in on], "off", [round(x, 2) for x in off])


def counters():
    show(
        "issue to wake-up, isolated (write, read, write off, read off), then chained, 1 and 4 warps"
    )
    for name in [*VARIABLE, "DADD", "DFMA", "DSETP", "HMMA"]:
        alone = [
            span([op(name, 2, p=p, **{kind: 0}), op("NOP", 1, wait=1)]) - 1
            for p in (7, FALSE)
            for kind in "wr"
        ]
        show(name, alone, [rate([op(name, 2, w=0, wait=1)], w) for w in (1, 4)])
    pointer = [op("LDC.64", 2, d=4, w=0), op("ULDC.desc", 13, wait=1)]
    for p in (7, FALSE):
        times = [span([op("LDG", 2, p=p, **{k: 0}), op("NOP", wait=1)], 1, pointer) for k in "wr"]
        show("LDG guard", p, [t - 1 for t in times])
    for name in ("MATCH.ANY", "MATCH.ALL", "REDUX"):
        for distinct in (1, 2, 4, 8, 32):
            setup = [op("LOP3.and", 6, d=4, a=1, imm=distinct - 1)]
            times = rate([op(name, 2, w=0, wait=1)], 1, setup), rate([op(name)], 4, setup)
            show(name, distinct, "values: chained, 4 warps independent", times)
    for s in (1, 2, 4):
        show(
            "DEPBAR stall",
            s,
            span([op("MUFU.EX2", 2, w=0), op("DEPBAR", s, y=True)]),
            rate([op("DEPBAR", s, y=True)]),
        )


def queues():
    show("cycles to issue n = 1..24 instructions at stall 1; then until the last has written")
    for name in ("MUFU.EX2", "F2F.F64.F32", "DADD", "SHFL", "LDS", "LDC", "S2R.TID", "REDUX"):
        show(name, [span([op(name)] * n) for n in range(1, 25)])
        tail = [op(name, 2, w=0), op("NOP", wait=1)]
        show(name, "done", [span([op(name)] * n + tail) - 1 for n in range(10)])
    for name in ("LDS", "LDC", "SHFL", "DADD", "F2F.F64.F32"):
        tail = [op(name, 2, w=0), op("NOP", wait=1)]
        show(name, "behind n MUFU", [span([op("MUFU.EX2")] * n + tail) - 1 for n in range(10)])
    for name in ("FFMA", "IADD3", "IMAD", "DADD"):
        for n in (4, 8):
            mix = [op("MUFU.EX2", 2, w=0), *[op(name, d=20)] * n]
            show("MUFU then", n, name, span([*mix, op("NOP", wait=1)]) - 1, rate(mix))


def pairs():
    names = [
        "FFMA",
        "IMAD",
        "IMAD.WIDE",
        "IMAD.HI",
        "IADD3",
        "VIADD",
        "HFMA2",
        "HFMA2.MMA",
        "DADD",
        "HMMA",
        "F2FP.F16",
        "I2FP",
        "UIADD3",
        "ULDC",
        "R2UR",
        "MUFU.EX2",
        "F2F.F64.F32",
        "SHFL",
        "LDC",
    ]
    for warps in (1, ONE_PARTITION):
        show("cycles per alternating pair, warps", warps, names)
        for i, a in enumerate(names):
            show(a, [rate([op(a), op(b, d=24)], warps) for b in names[: i + 1]])
    for a in names[:15]:
        show(
            a,
            "then n FFMA",
            [rate([op(a)] + [op("FFMA", d=24)] * n) for n in range(1, 6)],
            "n NOP",
            [rate([op(a), *nops(n)]) for n in range(1, 4)],
        )


def scheduler():
    for name in ("NOP", "FFMA", "IADD3"):
        for y in (False, True):
            stalls = range(not y, 16 if y else 12)
            show(name, "yield", y, {s: rate([op(name, s, y)]) for s in stalls})
    for s, y in ((0, True), (1, True), (1, False), (2, True), (2, False)):
        show("FFMA stall", s, "yield", y, [rate([op("FFMA", s, y)], w) for w in CROWDS])
    show("warp 0 with warp w", [rate([op("FFMA")], [0, w]) for w in range(1, 12)])
    for s, y in ((1, False), (1, True), (2, False), (2, True), (4, False), (4, True)):
        for every in (1, 8):
            unit = ([op("FFMA")] * (every - 1) + [op("FFMA", s, y)]) * (16 // every)
            body = [x for k in range(12) for x in (stamp(k, 1), *unit)]
            t = warm(body, ONE_PARTITION)[:, 0, :12]
            show("order: stall", s, "yield", y, "every", every, t - t.min())
    for warps in (1, 2, 3, 6):
        body = [op("S2R.VIRTID", 2, d=55, w=0), stamp(1, wait=1), *loop(nops(8, 11), 200)]
        t = stamps(body, warps, 132 * 5)[:, 0]
        here = t[t[:, 0] >> 20 & 255 == t[0, 0] >> 20 & 255]
        show(
            "warps per block",
            warps,
            "slots",
            here[:, 0] >> 8 & 63,
            "start",
            here[:, 1] - here[0, 1],
        )


def banks():
    sources = {"e": (4, 6, 8), "o": (5, 7, 9), "z": (RZ,) * 3}

    def fma(kinds, name="FFMA", **control):
        return op(
            name,
            **{f: sources[k][i] for i, (f, k) in enumerate(zip("abc", kinds, strict=True))},
            **control,
        )

    for name in ("FFMA", "IADD3", "IMAD"):
        for kinds in ("ezz", "eoz", "eez", "eze", "zee", "eeo", "eoe", "oee", "eee"):
            show(
                name,
                kinds,
                "stall 1-4",
                [rate([fma(kinds, name, s=s)]) for s in (1, 2, 3, 4)],
                "burst",
                [span([fma(kinds, name)] * n + nops(8)) - 8 for n in range(1, 7)],
            )
    show("same register thrice, twice", rate([op("FFMA", b=4, c=4)]), rate([op("FFMA", b=4)]))
    for reuse in range(8):
        show(
            "eee reuse",
            reuse,
            [rate([fma("eee", reuse=reuse)], w) for w in (1, [0, 4])],
            "stall 2",
            [rate([fma("eee", reuse=reuse, s=2)], w) for w in (1, [0, 4])],
        )
    for name in ("NOP", "UIADD3", "MOV.imm", "IADD3", "FADD", "MUFU.EX2", "LDS"):
        between = op(name, d=20, a=5, b=7)
        show("reuse across", name, [rate([fma("eee", reuse=r)] * 7 + [between]) for r in (0, 7)])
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
    for title, (names, registers, reuses, stalls) in pools.items():
        for _ in range(60):
            rows = [
                (
                    rng.choice(names),
                    *rng.choices(registers, k=3),
                    rng.randrange(8) * reuses,
                    rng.choice(stalls),
                )
                for _ in range(rng.choice((3, 4, 6, 8)))
            ]
            pattern = [op(n, s, a=a, b=b, c=c, reuse=r) for n, a, b, c, r, s in rows]
            show(
                title, rate(pattern), rate(pattern, [0, 4]), *(",".join(map(str, r)) for r in rows)
            )


def branch_kinds(s=5, y=False):
    return {
        "taken next": [op("BRA", s, y, to=0)],
        "taken skip 1": [op("BRA", s, y, to=1), *nops(1)],
        "taken skip 7": [op("BRA", s, y, to=7), *nops(7)],
        "guard off": [op("BRA", s, y, p=FALSE, to=0)],
        "operand off": [op("BRA.P1", s, y, to=0)],
        "BRA.DIV": [op("BRA.DIV", s, y, to=0)],
        "BSSY": [op("BSSY", s, y, to=0)],
        "BSSY BSYNC": [op("BSSY", 1, to=1), op("BSYNC", s, y)],
        "BSSY NOP11 BSYNC": [op("BSSY", 1, to=2), *nops(1, 11), op("BSYNC", s, y)],
        "WARPSYNC.ALL": [op("WARPSYNC.ALL", s, y)],
        "WARPSYNC": [op("WARPSYNC", s, y, a=10)],
        "YIELD": [op("YIELD", s, y)],
        "EXIT off": [op("EXIT", s, y, p=FALSE)],
        "BREAK off": [op("BREAK", s, y, p=FALSE)],
        "BSSY BREAK": [op("BSSY", 1, to=1), op("BREAK", s, y)],
        "CALL": [op("CALL", s, y, to=0)],
        "CALL off": [op("CALL", s, y, p=FALSE, to=0)],
        "BRX": [op("BRX", s, y, to=0)],
        "RET": [op("RET", s, y, to=0)],
    }


BRANCH_SETUP = [*member(1, 1, 0), op("MOV.imm", 6, d=10, imm=-1)]


def branches():
    show(
        "cycles each: by stall 1, 2, 5, 6, 8, 11; at stall 5 by warps",
        CROWDS,
        "; followed by NOP11",
    )
    for name, pattern in branch_kinds().items():
        by_stall = [rate(branch_kinds(s)[name], 1, BRANCH_SETUP) for s in (1, 2, 5, 6, 8, 11)]
        by_warps = [rate(pattern, w, BRANCH_SETUP) for w in CROWDS]
        show(name, by_stall, by_warps, rate(pattern + nops(1, 11), 1, BRANCH_SETUP) - 11)
    for name in ("taken skip 1", "guard off", "BSSY BSYNC"):
        pattern = branch_kinds()[name] + [op("FFMA")] * 14
        show(name, "and 14 FFMA", [rate(pattern, w) for w in CROWDS])


def targets():
    show("cycles from a taken branch (stall 5) to the instruction j past its target, less j")
    for gap in (0, 40):
        for offset in range(8):
            jump = [op("BRA", 5, to="t"), *nops(gap), align(offset), "t"]
            show("gap", gap, "offset", offset, [span(jump + nops(j)) - j for j in range(0, 24, 1)])
    show("loop of n NOPs at stall s: cycles per pass beyond the stall counts, by offset 0..7")
    for s, warps in ((1, 1), (2, 1), (4, 1), (1, 4)):
        for n in (0, 1, 2, 4, 6, 10, 14, 22, 30, 62, 126):
            passes = [
                [span(loop(nops(n, s), k, offset=o), warps) for k in (8, 40)] for o in range(8)
            ]
            show(
                "s",
                s,
                "warps",
                warps,
                "n",
                n,
                [round((b - a) / 32 - 18 - n * s, 1) for a, b in passes],
            )


def divergence():
    diamond = [
        op("BSSY", 6, to="end"),
        stamp(0, 6),
        op("BRA", 5, p=0, to="else"),
        stamp(1, 6),
        *nops(4, 10),
        stamp(2, 6),
        op("BRA", 5, to="join"),
        "else",
        stamp(1, 6),
        *nops(4, 10),
        stamp(2, 6),
        "join",
        op("BSYNC", 5),
        "end",
        stamp(3),
    ]
    skip = [
        op("BSSY", 6, to="end"),
        stamp(0, 6),
        op("BRA", 5, p=0, to="join"),
        stamp(1, 6),
        *nops(4, 10),
        stamp(2, 6),
        "join",
        op("BSYNC", 5),
        "end",
        stamp(3),
    ]
    for title, body in (("if-else", diamond), ("if", skip)):
        for mask in (
            0,
            2**32 - 1,
            1,
            2**31,
            0xFFFF,
            0xFFFF0000,
            2**32 - 2,
            2**31 - 1,
            0x1FFFF,
            0x7FFF,
        ):
            t = warm(body, 1, member(0, 1, mask))[0]
            sides = {
                mask >> lane & 1: since(t[lane], 0, 4).clip(-1, 9999).tolist() for lane in range(32)
            }
            show(title, f"taken {mask:08x}", sides)
    shapes = {
        "if": [op("BSSY", 1, to=3), op("BRA", 5, p=0, to=1), *nops(1), op("BSYNC", 5)],
        "if-else": [
            op("BSSY", 1, to=5),
            op("BRA", 5, p=0, to=2),
            *nops(1),
            op("BRA", 5, to=1),
            *nops(1),
            op("BSYNC", 5),
        ],
        "if, WARPSYNC.ALL": [op("BRA", 5, p=0, to=1), *nops(1), op("WARPSYNC.ALL", 5)],
    }
    for title, pattern in shapes.items():
        for mask in (0, 2**32 - 1, 1, 0xFFFF, 2**32 - 2):
            show(title, f"{mask:08x}", [rate(pattern, w, member(0, 1, mask)) for w in CROWDS])
    for leaving in (0, 1, 3, 7, 15, 31):
        body = [
            op("LOP3.and", 6, d=3, a=1, imm=leaving),
            op("IADD3.imm", 6, d=3, a=3, imm=32 - leaving),
            op("BSSY", 6, to="end"),
            stamp(0, 6),
            align(),
            "top",
            op("ISETP.NE", 2, a=3, imm=1),
            op("IADD3.imm", 11, d=3, a=3, imm=-1),
            op("BRA", 5, p=0, to="top"),
            stamp(1, 6),
            op("BSYNC", 5),
            "end",
            stamp(2),
        ]
        t = warm(body)[0]
        show(
            "32-pass loop, early leavers",
            leaving,
            "left at",
            since(t)[: leaving + 1, 0],
            "joined",
            since(t)[0, 1],
        )
    for ways in (1, 2, 4, 8):
        setup = [op("LOP3.and", 6, d=4, a=1, imm=ways - 1), op("IMAD.imm", 6, d=4, a=4, imm=32)]
        body = [
            op("BSSY", 6, to="end"),
            stamp(0, 6),
            op("BRX", 5, to=0),
            *[stamp(1, 6), op("BRA", 5, to="join")] * 8,
            "join",
            op("BSYNC", 5),
            "end",
            stamp(2),
        ]
        show("BRX ways", ways, since(warm(body, 1, setup)[0, :ways], 0, 3))
    for title, middle in (
        ("MUFU wait", [op("MUFU.EX2", 2, w=0), op("NOP", wait=1)]),
        ("YIELD", [op("YIELD", 5)]),
        ("yield bit", [op("NOP", 5, True)]),
    ):
        path = [x for k in (1, 2, 3) for x in (stamp(k, 6), *middle)]
        body = [
            op("BSSY", 6, to="end"),
            stamp(0, 6),
            op("BRA", 5, p=0, to="else"),
            *path,
            op("BRA", 5, to="join"),
            "else",
            *path,
            "join",
            op("BSYNC", 5),
            "end",
            stamp(4),
        ]
        show("both paths hold", title, since(warm(body, 1, member(0, 1, 0xFFFF))[0, [0, 31]], 0, 5))
    for mask in (0, 1, 0xFFFF, 2**31 - 1):
        t = stamps(
            [
                op("S2R.LANEID", 2, d=1, w=0),
                op("NOP", wait=1),
                *member(0, 1, mask),
                stamp(0, 6),
                op("EXIT", 5, p=0),
                stamp(1),
            ]
        )
        show(f"EXIT of lanes {mask:08x}", since(t[0, 31], 0, 2) - 6)


def barriers():
    for s in (1, 6, 8):
        show(
            "BAR.SYNC stall",
            s,
            {w: rate([op("BAR.SYNC", s), *nops(1, 8)], w) for w in (1, 2, 3, 4, 8, 16, 32)},
            "with NOP8",
        )
    show(
        "BAR.SYNC back to back", {w: rate([op("BAR.SYNC", 8)], w) for w in (1, 2, 3, 4, 8, 16, 32)}
    )
    reduction = [op("BAR.RED", 6), op("B2R", 2, w=0), op("NOP", wait=1)]
    show("BAR.RED, B2R, wait", {w: rate(reduction, w) for w in (1, 2, 4, 8, 16, 32)})
    show(
        "BAR.ARV", {w: rate([op("BAR.ARV", 2, bits=1 << 54 | 32 << 42)], w) for w in (1, 2, 4, 16)}
    )
    show("one warp arrives late: cycles from its BAR to each warp's next issue")
    for name in ("BAR.SYNC", "BAR.RED"):
        for warps in (1, 2, 4, 8, 16, 32):
            for late in sorted({0, warps - 1}):
                body = [
                    op("BRA", 5, p=NOT | 0, to="meet"),
                    *nops(30, 11),
                    "meet",
                    stamp(0, 6),
                    op(name, 6),
                    *nops(1),
                    stamp(1),
                ]
                t = warm(body, warps, member(0, 2, 1 << late))[:, 0]
                show(name, "warps", warps, "late", late, t[:, 1] - t[late, 0] - 7)
    for name in ("NOP", "FFMA", "IADD3", "IMAD", "UIADD3", "UMOV", "MUFU.EX2", "LDS", "CS2R.clock"):
        passed = []
        for s, n in ((1, 1), (1, 3), (6, 1), (6, 8)):
            body = [
                op("BRA", 5, p=0, to="meet"),
                *nops(30, 11),
                "meet",
                stamp(0, 6),
                op("BAR.SYNC", s),
                *[op(name)] * n,
                stamp(1),
            ]
            passed.append(int(since(warm(body, 2, member(0, 2, 1))[0, 0])[0]) - 6)
        show("early warp, (BAR stall, count) = (1,1) (1,3) (6,1) (6,8) of", name, passed)
    arrive = 1 << 54 | 32 << 42
    show("BAR.ARV then n NOP", [span([op("BAR.ARV", 2, bits=arrive), *nops(n)]) for n in range(9)])
    for s in (1, 2, 4, 5, 6, 8, 11):
        show(
            "alone, stall", s, "then n NOP", [span([op("BAR.SYNC", s), *nops(n)]) for n in range(9)]
        )
    pair = 1 << 54 | 64 << 42
    body = [
        op("BRA", 5, p=0, to="wait"),
        *nops(30, 11),
        stamp(0, 6),
        op("BAR.ARV", 6, bits=pair),
        op("BRA", 5, to="end"),
        "wait",
        op("BAR.SYNC", 6, bits=pair),
        "end",
        *nops(1),
        stamp(1),
    ]
    t = warm(body, 2, member(0, 2, 1))[:, 0]
    show("BAR.ARV to the waiter's next issue", t[0, 1] - t[1, 0] - 7)
    for name in ("LDS", "MUFU.EX2"):
        show(
            "BAR.SYNC behind n",
            name,
            [span([op(name)] * n + [op("BAR.SYNC", 6), *nops(1)]) - 1 for n in range(8)],
        )


def jump_chain(lines, stride=8):
    """Visit `lines` slots, `stride` instructions apart, in a shuffled order."""
    order = random.Random(2).sample(range(lines), lines)
    after = dict(zip(order, [*order[1:], lines], strict=True))
    slots = [
        x
        for i in range(lines)
        for x in (f"j{i}", op("BRA", 5, to=f"j{after[i]}"), *nops(stride - 1))
    ]
    return [op("BRA", 5, to=f"j{order[0]}"), align(), *slots, f"j{lines}"]


def instruction_caches():
    for kb in (1, 2, 4, 8, 12, 16, 20, 24, 28, 32, 36, 48, 64, 96, 112, 128, 144, 192, 256):
        n = 64 * kb
        straight = [round(span(loop([op("FFMA")] * n, 4), w) / (4 * n), 2) for w in (1, 4, 16)]
        jumps = [round(span(loop(jump_chain(n // k, k), 4)) / (4 * n // k), 1) for k in (8, 64)]
        show(kb, "KB: per FFMA with 1, 4, 16 warps", straight, "per jump at 128 B, 1 KB", jumps)


def constant(name, address, bank=3, **control):
    bits = address << 38 | bank << 54
    if name == "ULDC":
        return [op("ULDC.at", 2, bits=bits)]
    return [op("LDC.at", 2, w=0, bits=bits, **{"a": RZ} | control), op("NOP", wait=1)]


def constant_caches():
    for name in ("LDC", "ULDC"):
        for stride in (32, 64, 256):
            row = {}
            for size in (1024, 2048, 2560, 4096, 8192, 16384, 32768):
                reads = [x for at in range(0, size, stride) for x in constant(name, at)]
                row[size] = round(span(reads) * stride / size, 1)
            show(name, "stride", stride, "cycles by footprint", row)
    for stride in (4, 64):
        for distinct in (1, 2, 4, 8, 16, 32):
            setup = [
                op("LOP3.and", 6, d=4, a=1, imm=distinct - 1),
                op("IMAD.imm", 6, d=4, a=4, imm=stride),
            ]
            read = constant("LDC", 0, a=4)
            show(
                "LDC stride",
                stride,
                "addresses",
                distinct,
                "chained",
                rate(read, 1, setup) - 1,
                "independent, 1 and 4 warps",
                [rate(read[:1], w, setup) for w in (1, 4)],
            )


def by_warp(paths):
    """Warp `w` runs `paths[w]`. Returns the stamps of those warps, in the order given."""
    choose = [
        x for w in paths for x in (op("ISETP.NE", 13, a=2, imm=w), op("BRA", 5, p=NOT, to=f"w{w}"))
    ]
    meet = [op("BAR.SYNC", 6), *nops(4, 6)]
    code = [
        x
        for w, path in paths.items()
        for x in (align(), f"w{w}", *meet, *path, op("BRA", 5, to="end"))
    ]
    return warm([*choose, *code, "end"], list(paths))[:, 0]


def delay(cycles):
    return nops(cycles // 8, 8) + nops(cycles % 8 > 0, cycles % 8)


def preference():
    show("three warps become ready while a fourth holds the scheduler: (last issue, next issue)")
    for first in ("NOP", "YIELD"):
        for *waiting, hog in itertools.permutations(ONE_PARTITION):
            pause = [op(first, 0 if first == "NOP" else 5), op("NOP", 0), op("NOP", 0)]
            paths = {
                w: [*delay(8 * i), stamp(0, 1), pause[i], stamp(1, 1), *nops(20), stamp(2)]
                for i, w in enumerate(waiting)
            }
            t = by_warp(
                paths | {hog: [*delay(26), stamp(0, 1), *nops(60), stamp(1, 1), op("NOP", 0)]}
            )[:, :2]
            show("first pauses by", first, "warps", waiting, "holder", hog, t - t.min())
    show("runs of k instructions that end in a pause: the order in which warps get the scheduler")
    for count in (2, 3, 4, 8):
        for k, s in ((2, 1), (3, 1), (4, 1), (8, 1), (4, 4), (4, 8), (4, 13)):
            run = [x for i in range(24) for x in (stamp(i, 1), *nops(k - 2), op("NOP", s, True))]
            t = warm(run, range(0, 4 * count, 4))[:, 0, :24]
            order = "".join(str(i // 24) for i in (t - t[0, 0]).argsort(axis=None))
            show("warps", count, "k", k, "stall", s, order, "cycles", int(t.max() - t.min()))


def sharing():
    show("a second warp of the partition while the first waits: its stamps after each instruction")
    hogs = {
        "8 MUFU": [op("MUFU.EX2")] * 8,
        "ULDC misses": [x for at in range(0, 8192, 512) for x in constant("ULDC", at)],
    }
    for title, hog in hogs.items():
        for name in ("FFMA", "MUFU.EX2", "LDS", "ULDC"):
            other = [
                *delay(24),
                stamp(0, 1),
                *[x for k in range(1, 7) for x in (op(name), stamp(k, 1))],
            ]
            t = by_warp({0: [stamp(0), *hog, stamp(1)], 4: other})
            show(title, "took", t[0, 1] - t[0, 0], name, t[1, :7] - t[0, 0])
    for warps in (2, 4, 8):
        t = warm(
            [stamp(0, 1), *[x for k in range(1, 6) for x in (op("MUFU.EX2"), stamp(k, 1))]],
            range(0, 4 * warps, 4),
        )[:, 0, :6]
        show("MUFU from", warps, "warps", t - t.min())
    show("extra cycles of one instruction among 23 FFMA; FFMA sources none, even, odd, both;")
    show("each with FFMA results to even, odd, alternating registers")
    guests = {
        "MUFU": op("MUFU.EX2", d=24, b=6),
        "MUFU RZ": op("MUFU.EX2", d=24, b=RZ),
        "LDS": op("LDS", d=24),
        "LDS.64": op("LDS", d=24, bits=2 << 72),
        "LDS.128": op("LDS", d=24, bits=4 << 72),
        "LDS R": op("LDS.at", d=24, a=10),
        "STS": op("STS", a=10, b=12),
        "STS.128": op("STS", a=10, b=12, bits=4 << 72),
        "LDG": op("LDG", d=24, a=14),
        "SHFL": op("SHFL", d=24),
        "LDC": op("LDC", d=24),
        "DADD": op("DADD", d=24, a=RZ),
        "HFMA2.MMA": op("HFMA2.MMA", d=24, a=RZ, b=RZ),
        "IADD3": op("IADD3", d=24, a=RZ, b=RZ),
        "CS2R.zero": op("CS2R.zero", d=24),
        "IMAD.WIDE": op("IMAD.WIDE", d=24, a=RZ, b=RZ),
    }
    pointer = [op("LDC.64", 2, d=14, w=0), op("ULDC.desc", 13, wait=1)]
    for title, guest in guests.items():
        extra = [
            [
                round(
                    rate(
                        [guest, *[op("FFMA", a=a, b=b, d=dests[i % 2]) for i in range(23)]],
                        1,
                        pointer,
                    )
                    - 24,
                    1,
                )
                for dests in ((16, 16), (17, 17), (16, 17))
            ]
            for a, b in ((RZ, RZ), (4, RZ), (RZ, 7), (4, 7))
        ]
        counter = 113 if title.startswith("STS") else 110  # a store has only a read counter
        wake = (
            span(
                [
                    guest._replace(word=guest.word & ~(7 << counter)),
                    *[op("FFMA")] * 8,
                    op("NOP", wait=1),
                ],
                1,
                pointer,
            )
            - 1
        )
        show(title, extra, "wake-up with 8 FFMA behind it", wake)
    for name in ("IMAD.WIDE", "IMAD.HI", "CS2R.zero", "DADD", "HFMA2.MMA"):
        show(
            name,
            "by stall 1..8, then NOP",
            [rate([op(name, s), *nops(1)]) for s in range(1, 9)],
            "stall 6 by warps on a partition",
            [rate([op(name, 6), *nops(1)], range(0, 4 * n, 4)) for n in (2, 3, 4)],
        )


def fetch():
    for n in (192, 256, 288, 320, 352, 384, 416, 448, 480, 512, 640, 1024):
        short, long = (span(loop(nops(n), k)) for k in (4, 12))
        show("loop of", n, "NOPs: branch cost", (long - short) / 8 - n - 13)
    for lines in range(32, 72, 4):
        short, long = (span(loop(jump_chain(lines), k)) for k in (4, 12))
        show(lines, "shuffled lines: per jump", round(((long - short) / 8 - 33) / lines, 1))
    show("cost of a forward jump of k lines, after a pause, in a loop of the given size")
    for kb in (24, 96):
        for pause in (0, 7):
            row = {}
            for k in (1, 2, 3, 4, 5, 6, 8, 12):
                unit = [
                    *nops(pause, 11),
                    op("BRA", 5, to=8 * k - pause - 1),
                    *nops(8 * k - pause - 1),
                ]
                n = 8 * kb // k
                row[k] = round(span(loop([align(), *unit * n], 2)) / (2 * n) - 11 * pause, 1)
            show(kb, "KB, pause", 11 * pause, row)
    for kb in (24, 96):
        t = by_warp({w: [stamp(0), *loop(nops(16 * kb), 8, f"l{w}"), stamp(1)] for w in range(4)})
        show(
            "four partitions in separate loops,",
            kb,
            "KB in all: per NOP",
            (since(t)[:, 0] / (128 * kb)).round(2),
        )


def ncu_tail():
    """What a launch pays before its first instruction and after its last."""
    pointer = [op("LDC.64", 2, d=4, w=0), op("ULDC.desc", 13), op("NOP", wait=1)]
    load, store = [op("LDG", 2, w=0), op("NOP", wait=1)], [op("STG", a=4)]
    programs = {
        "EXIT": [],
        "pointer": pointer,
        "load": pointer + load,
        "store": pointer + store,
        "load, store": pointer + load + store,
        "store, 1,100 cycles": pointer + store + loop(nops(7, 11), 11),
        "load, 1,100 cycles, store": pointer + load + loop(nops(7, 11), 11) + store,
        "EXIT in 8 KB": [op("EXIT", 5), *nops(500)],
        "EXIT in 128 KB": [op("EXIT", 5), *nops(8000)],
    }
    for title, program in programs.items():
        for _ in range(5):
            launch(program)
            show(title)


def ncu_pipes():
    """Opcode k of a launch runs 2 << k times, so each pipe counter is a bit mask of opcodes."""
    for i in range(0, len(SWEPT), 8):
        launch([op(name, 8) for k, name in enumerate(SWEPT[i : i + 8]) for _ in range(2 << k)])
        show(*SWEPT[i : i + 8])


def ncu_stalls():
    """1,024 repeats of each pattern."""
    kinds = branch_kinds()
    patterns = {
        k: kinds[k]
        for k in ("taken skip 1", "guard off", "BSSY BSYNC", "WARPSYNC.ALL", "EXIT off", "BRX")
    }
    patterns |= {
        "NOP": nops(1),
        "divergent if": [op("BSSY", 1, to=3), op("BRA", 5, p=0, to=1), *nops(1), op("BSYNC", 5)],
        "FFMA eee": [op("FFMA", b=6, c=8)],
        "FFMA IMAD": [op("FFMA"), op("IMAD")],
        "FFMA FFMA IMAD": [op("FFMA"), op("FFMA"), op("IMAD")],
        "IMAD.WIDE": [op("IMAD.WIDE")],
        "HFMA2 HFMA2.MMA": [op("HFMA2"), op("HFMA2.MMA")],
        "MUFU": [op("MUFU.EX2")],
    }
    for title, pattern in patterns.items():
        setup = [
            op("S2R.LANEID", 2, d=1, w=0),
            op("CS2R.zero", 8, d=4, wait=1),
            *member(0, 1, 0xFFFF),
            *member(FALSE, 1, 0),
        ]
        launch([*setup, *loop(pattern * 32, 32)])
        show(title)


def ncu_cold():
    wait = op("NOP", wait=1)
    bare = {
        "EXIT": [],
        "8 NOP11": nops(8, 11),
        "24 NOP": nops(24),
        "120 NOP": nops(120),
        "500 NOP": nops(500),
        "2000 NOP": nops(2000),
        "8000 NOP": nops(8000),
        "LDC": constant("LDC", 0x210, 0),
        "LDC unawaited": constant("LDC", 0x28, 0)[:1],
        "ULDC": constant("ULDC", 0x208, 0),
        "S2R": [op("S2R.TID", 2, w=0), wait],
        "STG": [op("LDC.64", 2, d=4, w=0), op("ULDC.desc", 13), op("STG.128", wait=1)],
    }
    for title, program in bare.items():
        launch(program)
        show(title)
    for warps in (4, 32):
        launch([], warps)
        show("EXIT, warps", warps)
    for step, s in ((2, 1), (8, 1), (8, 8), (32, 1), (32, 4), (128, 1)):
        body = [x for k in range(47) for x in (stamp(k, s), *nops(step - 1, s))]
        t = stamps(body)[0, 0, :47]
        show("straight code, stall", s, "stamp every", step, t[1:] - t[:-1])
    for gap in (16, 64, 256):
        body = [x for k in range(24) for x in (stamp(k), op("BRA", 5, to=gap - 2), *nops(gap - 2))]
        t = stamps(body)[0, 0, :24]
        show("jumps of", gap, t[1:] - t[:-1])
    walks = {
        0: (0x28, 0x0, 0x208, 0x210, 0x240, 0x280, 0x300, 0x400, 0x100, 0x140),
        3: (0, 32, 64, 128, 192, 256, 512, 1024, 2048, 4096, 4160, 8192),
    }
    for bank, addresses in walks.items():
        for names in (["LDC"], ["ULDC"], ["LDC", "ULDC"]):
            reads = [constant(name, at, bank) for at in addresses for name in names]
            body = [x for k, read in enumerate(reads) for x in (stamp(k), *read)]
            t = stamps([*body, stamp(len(reads))])[0, 0, : len(reads) + 1]
            show(names, "bank", bank, [hex(at) for at in addresses], t[1:] - t[:-1] - 2)


if __name__ == "__main__":
    for group in sys.argv[1:]:
        globals()[group]()
