"""How smsim uses numba.

`entry` marks a function that Python calls. Everything that it calls is `hot` (always inlined) or
`helper` (inlined where LLVM sees fit); called from Python, those run as plain Python. None of them
may allocate: reference counting is off, which makes them several times faster. Nor may they index
from an array's end.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import config

from smsim.jit.cache import SourceCache
from smsim.jit.deferred import defer
from smsim.jit.pipelines import Entry

_F = TypeVar("_F", bound=Callable[..., Any])
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def entry(function: _F) -> _F:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    if config.DISABLE_JIT:
        return function
    dispatcher = njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=Entry, **OPTIONS)(function)
    dispatcher._cache = SourceCache(function)
    return cast(_F, dispatcher)


def hot(function: _F) -> _F:
    """Compile as part of each caller."""
    return function if config.DISABLE_JIT else defer(function, forceinline=True, **OPTIONS)


def helper(function: _F, **options: object) -> _F:
    """Compile as part of each entry that reaches it."""
    return function if config.DISABLE_JIT else defer(function, **OPTIONS, **options)
