"""Which executions of a treated instruction are left out. Only `explain`'s experiments get here."""

from smsim.engine.core.records import Op, Warp
from smsim.jit import apart, hot
from smsim.workload import tape
from smsim.workload.remedies import Cure

_FREE, _RATIONED = int(Cure.FREE), int(Cure.RATIONED)
_THINNED, _PACKED = int(Cure.THINNED), int(Cure.PACKED)
_GOLDEN_STEP = 0.6180339887498949
"""Its multiples fall evenly between 0 and 1, whatever the length of a loop."""


@apart
def is_omitted(warp: Warp, op: Op, warp_size: int) -> bool:
    if op.cures & _THINNED:
        warp.trips += warp.op <= warp.last_thinned
        warp.last_thinned = warp.op
        return (warp.trips + warp.seat) % op.factor != 0
    if op.cures & _RATIONED:
        return _draw(warp) * op.factor >= 1
    if op.cures & _PACKED and tape.lanes_of(warp.header):
        return _draw(warp) * warp_size >= tape.lanes_of(warp.header)
    return op.cures & _FREE != 0


@hot
def _draw(warp: Warp) -> float:
    warp.draws += 1
    return (warp.draws + warp.seat) * _GOLDEN_STEP % 1
