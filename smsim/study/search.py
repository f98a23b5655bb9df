"""Which reliefs `explain` tries: the likeliest first, and then those that could still beat it."""

from collections.abc import Mapping

from smsim.results.explanation import Experiment
from smsim.results.result import Result
from smsim.study.links import link_loads
from smsim.study.reliefs import CHAIN, Relief, is_saturated
from smsim.study.trials import Bench, Trial
from smsim.workload import Workload

TIE = 0.05
"""Savings that differ by less than this share of the run count as equal."""
_ROUND = 2
"""Rivals that are tried at once. It is fixed, so that the answer does not depend on `jobs`."""


class Search:
    def __init__(
        self,
        workload: Workload,
        result: Result,
        reliefs: list[Relief],
        bounds: Mapping[str, int],
        bench: Bench,
    ) -> None:
        self._workload, self._result, self._bounds, self._bench = workload, result, bounds, bench
        self._saved: list[tuple[Relief, int]] = []
        loads = _loads(result, bounds)
        self._untried = sorted(
            reliefs, key=lambda each: -self._hope(each) * loads.get(each.name, each.stake)
        )
        self._likeliest = next(each for each in self._untried if each.is_bottleneck)
        self.experiments: list[Experiment] = []
        """Best first."""
        bench.expect(Trial(workload, self._likeliest.changes))

    @property
    def skipped(self) -> dict[str, int]:
        """Each with about the most that it could save."""
        return {relief.name: self._ceiling(relief) for relief in self._untried}

    def try_resources(self) -> None:
        """Those that can be the bottleneck."""
        self._try([self._likeliest])
        while rivals := list(filter(self._is_rival, self._untried)):
            self._try(rivals[:_ROUND])

    def try_parts(self) -> None:
        """The others, if they could save clearly more than the bottleneck."""
        least = self._best + TIE * self._result.cycles
        parts = (each for each in self._untried if not each.is_bottleneck)
        self._try([each for each in parts if self._ceiling(each) > least])

    @property
    def _best(self) -> int:
        return max([0, *(saved for _, saved in self._saved)])

    def _is_rival(self, relief: Relief) -> bool:
        """A saturated pipe need only tie."""
        could_win = self._hope(relief) > max(self._best, TIE * self._result.cycles)
        return relief.is_bottleneck and (could_win or is_saturated(self._result, relief.name))

    def _ceiling(self, relief: Relief) -> int:
        """A run is as long as its critical path, of which each relief shortens its own part."""
        cycles = self._result.cycles
        most = relief.at_most(cycles, self._bounds)
        if relief.name == "barrier" or not relief.is_bottleneck:  # these have no part of their own
            return most
        others = sum(saved for other, saved in self._saved if other.name != "barrier")
        return max(min(most, cycles - others), 0)

    def _hope(self, relief: Relief) -> int:
        """The throughputs that `CHAIN` lacks seldom save more, added up, than they do together."""
        if CHAIN in relief.lifts:
            return self._ceiling(relief)
        others = sum(saved for other, saved in self._saved if CHAIN not in other.lifts)
        return min(self._ceiling(relief), self._result.cycles - self._bounds[CHAIN] - others)

    def _try(self, reliefs: list[Relief]) -> None:
        result = self._result
        runs = self._bench.run([Trial(self._workload, relief.changes) for relief in reliefs])
        for relief, run in zip(reliefs, runs, strict=True):
            saved = result.cycles - run.cycles
            reason = _why_slower(result, run) if saved < -TIE * result.cycles else ""
            self.experiments.append(
                Experiment(relief.name, relief.means, run.cycles, saved, reason)
            )
            self._saved.append((relief, max(saved, 0) * relief.is_bottleneck))
            self._untried.remove(relief)
        self.experiments.sort(key=lambda experiment: experiment.cycles)


def _loads(result: Result, bounds: Mapping[str, int]) -> dict[str, float]:
    """The cycles for which each throughput is busy. The busier, the nearer its hope it comes."""
    loads: dict[str, float] = {name: busy for name, busy in bounds.items() if name != CHAIN}
    loads["barrier"] = result.stalls["barrier"] / max(result.warp_cycles, 1) * result.cycles
    return loads | {"memory_bandwidth": max(link_loads(result).values()) * result.cycles}


def _why_slower(before: Result, after: Result) -> str:
    def traffic(result: Result) -> dict[str, int]:
        memory = result.memory
        return {
            "L2 misses": memory.dram_bytes,
            "L1 misses": memory.l1_sectors - memory.l1_hits,
        }

    for (what, old), new in zip(traffic(before).items(), traffic(after).values(), strict=True):
        if new > (1 + TIE) * old > 0:
            return f"warps run further apart, and {what} rise by {new / old - 1:.0%}"
    if after.warp_instructions > (1 + TIE) * before.warp_instructions:
        return "warps poll more often, and take the turns of others"
    stall = max(after.stalls, key=lambda name: after.stalls[name] - before.stalls[name])
    return f"warps issue in another order, and lose more time to {stall}"
