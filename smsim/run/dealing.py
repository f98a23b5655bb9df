"""Which blocks of a launch each SM gets. With clusters, a *gang* of SMs gets one together."""

import heapq
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from smsim.device.assembly import Assembly, assemble
from smsim.device.source import Launched
from smsim.device.stores import ValuesNeeded
from smsim.errors import SmsimError
from smsim.results.result import Counts
from smsim.results.tally import Plan

_FEW_CLUSTERS = 8
"""With so few for each gang, some gangs' are a poor sample of the grid."""
_SOME_CLUSTERS, _TRIED = 64, 32
"""With up to the first for each gang, so many clusters are tried for padding."""
_EMPTY = 0.05
"""Of the longest: a cluster that does less is padding."""
_LEAST_WAVES = 4
"""With fewer, it matters too much just which SMs get the last blocks of a padded grid."""
_LONGEST_WARP, _LONGEST_TRIED = 1 << 27, 1 << 22


class Deal(NamedTuple):
    hands: list[Counts]
    """The clusters of each gang that has any."""
    lengths: Counts
    """Of each cluster: that of its first warp if it `is_counted`, or else 1."""
    loads: Counts
    """Their sums, by gang."""
    is_counted: bool


def deal(plan: Plan) -> Deal:
    clusters = plan.kernel.blocks // plan.kernel.cluster
    gangs, places = min(len(plan.gpcs) // plan.kernel.cluster, clusters), plan.fit.blocks_per_sm
    lengths = _counted(plan, clusters, gangs)
    if lengths is None:
        hands = _in_turn(clusters, gangs, places)
        return Deal(hands, np.broadcast_to(1, clusters), np.array([*map(len, hands)]), False)
    hands = _by_length(lengths, gangs, places)
    return Deal(hands, lengths, np.array([lengths[hand].sum() for hand in hands]), True)


def blocks_of(plan: Plan, clusters: Counts) -> list[int]:
    size = plan.kernel.cluster
    return [first + rank for first in (clusters * size).tolist() for rank in range(size)]


def _in_turn(clusters: int, gangs: int, places: int) -> list[Counts]:
    """After the first wave each round starts elsewhere, so that no gang keeps to one column."""
    whole, rest = divmod(clusters, gangs)
    turns = np.arange(whole)
    shifts = np.where(turns < places, 0, turns * turns)
    hands = [turns * gangs + (gang + shifts) % gangs for gang in range(gangs)]
    return [
        np.append(hand, whole * gangs + n) if n < rest else hand for n, hand in enumerate(hands)
    ]


def _by_length(lengths: Counts, gangs: int, places: int) -> list[Counts]:
    """As the dispatcher would, if time went by length."""
    hands: list[list[int]] = [[] for _ in range(gangs)]
    vacant = [(0, place, gang) for place in range(places) for gang in range(gangs)]
    for cluster, length in enumerate(lengths.tolist()):
        time, place, gang = vacant[0]
        hands[gang].append(cluster)
        heapq.heapreplace(vacant, (time + length, place, gang))
    return [np.array(hand) for hand in hands]


def _counted(plan: Plan, clusters: int, gangs: int) -> Counts | None:
    """Of each cluster's first warp. One that may need other warps can still tell padding: blocks
    beyond the edge of the data, which end at once and leave their SM to the next."""
    source = plan.kernel.source
    assert isinstance(source, Launched), "only machine code is dealt"
    assembly = assemble(source.launch.program, frozenset(), False)
    lengths, every = partial(_lengths, source, assembly), range(clusters)
    per_gang = clusters / gangs
    if per_gang <= _FEW_CLUSTERS and not (assembly.needs_barriers or assembly.is_timed):
        return lengths(every, _LONGEST_WARP)
    tried = np.random.default_rng(0).integers(clusters, size=_TRIED).tolist()
    if not (1 < per_gang <= _SOME_CLUSTERS and 0 in _unpadded(lengths(tried, _LONGEST_TRIED))):
        return None
    found = _unpadded(lengths(every, _LONGEST_TRIED))
    waves = np.count_nonzero(found) / (gangs * plan.fit.blocks_per_sm)
    return found if waves >= _LEAST_WAVES else None


def _unpadded(lengths: Counts | None) -> Counts:
    """Padding takes no time, or it would decide which SM is the first to have room."""
    return (
        np.zeros(0, np.int64) if lengths is None else lengths * (lengths > _EMPTY * lengths.max())
    )


def _lengths(
    source: Launched, assembly: Assembly, clusters: Sequence[int], most: int
) -> Counts | None:
    """From the executor alone."""
    size = source.launch.cluster_size
    try:
        with closing(source.alone(assembly)) as execution:
            return np.array([execution.words_alone(each * size, 0, most) for each in clusters])
    except (ValuesNeeded, SmsimError):
        return None
