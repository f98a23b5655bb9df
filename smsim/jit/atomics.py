"""Words that several threads of the host use. Each is the first of an array of its own."""

from typing import Annotated, Any

from numba import int64

from smsim.jit.lowering import lowers
from smsim.jit.records import CACHE_LINE, Ints

Shared = Annotated[Ints, 2 * CACHE_LINE // 8]
"""In a record that is lined up, nothing else is on its cache line."""


def acquire(word: Ints) -> int:
    """Read it, and see all that the thread which wrote it had done by then."""
    return int(word[0])


@lowers(acquire, int64, int64[::1])
def _acquire(builder: Any, word: Any) -> Any:
    return builder.load_atomic(word, "acquire", 8)


def exchange(word: Ints, value: int) -> int:
    """Write it for others to `acquire`, and return what it was."""
    old, word[0] = int(word[0]), value
    return old


@lowers(exchange, int64, int64[::1], int64)
def _exchange(builder: Any, word: Any, value: Any) -> Any:
    return builder.atomic_rmw("xchg", word, value, "acq_rel")
