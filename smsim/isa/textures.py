"""The operands of texture and surface instructions, as read off compiled code.

A fetch has two registers for its results, the later pair first, and one or two for its arguments:
any layer, the coordinates, the handle unless an operand names it, and with `.LL` the level.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from smsim.isa.operands import Kind, Operand


class Geometry(NamedTuple):
    sides: int
    is_layered: bool

    @property
    def arguments(self) -> int:
        return self.sides + self.is_layered


_GEOMETRIES = {f"{sides}D": Geometry(sides, False) for sides in (1, 2, 3)} | {
    name: Geometry(sides, True)
    for sides in (1, 2)
    for name in (f"ARRAY_{sides}D", f"{sides}D_ARRAY")
}


def geometry_of(modifiers: Sequence[str], operands: Sequence[Operand]) -> Geometry | None:
    """None for a cube map, and where a typed trace leaves it out."""
    words = (*modifiers, *(operand.name for operand in operands))
    return next((_GEOMETRIES[word] for word in words if word in _GEOMETRIES), None)


def channels_of(operands: Sequence[Operand]) -> list[int]:
    """Those that a fetch writes."""
    mask = operands[-1].integer or 15
    return [channel for channel in range(4) if mask >> channel & 1]


def fetch_widths(modifiers: Sequence[str], operands: Sequence[Operand]) -> tuple[int, ...]:
    """`.SCR` shares the arguments evenly. Otherwise the first register has the coordinates."""
    if not operands or (geometry := geometry_of(modifiers, operands)) is None:
        return (1,)
    channels, first = len(channels_of(operands)), geometry.arguments
    count = first + (not named_handle(operands)) + ("LL" in modifiers)
    first = (count + 1) // 2 if "SCR" in modifiers else first
    return max(channels - 2, 1), min(channels, 2), first, max(count - first, 1), 1


def named_handle(operands: Sequence[Operand]) -> list[Operand]:
    """A uniform register, or a constant's bank and word. Empty if the handle is an argument."""
    before_geometry = takewhile(lambda operand: operand.kind is not Kind.WORD, operands)
    return [each for each in before_geometry if each.kind in (Kind.UNIFORM, Kind.INTEGER)]
