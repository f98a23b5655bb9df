"""This checkout against the first release. They take turns, each with all the cores."""

import subprocess
from pathlib import Path
from sys import executable

from benchmarks.speed.measure import ROOT, Cost, compile_bytecode, process, smsim_command
from benchmarks.speed.own import TYPED, typed_trace
from docs.reports.pages import table
from validation.scoring import GROUPS, launches

RELEASE = "cfd49c0"
_EACH = "import smsim, sys\nfor path in sys.argv[2:]: getattr(smsim, sys.argv[1])(smsim.load(path))"
_EXPLAINED = {"sm": ["*"], "gpu": ["gelu.*", "histogram.*", "saxpy.*", "triton_matmul_tma.*"]}


def side_by_side(folder: Path) -> str:
    old = folder / "release"
    old.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "x"], cwd=old, input=archive.stdout, check=True)
    compile_bytecode(old)

    def cost(tree: Path, command: list[object]) -> Cost:
        own = {"PYTHONPATH": str(tree), "SMSIM_CACHE_DIR": str(folder / f"cache-{tree.name}")}
        return process(command, folder, 1, own)

    def in_turn(command: list[object], times: int = 2) -> list[Cost]:
        turns = [[cost(tree, command) for tree in (old, ROOT)] for _ in range(times)]
        return list(map(min, zip(*turns, strict=True)))

    costs = {"A first run of a cubin": in_turn(smsim_command("run", "cluster_exchange"), 1)}
    traces = [typed_trace(folder, name, 30_000_000) for name in TYPED]
    costs["Three typed traces"] = in_turn(_each("simulate", traces))
    for group in GROUPS:  # the first turn also disassembles them
        paths = [each.path for each in launches(["base"], [f"{group}.*"])]
        costs[f"The `{group}` launches"] = in_turn(_each("simulate", paths))
    for group, names in _EXPLAINED.items():
        paths = [each.path for each in launches(["base"], [f"{group}.{name}" for name in names])]
        costs[f"`explain` on {len(paths)} `{group}` launches"] = in_turn(_each("explain", paths))
    rows = (
        (name, f"{then.seconds:.1f} s", *(f"{b / a:.2f}" for a, b in zip(then, now, strict=True)))
        for name, (then, now) in costs.items()
    )
    return table(("Work", "The release", "Time now, over that", "CPU time", "Peak memory"), rows)


def _each(function: str, paths: list[Path]) -> list[object]:
    return [executable, "-c", _EACH, function, *paths]
