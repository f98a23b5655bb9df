"""smsim's speed on typed traces and real launches, with policies, at start-up and at scale."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import mean, median

import smsim
from benchmarks.speed.measure import ROOT, best, process, smsim_command
from benchmarks.speed.workloads import WORKLOADS, write
from docs.reports.pages import table
from smsim.run.simulation import simulate_once
from validation.scoring import GROUPS, HERE, launches

_SAXPY = ROOT / "traces/saxpy.cu"
_FIXED_LATENCY = {"memory.fixed_latency": 400}
TYPED = {
    "FFMA": "FFMA R0, R0, R8, R9\nFFMA R1, R1, R8, R9\nFFMA R2, R2, R8, R9\nFFMA R3, R3, R8, R9",
    "GEMM-like": "LDG.E R6, [R4]\nSTS [R3], R6\nBAR.SYNC 0\n.unroll 4\nLDS.128 R8, [R3]\n"
    "LDS.128 R12, [R3]\n.unroll 16 as i\nFFMA R{16 + i}, R{8 + i / 4}, R{12 + i % 4}, R{16 + i}\n"
    ".end\n.end\nBAR.SYNC 0",
    "Memory-bound": "LDG.E R0, [R4]\nLDG.E R1, [R6]\nFADD R2, R0, R1\nSTG.E [R8], R2",
}
_OWN_POLICY = """
from smsim.policies import has, oldest

def pick(warps, ready):
    return warps.last if has(ready, warps.last) else oldest(warps, ready)
"""


def typed_trace(folder: Path, name: str, instructions: int) -> Path:
    """A loop on 16 warps, with about that many warp instructions."""
    path = folder / f"{name}-{instructions}.smtrace"
    path.write_text(f".warps 16\n{TYPED[name]}")
    rounds = instructions // smsim.simulate(smsim.load(path)).warp_instructions
    path.write_text(f".warps 16\n.repeat {rounds}\n{TYPED[name]}\n.end")
    return path


def _rate(path: Path, times: int = 5, **options: object) -> float:
    """Without the repeats that look for settings with no effect."""
    run = partial(simulate_once, smsim.load(path), **options)
    return run().warp_instructions / best(run, times)


def typed(folder: Path) -> str:
    rows = []
    for name in TYPED:
        long, short = typed_trace(folder, name, 2_000_000), typed_trace(folder, name, 20_000)
        fast = _rate(long, overrides=_FIXED_LATENCY)
        slow = _rate(short, 2, overrides=_FIXED_LATENCY, engine="reference")
        whole = process(smsim_command("run", long), folder)
        figures = f"{_rate(long) / 1e6:.1f}", f"{whole.seconds:.2f} s", f"{whole.megabytes:.0f} MB"
        rows.append(
            (name, *figures, f"{fast / 1e6:.1f}", f"{slow / 1e6:.3f}", f"{fast / slow:.0f}")
        )
    header = ("Trace", "Rate, M/s", "Whole command", "Peak memory", "With fixed latency")
    return table((*header, "The reference", "Times the reference"), rows)


def real_launches(folder: Path) -> str:
    rows = []
    for group in GROUPS:
        chosen = launches(["base"], [f"{group}.*"])
        count = sum(each.card["warp_instructions"] for each in chosen)
        whole = sum(best(partial(_from_file, each.path), 2) for each in chosen)
        largest = max(chosen, key=lambda each: each.card["warp_instructions"])
        cost = process(smsim_command("run", largest.path), folder)
        command = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
        times = (f"{count / whole / 1e6:.1f}", f"{whole:.1f} s")
        rows.append((f"`{group}`", len(chosen), f"{count:,}", *times, command))
    header = ("Group", "Launches", "Warp instructions", "Rate, M/s", "In all")
    return table((*header, "Command for the largest"), rows)


def _from_file(path: Path) -> None:
    smsim.simulate(smsim.load(path))


def policies(folder: Path) -> str:
    path, own = typed_trace(folder, "GEMM-like", 4_000_000), folder / "own.py"
    own.write_text(_OWN_POLICY)
    turns = [(_rate(path, 1, policy="gto"), _rate(path, 1, policy=own)) for _ in range(12)]
    cost = median(built_in / users for built_in, users in turns)
    rows = [("Time of a user's policy over the same built-in one", f"{cost:.2f}")]
    launch = HERE / "base/launches/gpu.sgemm_tiled.b1024.json"
    studies = {
        "compare": lambda jobs: smsim.compare(smsim.load(launch), jobs=jobs),
        "sweep": lambda jobs: smsim.sweep(launch, {"l2.latency": range(200, 300, 10)}, jobs=jobs),
    }
    for name, study in studies.items():
        wall = partial(best, times=1, clock=time.perf_counter)
        gain = median(wall(partial(study, 1)) / wall(partial(study, 2)) for _ in range(5))
        rows.append((f"Speed-up on two cores of `{name}`: ten runs of a cubin", f"{gain:.2f}"))
    return table(("Figure", "Factor"), rows)


def startup(folder: Path) -> str:
    cold = {"SMSIM_CACHE_DIR": str(folder / "cache")}
    costs = {
        "`smsim --help`": process(smsim_command("--help"), folder, 7),
        "`smsim run softmax`, the first time": process(
            smsim_command("run", "softmax"), folder, 1, cold
        ),
        "A first launch after that": process(
            smsim_command("run", "cluster_exchange"), folder, 1, cold
        ),
        "`smsim run softmax` again": process(smsim_command("run", "softmax"), folder, 7, cold),
    }
    return table(("Command", "Seconds"), ((name, f"{c.seconds:.2f}") for name, c in costs.items()))


def overhead(folder: Path) -> str:
    command = smsim_command("exec", Path(__file__).with_name("launching.cu"))
    printed = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
    cases = ("One block", "One block of a long kernel", "32 blocks", "132 blocks")
    rows = [
        (f"{case}, under `smsim exec`", milliseconds)
        for case, milliseconds in zip(cases, printed.stdout.split(), strict=True)
    ]
    for count in (1_000, 10_000):
        path = folder / "many.json"
        launch = {"cubin": str(_SAXPY), "grid": 1, "block": 32, "buffers": {"x": "f32x32"}}
        path.write_text(json.dumps(launch | {"launches": [{"args": [32, 1.0, "x", "x"]}] * count}))
        repeats = 10_000 // count  # so that both meet as much of the host's noise
        seconds = mean(best(partial(_from_file, path), 1) for _ in range(repeats))
        rows.append((f"One block, in a launch file of {count:,}", f"{1e3 * seconds / count:.2f}"))
    return table(("Launch", "Milliseconds each"), rows)


def scaling(folder: Path) -> str:
    inputs: dict[str, tuple[object, ...]] = {
        f"A typed trace of {count:,} warp instructions": (typed_trace(folder, "FFMA", count),)
        for count in (10**7, 10**8, 10**9)
    }
    recording = write(
        folder, "large", WORKLOADS["e_gemm_full"]._replace(blocks=1320, iterations=12)
    )
    megabytes = recording.with_name("kernel-1.traceg").stat().st_size >> 20
    inputs[f"A recorded trace of {megabytes:,} MB"] = (recording,)
    inputs["An 8192³ Triton matmul, with `--sample`"] = (
        HERE / "large/triton_matmul_8192.json",
        "--sample",
    )
    costs = {
        name: process(smsim_command("run", *words), folder, 1) for name, words in inputs.items()
    }
    rows = ((name, f"{c.seconds:.1f} s", f"{c.megabytes:.0f} MB") for name, c in costs.items())
    return table(("Input", "Whole command", "Peak memory"), rows)
