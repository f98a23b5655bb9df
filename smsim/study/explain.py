"""Finding the bottleneck by experiment: run again with each resource relieved in turn."""

from collections.abc import Mapping
from typing import Any

from smsim.machine import Gpu
from smsim.results.explanation import Experiment, Explanation
from smsim.results.result import Result
from smsim.results.tally import Progress
from smsim.run.simulation import machine_for
from smsim.study.findings import findings_of
from smsim.study.links import binding_link
from smsim.study.producers import waits_of
from smsim.study.reliefs import (
    CHAIN,
    is_saturated,
    issue_cycles,
    only_dependencies,
    reliefs_for,
)
from smsim.study.roofline import roofline_of
from smsim.study.search import TIE, Search
from smsim.study.trials import Bench, Trial
from smsim.workload import Workload


def explain(
    workload: Workload,
    *,
    gpu: Gpu | None = None,
    overrides: Mapping[str, object] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Explanation:
    """Find the faults whose mending saves most cycles, and the resource whose relief does.

    `options` are those of `simulate`.
    """
    machine = machine_for(workload, gpu, overrides)
    bench = Bench(machine, jobs, progress, options)
    bench.expect(unhindered := Trial(workload, only_dependencies(machine)))
    result = bench.run_as_it_is(workload)
    (chain,) = bench.run([unhindered])
    bounds = _bounds(result) | {CHAIN: min(chain.cycles, result.cycles)}
    waits = waits_of(result)
    search = Search(workload, result, reliefs_for(result, waits, chain), bounds, bench)
    findings, notes = findings_of(workload, result, bench)
    search.try_resources()
    best = _bottleneck(result, search.experiments)
    is_bandwidth = best.resource == "memory_bandwidth"
    link = binding_link(workload, result, best.saved, bench) if is_bandwidth else None
    search.try_parts()
    bench.finish()
    return Explanation(
        result,
        best.resource,
        tuple(search.experiments),
        bounds,
        roofline_of(result),
        findings=tuple(findings),
        link=link,
        waits=tuple(waits),
        skipped=search.skipped,
        runs=bench.runs,
        notes=tuple(notes),
    )


def _bottleneck(result: Result, experiments: list[Experiment]) -> Experiment:
    """A saturated pipe wins a tie: whatever else is relieved, it leaves little to gain."""
    tied = [
        each for each in experiments if experiments[0].saved - each.saved <= TIE * result.cycles
    ]
    saturated = [each for each in tied if is_saturated(result, each.resource)]
    return max(saturated, key=lambda each: result.pipes[each.resource].utilisation, default=tied[0])


def _bounds(result: Result) -> dict[str, int]:
    machine, memory = result.machine, result.memory
    bounds = {name: use.utilisation * result.cycles for name, use in result.pipes.items()}
    bounds["issue"] = issue_cycles(result)
    bounds["dram"] = memory.dram_bytes / machine.dram_bytes_per_cycle
    return {name: round(cycles) for name, cycles in bounds.items() if round(cycles)}
