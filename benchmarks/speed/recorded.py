"""smsim beside Accel-Sim, on traces that both read."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.speed.measure import process, smsim_command
from benchmarks.speed.workloads import WORKLOADS, write
from docs.reports.pages import table


class Theirs(NamedTuple):
    """A run of Accel-Sim."""

    cpu_seconds: float
    megabytes: float


_RECORDED = {
    "a_ffma": Theirs(325.8, 5001),
    "b_gemm": Theirs(337.6, 3045),
    "c_stream": Theirs(286.3, 513),
    "d_chain": Theirs(294.6, 492),
    "e_gemm_full": Theirs(320.0, 1349),
}
"""docs/speed.md says how they were measured."""
_BEST_CASE = ("-gpgpu_n_clusters", 1, "-gpgpu_n_cores_per_cluster", 1, "-gpgpu_n_mem", 1)
_BEST_CASE += ("-gpgpu_memory_partition_indexing", 0)  # its usual hash needs 16 channels
_WHOLE_CHIP = ("-gpgpu_n_clusters", 132, "-gpgpu_n_cores_per_cluster", 1)
_HEADER = (
    *("Workload", "SMs", "Warp instructions", "Accel-Sim", "Its memory"),
    *("smsim", "Its CPU time", "Its memory", "Times faster"),
)


def recorded(
    folder: Path, accelsim: Path | None, configs: Sequence[Path], traces: Path | None
) -> str:
    rows, factors = [], {1: [], 132: []}
    for name, synthetic in WORKLOADS.items():
        path = write(traces or folder, name, synthetic).resolve()
        sms = 132 if synthetic.blocks > 2 else 1
        theirs = _run(accelsim, configs, path, sms) if accelsim else _RECORDED[name]
        ours = process(smsim_command("run", path, "--gpu", "h100", "--sms", sms), folder)
        factors[sms].append(theirs.cpu_seconds / ours.seconds)
        count = synthetic.blocks * synthetic.warps * synthetic.instructions
        own = f"{ours.seconds:.2f} s", f"{ours.cpu_seconds:.2f} s", f"{ours.megabytes:,.0f} MB"
        other = f"{theirs.cpu_seconds:.0f} s", f"{theirs.megabytes:,.0f} MB"
        cells = f"{count:,}", *other, *own, f"{factors[sms][-1]:.0f}"
        rows.append((f"`{name}`", sms, *cells))
    one, all_of_them = map(geometric_mean, factors.values())
    source = "ran side by side" if accelsim else "did not run: its figures are the recorded ones"
    return (
        f"{table(_HEADER, rows)}\n\nsmsim is {one:.0f} times faster on one SM, as a geometric "
        f"mean, and {all_of_them:.0f} times on 132.\nAccel-Sim {source}."
    )


def _run(accelsim: Path, configs: Sequence[Path], path: Path, sms: int) -> Theirs:
    options = [word for config in configs for word in ("-config", config.resolve())]
    chip = _BEST_CASE if sms == 1 else _WHOLE_CHIP
    cost = process([accelsim.resolve(), "-trace", path, *options, *chip], path.parent, times=1)
    return Theirs(cost.cpu_seconds, cost.megabytes)
