"""How a launch would go if its SMs never got in each other's way, worked out from a few scouts.

*Progress* counts each instruction by the time that it costs a scout's warp, so it grows at an even
rate through all phases. Instructions that only wait are left out: their number depends on time.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smsim.isa import Action, Instruction
from smsim.machine import Machine
from smsim.policies.policy import Policies
from smsim.results.result import Counts
from smsim.results.tally import Plan
from smsim.run.dealing import deal
from smsim.run.scouts import UNEVEN, Scout, Scouting, Untrusted, atomic_cycles

Floats = NDArray[np.float64]

_GOOD_DOUBT, _MOST_DOUBT = 0.01, 0.03
"""Of the whole work. Scouts are sent until the first is reached, or they cost too much."""
_GANGS_PER_SCOUT, _LEAST_SCOUTS = 12, 3
_WAITING = {Action.MBARRIER_WAIT, Action.SLEEP}


class Gang(NamedTuple):
    """It does a `share` of what its `scout` does."""

    scout: Scout
    share: float
    clusters: int


class Forecast:
    """`progress` is that of the whole chip at each of `times`, and `ends` is by gang."""

    def __init__(self, plan: Plan, machine: Machine, policies: Policies) -> None:
        self.is_work = _work_among(plan.kernel.instructions)
        self.gangs = _Survey(plan, Scouting(plan, machine, policies), self.is_work).gangs()
        self._shares: dict[int, tuple[Scout, list[float]]] = {}
        for scout, share, _ in self.gangs:
            self._shares.setdefault(id(scout), (scout, []))[1].append(share)
        self.executions = self.total(lambda scout: scout.counts.executions)
        self.atomic_cycles = self.total(lambda scout: atomic_cycles(scout.counts, machine))
        cycles = self.total(lambda scout: scout.counts.stalls.sum(axis=1))
        self.weights = cycles / np.maximum(self.executions, 1) * self.is_work
        self.times = np.unique([time for scout, _ in self._shares.values() for time in scout.times])
        curves = {key: self._curve(scout) for key, (scout, _) in self._shares.items()}
        own = np.array([curves[id(gang.scout)] for gang in self.gangs])
        goals = own[:, -1:] * [[gang.share] for gang in self.gangs]
        self.progress = np.minimum(own, goals).sum(axis=0)
        self.ends = self.times[(own < goals).sum(axis=1).clip(max=len(self.times) - 1)]

    def total(self, of_scout: Callable[[Scout], object]) -> Floats:
        """Of something that scouts count, over the whole launch."""
        parts = [np.multiply(of_scout(each), sum(shares)) for each, shares in self._shares.values()]  # type: ignore[call-overload]
        return np.asarray(np.sum(parts, axis=0))

    def share_done(self, executions: Counts) -> float:
        return float(executions @ self.weights / max(self.progress[-1], 1))

    def time_of(self, progress: float) -> float:
        return float(np.interp(progress, self.progress, self.times))

    def _curve(self, scout: Scout) -> Floats:
        return np.interp(self.times, scout.times, np.array(scout.executions) @ self.weights)


class _Survey:
    """Finds how much work each gang has."""

    def __init__(self, plan: Plan, scouting: Scouting, is_work: NDArray[np.bool_]) -> None:
        self._plan, self._scouting, self._is_work = plan, scouting, is_work
        self._deal = deal(plan)
        self._hands, self._count = self._deal.hands, len(self._deal.hands)
        self._clusters = plan.kernel.blocks // plan.kernel.cluster
        self._scouts: dict[int, Scout] = {}

    def gangs(self) -> list[Gang]:
        """Each is like the busiest scout that has as many clusters resident, but may end sooner."""
        loads = self._counted_loads() if self._deal.is_counted else self._handed_out_loads()
        loads = self._scouted_loads() if loads is None else loads
        leaders = self._leaders(sorted(self._scouts), loads)
        models = [leaders[self._resident(gang)] for gang in range(self._count)]
        return [
            Gang(self._scouts[model], min(loads[gang] / loads[model], 1), len(self._hands[gang]))
            for gang, model in enumerate(models)
        ]

    def _handed_out_loads(self) -> Floats | None:
        """Where equal pieces come from a counter, the first gangs get one more than the others."""
        first = self._work(0)
        pieces = self._scouting.pieces(int(first)) if self._clusters == self._count else None
        if not pieces:
            return None
        last, turns = self._work(self._count - 1), -(-pieces // self._count)
        luckier = pieces % self._count
        least, most = (0.25 / turns, 1 / turns) if luckier else (-_GOOD_DOUBT, _GOOD_DOUBT)
        if not least <= 1 - last / first <= most:
            return None
        return np.where(np.arange(self._count) < luckier, first, last)

    def _scouted_loads(self) -> Floats:
        """A cluster's work is interpolated between scouts, and more go where they disagree."""
        last, most = self._count - 1, max(self._count // _GANGS_PER_SCOUT, _LEAST_SCOUTS)
        work = {gang: self._work(gang) / len(self._hands[gang]) for gang in (0, last // 2, last)}
        while True:
            known = sorted(work)
            each = np.interp(range(self._count), known, [work[gang] for gang in known])
            doubts = {
                (first + second) // 2: abs(work[first] - work[second]) * (second - first - 1) / 2
                for first, second in pairwise(known)
            }
            doubt = sum(doubts.values()) / each.sum()
            if doubt <= _GOOD_DOUBT or len(work) >= most:
                break
            gang = max(doubts, key=doubts.__getitem__)
            work[gang] = self._work(gang) / len(self._hands[gang])
        is_balanced = self._clusters > self._count * self._plan.fit.blocks_per_sm
        if doubt > _MOST_DOUBT or (is_balanced and np.ptp(each) > 2 * _MOST_DOUBT * each.mean()):
            raise Untrusted(UNEVEN)
        return np.asarray(each * self._deal.loads)

    def _counted_loads(self) -> Floats:
        """Scouts must bear out that the first warps tell how much their blocks do."""
        loads = self._deal.loads.astype(float)
        typical = int(loads.argsort(kind="stable")[self._count // 2])
        chosen = sorted({typical, *self._leaders(range(self._count), loads).values()})
        ratios = np.array([self._work(gang) / loads[gang] for gang in chosen])
        if np.ptp(ratios) > 2 * _MOST_DOUBT * ratios.mean():
            raise Untrusted(UNEVEN)
        return loads

    def _leaders(self, gangs: Sequence[int], loads: Floats) -> dict[int, int]:
        """The busiest of `gangs` for each number of resident clusters."""
        return {self._resident(gang): gang for gang in sorted(gangs, key=lambda n: (loads[n], -n))}

    def _resident(self, gang: int) -> int:
        return min(len(self._hands[gang]), self._plan.fit.blocks_per_sm)

    def _work(self, gang: int) -> float:
        if gang not in self._scouts:
            self._scouts[gang] = self._scouting.send(gang, self._hands[gang])
        return max(float(self._scouts[gang].counts.executions @ self._is_work), 1)


def _work_among(instructions: Sequence[Instruction]) -> NDArray[np.bool_]:
    """All but branches, waits, and the arithmetic of stretches that do nothing else."""
    actions = [each.action for each in instructions]
    is_work = np.array([each not in _WAITING and each is not Action.BRANCH for each in actions])
    ends = [number + 1 for number, action in enumerate(actions) if action is Action.BRANCH]
    for start, end in pairwise([0, *ends]):
        others = set(actions[start:end]) - {Action.COMPUTE, Action.BRANCH}
        if others and others <= _WAITING:
            is_work[start:end] = False
    return is_work
