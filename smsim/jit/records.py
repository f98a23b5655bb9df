"""Declaring the NumPy records that compiled code keeps its state in."""

import inspect
import mmap
from typing import Annotated, Any, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Words = NDArray[np.uint32]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]

CACHE_LINE = 64
"""Of the host, in bytes."""


class Record:
    """A subclass's annotations are the fields of a C-like structure.

    `int` is 64 bits wide, `Int32` and the like say otherwise, `Annotated[Ints, 4, 8]` is an array
    of that shape, `Annotated[list[Other], 4]` an array of records, and `Other` a record.
    No instance is ever made: compiled code gets elements of `zeros(Subclass, n)`.

    In a record that is `lined_up`, large fields, other than bytes, start on the host's cache lines.
    """

    dtype: np.dtype[Any]

    def __init_subclass__(cls, lined_up: bool = False) -> None:
        fields = [(name, *_layout(kind)) for name, kind in inspect.get_annotations(cls).items()]
        shadowed = [name for name, *_ in fields if hasattr(np.record, name)]
        assert not shadowed, f"NumPy's own attributes would hide the fields {shadowed}"
        dtype = np.dtype(fields, align=True)
        cls.dtype = np.dtype((np.record, _lined_up(dtype) if lined_up else dtype))


def _lined_up(dtype: Any) -> Any:
    kinds, offsets, end = [dtype[name] for name in dtype.names], [], 0
    for kind in kinds:
        is_large = kind.itemsize >= 2 * CACHE_LINE and kind.base.itemsize > 1
        step = CACHE_LINE if is_large else kind.alignment
        offsets.append(end + -end % step)
        end = offsets[-1] + kind.itemsize
    size = end + -end % CACHE_LINE
    layout = {"names": dtype.names, "formats": kinds, "offsets": offsets, "itemsize": size}
    return np.dtype(layout, align=True)  # type: ignore[call-overload]


def _layout(kind: Any) -> tuple[Any, ...]:
    if get_origin(kind) is not Annotated:
        return ({int: np.int64, float: np.float64, bool: np.bool_}.get(kind) or kind.dtype,)
    base, *extra = get_args(kind)
    if base is int:
        return (extra[0],)
    element = _innermost(base)
    return element.dtype if get_origin(base) is list else element, tuple(extra)


def _innermost(kind: Any) -> Any:
    """The element type of a list or an array, however deeply NumPy's version nests it."""
    return _innermost(get_args(kind)[-1]) if get_args(kind) else kind


def zeros(kind: type[Record], shape: int | tuple[int, ...] = 1) -> Any:
    """An array of zeroed records, whose elements have their fields as attributes."""
    return np.zeros(shape, kind.dtype)


def lined_up_zeros(dtype: Any, count: int) -> Any:
    """An array that starts on a cache line."""
    size = count * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    return spare[-spare.ctypes.data % CACHE_LINE :][:size].view(dtype)


def lazy_zeros(count: int, kind: Any) -> NDArray[Any]:
    """They take memory page by page, as they are written. NumPy's own take it in megabytes."""
    try:
        pages = mmap.mmap(-1, max(count * np.dtype(kind).itemsize, 8), access=mmap.ACCESS_COPY)
    except OSError:
        raise MemoryError from None
    return np.frombuffer(pages, kind, count)


def lines_of(kind: type[Record], names: str, most: int = 2 * CACHE_LINE) -> Ints:
    """The offsets of the cache lines that hold the first `most` bytes of each of some fields."""
    lines: set[int] = set()
    for name in names.split():
        field: Any = kind.dtype
        offset = 0
        for part in name.split("."):
            field, offset = field[part], offset + field.fields[part][1]
        last = offset + min(field.itemsize, most) - 1
        lines.update(range(offset // CACHE_LINE, last // CACHE_LINE + 1))
    return np.array(sorted(lines)) * CACHE_LINE
