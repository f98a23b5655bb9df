"""The pictures and tables of docs/ that show examples: `make pictures`."""

import smsim
from docs.reports.pages import IMAGES, fill, table
from smsim.views.pictures.canvas import compose
from smsim.views.pictures.choice import Choice
from smsim.views.pictures.pipes import pipes_panel
from validation.scoring import launches


def policies() -> None:
    workload = smsim.load("l1_thrashing")
    smsim.compare(workload, ["lrr", "gto", "warp-limit:2", "ccws"]).plot(IMAGES / "policies.png")


def issue_order() -> None:
    workload, window = smsim.load("tiled_gemm"), (3000, 3200)
    results = smsim.compare(workload, ["lrr", "gto"], window=window)
    results.plot(IMAGES / "issue-order.png", window=window)


def difference() -> None:
    a, b = (smsim.explain(smsim.load("bank_conflicts", parameters={"width": n})) for n in (32, 33))
    smsim.diff(a, b, ("width=32", "width=33")).plot(IMAGES / "diff.png")


def stages() -> None:
    rows = []
    for launch in launches(["base"], ["sm.hgemm_specialised.stages[14]"]):
        result = smsim.simulate(smsim.load(launch.path), window=(0, 30_000))
        name = launch.name.rpartition(".")[2]
        charts, pipes = ["whole-run", "pipes", "warp-pipes"], ["tma", "tensor", "int32"]
        result.plot(IMAGES / f"{name}.png", charts, window=(20_000, 24_000), pipes=pipes)
        rows.append(
            (name, launch.card["cycles"], result.cycles, result.pipes["tensor"].utilisation)
        )
    one, four = sorted(rows)
    lines = [
        (f"`{name}`", f"{card:,}", f"{ours:,}", f"{busy:.0%}")
        for name, card, ours, busy in (one, four)
    ]
    lines.append(("Factor", f"{one[1] / four[1]:.2f}", f"{one[2] / four[2]:.2f}", ""))
    fill("hopper.md", stages=table(("Launch", "Card", "smsim", "Tensor cores busy"), lines))


def attention() -> None:
    window = (10_000, 20_000)
    workloads = [smsim.load(f"attention_{gpu}") for gpu in ("a100", "h100", "b200")]
    results = [smsim.simulate(workload, window=window) for workload in workloads]
    rows = []
    for workload, result in zip(workloads, results, strict=True):
        tensor, sfu = (result.pipes[pipe].utilisation for pipe in ("tensor", "sfu"))
        bottleneck = smsim.explain(workload).bottleneck
        rate = f"{result.machine.tensor.fma_per_cycle['fp16']:,.0f}"
        figures = f"{result.cycles:,}", f"{tensor:.0%}", f"{sfu:.0%}", f"{sfu / tensor:.2f}"
        rows.append((f"`{result.gpu}`", rate, *figures, f"`{bottleneck}`"))
    header = (
        "Chip",
        "FP16 multiply-adds a cycle",
        "Cycles",
        "Tensor busy",
        "SFU busy",
        "SFU ÷ tensor",
        "Bottleneck",
    )
    fill("attention.md", chips=table(header, rows))
    choice = Choice(span=window, pipes=["tensor", "sfu", "fp32"])
    panels = [
        pipes_panel(result, choice, f"{result.machine.title}: {result.cycles:,} cycles in all")
        for result in results
    ]
    title = "One attention loop on three chips: how busy each pipe is, from 0 to 100%"
    compose(title, panels, IMAGES / "attention.png")


def waves() -> None:
    (launch,) = launches(["base"], ["gpu.hgemm_specialised.*"])
    smsim.simulate(smsim.load(launch.path)).plot(IMAGES / "waves.png", ["pipes", "blocks"])


if __name__ == "__main__":
    for draw in (policies, issue_order, difference, stages, attention, waves):
        draw()
