"""Saying what each warp waits for, when none can go on."""

from collections import defaultdict
from typing import Any

from smsim.engine import state
from smsim.engine.mbarriers import OFFSET_BITS
from smsim.errors import DeadlockError
from smsim.workload import Kernel
from smsim.workload.stuck import Stuck, barrier_state, deadlock, mbarrier_state


def explain(kernel: Kernel, sms: Any, places: int) -> DeadlockError:
    groups: dict[tuple[int, int, str], list[int]] = defaultdict(list)
    for sm in sms:
        for warp in sm["warps"][: places * kernel.warps]:
            if warp["parked"]:
                block = sm["blocks"][warp["block"]]
                key = int(block["number"]), int(warp["op"]), _cause(sms, sm, warp, kernel.cluster)
                groups[key].append(int(warp["number"]))
    stuck = [
        Stuck(block, warps, kernel.instructions[op], cause)
        for (block, op, cause), warps in sorted(groups.items())
    ]
    return deadlock(kernel.name, stuck, int(sms["now"].max()))


def _cause(sms: Any, sm: Any, warp: Any, cluster: int) -> str:
    block, detail = sm["blocks"][warp["block"]], int(warp["parked_on"])
    if warp["parked"] == state.AT_BARRIER:
        barrier = block["barriers"][detail]
        return barrier_state(detail, barrier["arrived"], barrier["expected"] or block["present"])
    if warp["parked"] == state.AT_CLUSTER_BARRIER:
        barrier = sms[sm["index"] // cluster * cluster]["blocks"][warp["block"]]["cluster_barrier"]
        return barrier_state(None, barrier["arrived"], barrier["expected"])
    if warp["parked"] == state.AT_MBARRIER:
        key = warp["block"] + 1 << OFFSET_BITS | detail >> 1
        return mbarrier_state(sm["mbarriers"][sm["mbarriers"]["key"] == key][0], detail >> 1)
    if warp["parked"] == state.FOR_REGISTERS:
        return f"{detail} registers a thread, which the other warps do not give up"
    return f"{detail} columns of tensor memory, of which {sm['free_columns']} are free"
