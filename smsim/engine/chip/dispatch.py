"""Blocks come and go: the dispatcher places them, and their warps retire."""

from smsim.engine.asynchronous import mbarriers, tensor
from smsim.engine.chip import plugin
from smsim.engine.chip.backlog import close_if_all_placed
from smsim.engine.chip.records import FEED
from smsim.engine.core import barriers
from smsim.engine.core import warp as warps
from smsim.engine.core.records import Warp
from smsim.engine.ledger import log_placement
from smsim.engine.plugins import give_up_on
from smsim.engine.state import NEVER, Chip, Run, Sm, first_of_cluster
from smsim.engine.threads.books import count_ended_block
from smsim.jit import apart, helper, hot
from smsim.jit.bits import signed
from smsim.policies.dispatch_view import ASK_PERIOD
from smsim.policies.slots import NONE
from smsim.policies.view import BID, PATIENCE, PLACE


@apart
def place_next(run: Run, now: int, is_idle: bool) -> None:
    """Start the next cluster on SMs that have a place for it `now`, unless they all refuse."""
    chip, grid, first = run.chip, run.chip.grid, _lowest_bidder(run, now)
    if first != NONE or not is_idle:
        grid.last_offer = now
    if first == NONE:
        _ask_later(run, now)
        return
    place = _free_place(run.sms[first], now)
    run.sms[first].blocks[place].cluster_running = grid.cluster
    for index in range(first, first + grid.cluster):
        if chip.plugins.hooks[PLACE]:
            plugin.place_warps(run, run.sms[index], place, now)
        _start_block(run, run.sms[index], place, now)
    close_if_all_placed(run)


@hot
def _lowest_bidder(run: Run, now: int) -> int:
    """Without a plug-in, the emptiest."""
    first, lowest = NONE, 0
    for index in range(0, len(run.sms), run.chip.grid.cluster):
        sm = run.sms[index]
        if sm.residents.vacancy <= now and not run.chip.halt.status:
            bid = plugin.bid(run, sm, now) if run.chip.plugins.hooks[BID] else sm.residents.count
            if bid != NONE and (first == NONE or bid < lowest):
                first, lowest = index, bid
    return first


@hot
def _ask_later(run: Run, now: int) -> None:
    chip = run.chip
    if now - chip.grid.last_offer > PATIENCE and not chip.halt.status:
        give_up_on(chip, BID)
    for sm in run.sms:
        if sm.residents.vacancy <= now:
            sm.blocks[_free_place(sm, now)].vacant = (now // ASK_PERIOD + 1) * ASK_PERIOD
            _find_vacancy(chip, sm)


@hot
def _free_place(sm: Sm, now: int) -> int:
    place = 0
    while sm.blocks[place].vacant > now:
        place += 1
    return place


@apart
def retire(run: Run, sm: Sm, warp: Warp) -> None:
    block = sm.blocks[warp.place]
    block.end = max(block.end, warps.finish(run, sm, warp))
    block.running -= 1
    if not block.running:
        _end_block(run, sm, warp.place)


@hot
def _start_block(run: Run, sm: Sm, place: int, now: int) -> None:
    chip, grid, block, residents = run.chip, run.chip.grid, sm.blocks[place], sm.residents
    if grid.launched and grid.placed >= min(
        chip.spec.chip.blocks_ahead, grid.places * len(run.sms)
    ):
        grid.dispatch_free = max(grid.dispatch_free, now) + chip.spec.chip.dispatch_interval
        now = int(grid.dispatch_free - chip.spec.chip.dispatch_interval)
    now = max(now, sm.core.last_issue + 1)
    block.number = grid.feed_numbers[grid.placed % FEED]
    block.vacant, block.start, block.end, block.running = NEVER, now, now, grid.warps
    block.cluster_end = NEVER
    barriers.reset(chip, sm, place)
    for at in range(grid.mbarriers, grid.mbarriers + 2 * grid.mbarrier_count, 2):
        mbarriers.initialise(chip, sm, place, run.links[at], run.links[at + 1], 0)
    _start_warps(run, sm, place, grid.feed_offsets[grid.placed % FEED], now)
    if not residents.count and now > residents.active_until:
        residents.idle_cycles += now - residents.active_until
    grid.placed += 1
    residents.count, residents.blocks_run = residents.count + 1, residents.blocks_run + 1
    _find_vacancy(chip, sm)


@hot
def _start_warps(run: Run, sm: Sm, place: int, record: int, now: int) -> None:
    """In a real launch, an SM starts its warps one after the other."""
    grid, spec = run.chip.grid, run.chip.spec.chip
    first_turn = max(sm.residents.launch_free, now)
    for number in range(grid.warps - 1, -1, -1):
        turn = int(first_turn + number * spec.warp_launch_interval)
        first_fetch = turn + spec.start_cycles if grid.launched else 0
        warp = sm.core.warps[place * grid.warps + number]
        if grid.executor:
            stream = max(warps.call_executor(run, sm, warp, -1 - sm.blocks[place].number), 0)
        else:
            stream = record + signed(run.tape[record + warp.number])
        warps.start(run, sm, warp, stream, now, first_fetch)
    if grid.launched:
        sm.residents.launch_free = first_turn + grid.warps * spec.warp_launch_interval


@hot
def _end_block(run: Run, sm: Sm, place: int) -> None:
    chip, grid, block = run.chip, run.chip.grid, sm.blocks[place]
    count_ended_block(run.worker)
    sm.residents.count -= 1
    sm.residents.active_until = max(sm.residents.active_until, block.end)
    if sm.units.columns[place]:
        tensor.free(chip, sm, place, sm.units.columns[place], block.end)
    log_placement(run.worker.ledger, block.number, sm.index, block.start, block.end)
    first = first_of_cluster(chip, sm)
    leader = run.sms[first].blocks[place]
    leader.cluster_running -= 1
    if not leader.cluster_running:
        end = 0
        for index in range(first, first + grid.cluster):
            end = max(end, run.sms[index].blocks[place].end)
        for index in range(first, first + grid.cluster):
            gap = chip.spec.chip.block_gap if grid.launched else 0
            block = run.sms[index].blocks[place]
            block.cluster_end, block.vacant = end, end + gap
            _find_vacancy(chip, run.sms[index])


@helper
def _find_vacancy(chip: Chip, sm: Sm) -> None:
    sm.residents.vacancy = NEVER
    if chip.grid.placed < chip.grid.blocks:
        for place in range(chip.grid.places):
            sm.residents.vacancy = min(sm.residents.vacancy, sm.blocks[place].vacant)
