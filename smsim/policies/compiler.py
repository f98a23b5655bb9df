"""Compiling a policy by itself, so that the engine can call any policy without recompiling."""

import hashlib
import marshal
import re
import threading
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from smsim.jit import helper
from smsim.jit.native import NativeFunction
from smsim.policies.loader import Policy
from smsim.policies.view import SchedulerView, SmView, warps_of

_STABLE_MODULES = ("math", "numpy", "smsim")


class CompiledPolicy(NamedTuple):
    function: NativeFunction
    """Of a `SchedulerView`, an `SmView` and the ready set. It returns the slot."""
    reads_lost_lines: bool
    """Counting them takes the engine some time, so it does so only for those that may."""


_compiled: dict[str, CompiledPolicy] = {}
_lock = threading.Lock()


def compile_policy(policy: Policy) -> CompiledPolicy:
    parts: list[bytes | None] = []
    functions: dict[FunctionType, Any] = {}
    pick = _with_compiled_callees(policy.pick, functions, parts)

    def choose(own: Any, shared: Any, ready: int) -> int:
        return pick(warps_of(own, shared), ready)

    key = None if None in parts else hashlib.sha256(b"".join(filter(None, parts))).hexdigest()
    views = (numba.from_dtype(view.dtype) for view in (SchedulerView, SmView))
    with _lock:
        if key in _compiled:
            return _compiled[key]
        try:
            native = NativeFunction(choose, (*views, numba.int64), key)
        except (NumbaError, UnsupportedBytecodeError) as error:
            raise policy.fault(f"cannot be compiled: {_first_cause(error, policy)}") from None
        if not native.returns_integer:
            raise policy.fault("must return a slot or NONE on every path")
        names = set().union(*(_global_names(function.__code__) for function in functions))
        compiled = CompiledPolicy(native, "lost_lines" in names or key is None)
        if key:
            _compiled[key] = compiled
        return compiled


def _with_compiled_callees(
    function: FunctionType, done: dict[FunctionType, Any], parts: list[bytes | None]
) -> Any:
    """A compiled copy of `function` and of the plain functions that it calls.

    `parts` receives everything that the machine code depends on, with None for what is unknown.
    """
    if function in done:
        return done[function]
    # Loading cached code imports its module by name, and a user's file has none to import.
    scope: dict[str, Any] = function.__globals__ | {"__name__": __name__}
    code = function.__code__
    copy = FunctionType(code, scope, function.__name__, function.__defaults__, function.__closure__)
    done[function] = helper(copy, boundscheck=True)
    parts += [marshal.dumps(code, 2), _fingerprint(function.__defaults__)]
    parts += [_fingerprint(cell.cell_contents) for cell in function.__closure__ or ()]
    for name in sorted(_global_names(code) & scope.keys()):
        if isinstance(scope[name], FunctionType) and not _is_library(scope[name], function):
            scope[name] = _with_compiled_callees(scope[name], done, parts)
        else:
            parts.append(_fingerprint(scope[name]))
    return done[function]


def _global_names(code: CodeType) -> set[str]:
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


def _fingerprint(value: object) -> bytes | None:
    if value is None or isinstance(value, int | float | str | Enum):
        return repr(value).encode()
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.shape)).encode() + value.tobytes()
    if isinstance(value, tuple):
        members = [_fingerprint(member) for member in value]
        return None if None in members else repr(members).encode()
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return f"{module} {getattr(value, '__name__', '')}".encode() if _is_stable(module) else None


def _is_library(callee: FunctionType, caller: FunctionType) -> bool:
    return callee.__module__ != caller.__module__ and _is_stable(callee.__module__)


def _is_stable(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _STABLE_MODULES


def _first_cause(error: Exception, policy: Policy) -> str:
    """numba's report, cut down to its first finding and the line of the policy that it is about."""
    report = re.sub(r"\x1b\[\d+m", "", str(error))
    lines = (line.strip() for line in report.splitlines())
    cause = next(line for line in lines if line and not line.startswith("Failed in "))
    if "setitem" in cause or "readonly" in cause:
        cause = "only warps.scratch can be written to"
    name = re.escape(policy.pick.__code__.co_filename.replace("\\", "/").rpartition("/")[2])
    found = re.search(rf'{name}(?:", line | \()(\d+)', report)
    return f"line {found[1]}: {cause}" if found else cause
