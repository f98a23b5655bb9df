"""Functions that become machine code only as part of their caller, and otherwise run as Python."""

import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import registry
from numba.core.types.misc import unliteral

from smsim.jit.pipelines import Callee

_F = TypeVar("_F", bound=Callable[..., Any])


class _Deferred(registry.CPUDispatcher):
    def __call__(self, *args: Any) -> Any:
        return self.py_func(*args)

    def __reduce__(self) -> tuple[Any, ...]:
        """By name, so that a user's policy which calls it can be sent to another machine."""
        return pkgutil.resolve_name, (f"{self.py_func.__module__}:{self.py_func.__name__}",)

    def get_call_template(self, args: tuple[Any, ...], kws: dict[str, Any]) -> Any:
        """Compile once for all constant arguments, and not once for each."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


def defer(function: _F, **options: object) -> _F:
    options |= {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_F, _Deferred(function, targetoptions=options, pipeline_class=Callee))
