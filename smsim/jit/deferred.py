"""Functions that are optimised and turned into machine code only as part of their caller.

numba optimises every function together with all that it calls, and emits machine code for each,
so a deep call tree is compiled many times over. Here each is only lowered to LLVM IR.
"""

import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
from numba.core import codegen, compiler, registry
from numba.core.types.misc import unliteral

_F = TypeVar("_F", bound=Callable[..., Any])


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The entry that links this library optimises it."""

    def _finalize_final_module(self) -> None:
        """Define only the variables through which numba finds a function's environment."""
        self._finalize_dynamic_globals()
        names = [variable.name for variable in self._final_module.global_variables]
        stub = [f'@"{name}" = common global ptr null' for name in names if "NumbaEnv" in name]
        self._codegen._add_module(llvm.parse_assembly("\n".join(stub)))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _Pipeline(compiler.Compiler):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), "deferred")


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
    return cast(_F, _Deferred(function, targetoptions=options, pipeline_class=_Pipeline))
