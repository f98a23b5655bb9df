"""Typed tcgen05 traces beside published B200 measurements: `python -m validation.blackwell DIR`.

DIR holds `mma_latency.csv` and `mma_throughput.csv` of SemiAnalysisAI/microbench-blackwell.
"""

import csv
import statistics
import sys
from pathlib import Path

import smsim

_OPCODES = {
    "BF16": "UTCHMMA.BF16",
    "E4M3": "UTCQMMA",
    "S8": "UTCIMMA",
    "F4": "UTCOMMA",
    "MXF8": "UTCQMMA",
    "MXF4": "UTCOMMA",
}


def round_trip(row: dict[str, str], products: int) -> int:
    """Cycles from the first of `products`, through a commit, to the end of the wait for it."""
    blocks = int(row["CTAGroup"])
    opcode, *modifiers = _OPCODES[row["Format"]].split(".")
    shape = "x".join(row[side] for side in "MNK")
    notes = {"a": "tmem"} if row["ABLayout"] == "TS" else {}
    notes |= {"scale": "block"} if row["Format"].startswith("MX") else {}
    trace = smsim.Trace(cluster=blocks, target="sm_100a").mbarrier("done")
    with trace.rank(0):
        with trace.repeat(products):
            trace.add(".".join([opcode, *["2CTA"] * (blocks - 1), shape, *modifiers]), **notes)
        trace.add("UTCBAR", mbarrier="done").add("SYNCS.PHASECHK", mbarrier="done")
    return smsim.simulate(trace.workload()).cycles


def errors(folder: Path, kind: str, every: int = 1) -> list[float]:
    with (folder / f"mma_{kind}.csv").open() as file:
        rows = list(csv.DictReader(file))[::every]
    if kind == "latency":
        return [round_trip(row, 1) / float(row["MedianCycles"]) - 1 for row in rows]
    depths = [int(row["PipelineDepth"]) for row in rows]
    return [
        round_trip(row, depth) / depth / float(row["CyclesPerMMA"]) - 1
        for row, depth in zip(rows, depths, strict=True)
    ]


if __name__ == "__main__":
    for kind in ("latency", "throughput"):
        found = [abs(error) for error in errors(Path(sys.argv[1]), kind)]
        print(f"{kind}: mean {statistics.mean(found):.1%}, worst {max(found):.0%} of {len(found)}")
