"""Telling the host what is about to happen. Nothing here changes a result."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from smsim.jit.lowering import I32, call, lowers


def prefetch(array: Any, index: int, offset: int) -> None:
    """Have the processor start to load what lies `offset` bytes into an element, or beyond it."""


@lowers(prefetch, types.none, types.Array, types.int64, types.int64)
def _prefetch(builder: Any, array: Any, index: Any, offset: Any) -> None:
    pointer = cgutils.pointer_add(builder, builder.gep(array, [index]), offset, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


def pause() -> None:
    """In a loop that waits for another thread: leave the core to one that shares it."""


@lowers(pause, types.none)
def _pause(builder: Any) -> None:
    if binding.get_process_triple().startswith("x86"):
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())


def rarely(condition: object) -> bool:
    """The condition. What it guards is laid out away from the usual path."""
    return bool(condition)


@lowers(rarely, types.boolean, types.boolean)
def _rarely(builder: Any, condition: Any) -> Any:
    return call(builder, "llvm.expect.i1", condition.type, condition, condition.type(0))
