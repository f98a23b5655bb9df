"""Barriers of a block and of a cluster, and the registers that a block's warps pass around."""

from smsim.engine.core.parking import hold, park, release, release_all
from smsim.engine.core.records import (
    AT_BARRIER,
    AT_CLUSTER_BARRIER,
    FOR_REGISTERS,
    MAX_WARPGROUPS,
    Rendezvous,
    Warp,
)
from smsim.engine.state import Chip, Run, Sm, first_of_cluster
from smsim.isa import WARPGROUP
from smsim.isa.abi import NAMED_BARRIERS
from smsim.isa.stalls import Stall
from smsim.jit import apart, helper, hot
from smsim.workload.payloads import Barrier

_BARRIER, _GMMA = int(Stall.barrier), int(Stall.gmma)


@hot
def reset(chip: Chip, sm: Sm, place: int) -> None:
    """For a new block."""
    team, grid = sm.core.teams[place], chip.grid
    team.present, team.spare_registers = grid.warps, grid.spare_registers
    for group in range(MAX_WARPGROUPS):
        team.products[group] = 0
    _reset(team.cluster_barrier, grid.cluster * grid.warps)
    for number in range(NAMED_BARRIERS + MAX_WARPGROUPS):
        _reset(team.barriers[number], 0)


@helper
def arrive(chip: Chip, sm: Sm, warp: Warp, which: Barrier, will_wait: bool, when: int) -> None:
    barrier = sm.core.teams[warp.place].barriers[which.number]
    if will_wait:
        warp.barrier, warp.barrier_phase = which.number, barrier.openings + 1
    barrier.arrived, barrier.votes = barrier.arrived + 1, barrier.votes + which.votes
    barrier.expected = -(-which.threads // chip.spec.sm.warp_size)
    barrier.last_arrival = max(barrier.last_arrival, when)
    _open_if_full(chip, sm, warp.place, which.number)


@helper
def arrive_in_warpgroup(chip: Chip, sm: Sm, warp: Warp, threads: int, when: int) -> None:
    own = Barrier(NAMED_BARRIERS + warp.number // WARPGROUP, threads, 0)
    arrive(chip, sm, warp, own, True, when)


@hot
def count_product(sm: Sm, warp: Warp) -> tuple[int, bool]:
    """The number of the wgmma that the warp issues, and whether it is the first of four to."""
    team, group, number = sm.core.teams[warp.place], warp.number // WARPGROUP, warp.products
    is_first = number == team.products[group]
    warp.products, team.products[group] = number + 1, max(team.products[group], number + 1)
    return number, is_first


@apart
def wait(sm: Sm, warp: Warp) -> None:
    barrier = sm.core.teams[warp.place].barriers[warp.barrier]
    if warp.barrier_phase > barrier.openings:
        park(sm, warp, AT_BARRIER, warp.barrier)
    else:
        hold(warp, barrier.opens_at, _reason(warp.barrier))
    warp.barrier_phase = 0


@helper
def leave(run: Run, sm: Sm, warp: Warp, when: int) -> None:
    """The warp has exited, and nobody waits for it any more."""
    team = sm.core.teams[warp.place]
    team.present -= 1
    for number in range(NAMED_BARRIERS):
        barrier = team.barriers[number]
        if barrier.arrived:
            barrier.last_arrival = max(barrier.last_arrival, when)
            _open_if_full(run.chip, sm, warp.place, number)
    cluster = _cluster_barrier(run, sm, warp)
    cluster.expected -= 1
    cluster.arrived -= warp.cluster_phase > cluster.openings
    if cluster.arrived:
        cluster.last_arrival = max(cluster.last_arrival, when)
        _open_cluster_if_full(run, sm, warp)


@helper
def arrive_in_cluster(run: Run, sm: Sm, warp: Warp, when: int) -> None:
    barrier = _cluster_barrier(run, sm, warp)
    warp.cluster_phase = barrier.openings + 1
    barrier.arrived += 1
    barrier.last_arrival = max(barrier.last_arrival, when)
    _open_cluster_if_full(run, sm, warp)


@helper
def wait_in_cluster(run: Run, sm: Sm, warp: Warp) -> None:
    barrier = _cluster_barrier(run, sm, warp)
    if warp.cluster_phase > barrier.openings:
        park(sm, warp, AT_CLUSTER_BARRIER, 0)
    else:
        hold(warp, barrier.opens_at, _BARRIER)


@hot
def set_registers(chip: Chip, sm: Sm, warp: Warp, count: int, when: int) -> None:
    """Warps give registers to their block's pool, and those that want more wait for them."""
    team = sm.core.teams[warp.place]
    park(sm, warp, FOR_REGISTERS, count)
    team.spare_registers += max(warp.registers - count, 0)
    warp.registers = min(warp.registers, count)
    for seat in range(warp.place * chip.grid.warps, (warp.place + 1) * chip.grid.warps):
        other = sm.core.warps[seat]
        wanted = other.parked_on - other.registers
        if other.parked == FOR_REGISTERS and wanted <= team.spare_registers:
            team.spare_registers -= wanted
            other.registers += wanted
            release(sm, other, when, _BARRIER)


@helper
def _open_if_full(chip: Chip, sm: Sm, place: int, number: int) -> None:
    team = sm.core.teams[place]
    barrier = team.barriers[number]
    if barrier.arrived >= (barrier.expected if barrier.expected else team.present):
        _open(barrier, chip.spec.barrier.latency if number < NAMED_BARRIERS else 0)
        release_all(chip, sm, place, AT_BARRIER, number, barrier.opens_at, _reason(number))


@hot
def _reason(number: int) -> int:
    return _BARRIER if number < NAMED_BARRIERS else _GMMA


@helper
def _open_cluster_if_full(run: Run, sm: Sm, warp: Warp) -> None:
    chip, barrier = run.chip, _cluster_barrier(run, sm, warp)
    if barrier.arrived >= barrier.expected:
        _open(barrier, chip.spec.asynchronous.cluster_barrier_latency)
        for rank in range(chip.grid.cluster):
            peer = run.sms[first_of_cluster(chip, sm) + rank]
            release_all(chip, peer, warp.place, AT_CLUSTER_BARRIER, 0, barrier.opens_at, _BARRIER)


@hot
def _open(barrier: Rendezvous, latency: int) -> None:
    barrier.arrived, barrier.openings = 0, barrier.openings + 1
    barrier.result, barrier.votes = barrier.votes, 0
    barrier.opens_at = barrier.last_arrival + latency


@hot
def _reset(barrier: Rendezvous, expected: int) -> None:
    barrier.arrived, barrier.expected, barrier.votes = 0, expected, 0
    barrier.openings, barrier.last_arrival = 0, 0


@hot
def _cluster_barrier(run: Run, sm: Sm, warp: Warp) -> Rendezvous:
    return run.sms[first_of_cluster(run.chip, sm)].core.teams[warp.place].cluster_barrier
