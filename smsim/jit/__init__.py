"""How smsim uses numba.

`entry` marks a function that Python calls. Everything that it calls is `hot` (always inlined),
`helper` (inlined where LLVM sees fit), or `apart` or `cold` (never); called from Python, those run
as plain Python. None of them may allocate: reference counting is off, which makes them several
times faster. Nor may they index from an array's end.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import config

from smsim.jit.toolchain import toolchain

_F = TypeVar("_F", bound=Callable[..., Any])


def entry(function: _F) -> _F:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    return function if config.DISABLE_JIT else cast(_F, toolchain().entry(function))


def hot(function: _F) -> _F:
    """Compile as part of each caller."""
    return helper(function, forceinline=True)


def apart(function: _F) -> _F:
    """Keep it out of its callers, whose own code is then short and has the registers to itself."""
    return helper(_with_attributes(function, "noinline"))


def cold(function: _F) -> _F:
    """Likewise, for what is so seldom called that the way to it may be slow."""
    return helper(_with_attributes(function, "noinline", "cold"))


def _with_attributes(function: _F, *attributes: str) -> _F:
    vars(function)["llvm_attributes"] = attributes
    return function


def helper(function: _F, **options: object) -> _F:
    """Compile as part of each entry that reaches it."""
    options.setdefault("forceinline", False)  # or it would take that of its first caller
    return function if config.DISABLE_JIT else cast(_F, toolchain().callee(function, **options))
