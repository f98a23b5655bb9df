"""Reading what the tape says about the instruction that a warp is issuing."""

from smsim.engine.state import Run, Sm, Warp
from smsim.isa import Space
from smsim.jit import helper, hot
from smsim.jit.bits import signed
from smsim.workload import tape

_REGION_SHIFT = 40
_LOCAL_REGION = 1 << 21
CODE_REGION = _LOCAL_REGION + 1 << _REGION_SHIFT
CONSTANT_REGION = _LOCAL_REGION + 2 << _REGION_SHIFT
"""Added to a line's number, these keep it apart from all data."""
_LOCAL = int(Space.LOCAL)


@hot
def descriptor(run: Run, warp: Warp) -> int:
    return signed(run.tape[warp.payload]) if warp.header & tape.HAS_PAYLOAD else 0


@hot
def value(run: Run, warp: Warp) -> int:
    return tape.value_of(descriptor(run, warp))


@hot
def length(run: Run, warp: Warp) -> int:
    return tape.length_of(descriptor(run, warp))


@hot
def word(run: Run, warp: Warp, position: int) -> int:
    """Zero beyond the end."""
    return signed(run.tape[warp.payload + 1 + position]) if position < length(run, warp) else 0


@helper
def line_offset(run: Run, sm: Sm, warp: Warp, access: int) -> int:
    """What to add to the lines of an access to get their place among all lines."""
    if tape.space_of(access) == _LOCAL:
        return _LOCAL_REGION << _REGION_SHIFT | sm.index << 27 | warp.index << 20
    if not access & tape.WALKS:
        return 0
    turn, wrap = warp.iteration // max(word(run, warp, 3), 1), word(run, warp, 2)
    lines = (turn % wrap if wrap else turn) * word(run, warp, 1)
    lines += warp.number * word(run, warp, 4) + sm.blocks[warp.block].number * word(run, warp, 5)
    return word(run, warp, 0) << _REGION_SHIFT | lines & (1 << _REGION_SHIFT - 1) - 1
