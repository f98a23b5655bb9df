"""One numbering for all lines: global and local data, typed traces' regions, code and constants."""

from typing import NamedTuple

from smsim.engine.core.records import Warp
from smsim.engine.state import Run, Sm
from smsim.isa import Space
from smsim.jit import hot
from smsim.workload import payloads
from smsim.workload.addresses import FIRST_ADDRESS, LINE_BYTES, LINE_MASK

_REGION_SHIFT = 40
_LOCAL_REGION = 1 << 21
CODE_REGION = (_LOCAL_REGION + 1) << _REGION_SHIFT
CONSTANT_REGION = (_LOCAL_REGION + 2) << _REGION_SHIFT
"""Added to a line's number, these keep it apart from all data."""
_REAL = -1
_LOCAL = int(Space.LOCAL)


class Origin(NamedTuple):
    """Where the lines of an access or a bulk copy are counted from."""

    first: int
    shift: int
    table: int
    """As in a `Walk`."""
    step: int
    """How far its lines will probably have moved in the loop's next round."""


@hot
def origin_of(run: Run, sm: Sm, warp: Warp, space: int) -> Origin:
    if space == _LOCAL:
        return Origin(_LOCAL_REGION << _REGION_SHIFT | sm.index << 27 | warp.seat << 20, 0, 0, 0)
    if not payloads.walks(run.tape, warp.payload):
        return Origin(_REAL, 0, 0, 0)
    walk = payloads.walk_at(run.tape, warp.payload)
    turn = warp.iteration // walk.reuse if walk.reuse > 1 else warp.iteration
    lines = (turn % walk.wrap if walk.wrap else turn) * walk.step
    lines += warp.number * walk.warp_stride + sm.blocks[warp.place].number * walk.block_stride
    first = walk.region << _REGION_SHIFT | lines & (1 << _REGION_SHIFT - 1) - 1
    return Origin(first, warp.computed if walk.is_shifted else 0, walk.table, walk.step)


@hot
def numbered(line: int, origin: Origin) -> int:
    if origin.first == _REAL:
        return of_real_line(line)
    line += origin.shift
    return origin.first + (line - origin.table if line >= origin.table else line)


@hot
def of_real_line(line: int) -> int:
    return (line - FIRST_ADDRESS // LINE_BYTES) & LINE_MASK
