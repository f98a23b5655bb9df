"""Captures in full and with `--sample`. They hold libraries' kernels, so none is kept here."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.speed.measure import Cost, process
from docs.reports.pages import table

_SAVING = """
import runpy, sys
sys.stdout = open("result.json", "w")
runpy.run_module("smsim", run_name="__main__")
"""
_HEADER = ("Capture", "Launches", "In full", "With `--sample`", "Times faster")
_ERRORS = ("Error of the total", "Of a launch: mean, worst")


def sampled(folder: Path, paths: Sequence[Path]) -> str:
    return table((*_HEADER, *_ERRORS), (_row(path.resolve(), folder) for path in paths))


def _row(path: Path, folder: Path) -> tuple[object, ...]:
    """A first run fills the cache for both."""
    _run(path, folder, "--sample")
    (slow, full), (quick, estimate) = _run(path, folder), _run(path, folder, "--sample")
    pairs = zip(estimate["kernels"], full["kernels"], strict=True)
    errors = [abs(ours["cycles"] / true["cycles"] - 1) for ours, true in pairs]
    return (
        f"`{path.stem}`",
        f"{len(errors):,}",
        *(
            f"{c.seconds:.0f} s, {c.cpu_seconds:.1f} CPU-s, {c.megabytes:.0f} MB"
            for c in (slow, quick)
        ),
        f"{slow.seconds / quick.seconds:.1f}",
        f"{estimate['cycles'] / full['cycles'] - 1:+.1%}",
        f"{mean(errors):.1%}, {max(errors):.1%}",
    )


def _run(path: Path, folder: Path, *options: str) -> tuple[Cost, Any]:
    cost = process([sys.executable, "-c", _SAVING, "run", path, "--json", *options], folder, 1)
    return cost, json.loads((folder / "result.json").read_text())
