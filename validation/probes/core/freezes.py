"""Probes of what an instruction that is held up after its issue takes from the other warps."""

import random

from assembler import RZ, nops, op
from timing import partition, rate, show

NO_SOURCES = {"a": RZ, "b": RZ}


def suspects(s=1):
    """Short sequences, whose last instruction has the stall count `s`."""
    fma, product = op("FFMA", **NO_SOURCES), op("IMAD", **NO_SOURCES)
    even, pairs = op("FFMA", b=6, c=8), {"a": 4, "b": 8, "c": 12}
    leads = {
        "FFMA": ([], fma),
        "FFMA eee": ([], even),
        "2 FFMA eee": ([even], even),
        "4 FFMA eee": ([even] * 3, even),
        "4 FFMA eeo": ([op("FFMA", b=6, c=9)] * 3, op("FFMA", b=6, c=9)),
        "2 IMAD": ([product], product),
        "2 IADD3": ([op("IADD3")], op("IADD3")),
        "FFMA IMAD": ([fma], product),
        "2 FFMA IMAD": ([fma] * 2, product),
        "3 FFMA IMAD": ([fma] * 3, product),
        "IMAD 2 FFMA IMAD": ([product, fma, fma], product),
        "FFMA HFMA2": ([fma], op("HFMA2")),
        "HFMA2 FFMA": ([op("HFMA2")], fma),
        "HFMA2 eee": ([], op("HFMA2", b=6, c=8)),
        "HFMA2.MMA eee": ([], op("HFMA2.MMA", b=6, c=8)),
        "HFMA2.MMA 2 FFMA": ([op("HFMA2.MMA"), fma], fma),
        "IMAD.WIDE": ([], op("IMAD.WIDE")),
        "IMAD.WIDE three": ([], op("IMAD.WIDE", c=12)),
        "IMAD.WIDE off": ([], op("IMAD.WIDE", p=4)),
        "IMAD.HI": ([], op("IMAD.HI")),
        "DADD": ([], op("DADD", c=8)),
        "DFMA two": ([], op("DFMA")),
        "DFMA three": ([], op("DFMA", **pairs)),
        "DFMA three, two alike": ([], op("DFMA", c=4)),
        "DFMA three, reused": ([op("DFMA", 2, reuse=7, **pairs)], op("DFMA", **pairs)),
        "DSETP": ([], op("DSETP")),
        "DADD 2 FFMA": ([op("DADD"), fma], fma),
        "HMMA": ([], op("HMMA")),
        "HMMA 4 FFMA": ([op("HMMA"), *[op("FFMA", d=24)] * 3], op("FFMA", d=24)),
        "CS2R.zero": ([], op("CS2R.zero")),
        "MUFU": ([], op("MUFU.EX2")),
        "STS.128": ([], op("STS", a=10, b=12, bits=4 << 72)),
        "LDS.128": ([], op("LDS", bits=4 << 72)),
    }
    return {
        name: [*lead, last._replace(word=last.word + ((s - 1) << 105))]
        for name, (lead, last) in leads.items()
    }


def freezes():
    """The pause leaves the scheduler idle, so further warps add only what stops its clock."""
    pause = nops(3, 11)
    show("cycles beyond the stall counts: by last stall 1, 2, 3, 4, 6; at stall 4 by warps 2, 3, 4")
    for name, unit in suspects().items():
        lead = sum((each.word >> 105) & 15 for each in unit[:-1]) + 33
        alone = [rate(suspects(s)[name] + pause) - lead - s for s in (1, 2, 3, 4, 6)]
        crowded = [rate(suspects(4)[name] + pause, partition(n)) - lead - 4 for n in (2, 3, 4)]
        show(name, [round(x, 1) for x in alone], [round(x, 1) for x in crowded])


def crowds():
    """Random periodic sequences by 1, 2 and 4 warps of a partition: name, a, b, c, stall, yield."""
    singles, pairs = [4, 5, 6, 7, 8, 9, RZ], [4, 6, 8, 12, RZ]
    pools = {
        "halves": (["FFMA", "FFMA", "IMAD", "IADD3"], [RZ]),
        "banks": (["FFMA", "FFMA", "FFMA", "IADD3"], singles),
        "wide": (["FFMA", "IMAD.WIDE", "IMAD", "IADD3", "IADD3"], [RZ]),
        "doubles": (["DFMA", "DFMA", "FFMA", "IADD3"], pairs),
        "packed": (["HFMA2", "HFMA2.MMA", "FFMA", "IADD3"], singles),
        "guests": (["FFMA"] * 6 + ["IADD3", "MUFU.EX2", "STS", "LDS.at"], singles),
        "products": (["FFMA", "FFMA", "IMAD", "IADD3", "IADD3", "HMMA"], [4, 8, 12, RZ]),
    }
    rng = random.Random(3)

    def draw(names, registers):
        name, stall = rng.choice(names), rng.choice((1, 1, 1, 2, 2, 4))
        sources = [4, 8, 12] if name == "HMMA" else rng.choices(registers, k=3)
        return name, *sources, stall, int(stall > 2 or rng.random() < 0.1)

    for title, pool in pools.items():
        for _ in range(30):
            rows = [draw(*pool) for _ in range(rng.choice((4, 6, 8, 12)))]
            pattern = [op(n, s, bool(y), a=a, b=b, c=c) for n, a, b, c, s, y in rows]
            rates = (rate(pattern, partition(n)) for n in (1, 2, 4))
            show(title, *rates, *(",".join(map(str, row)) for row in rows))
