"""From a call's name and words to the function that serves it.

Such a function takes a Context, and then the call's arguments as its annotations say: `int` for a
pointer or a size, `Int`, `Unsigned`, `Dim3`, or the class that a handle stands for. It raises
CudaError to fail. The few calls that return no error code return their value.
"""

import ctypes
import inspect
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple, TypeVar

from smsim.cudart.binaries import Function
from smsim.cudart.build import RELINK
from smsim.cudart.context import Context
from smsim.cudart.errors import CudaError
from smsim.device.launch import Dim3
from smsim.errors import InputError

Int = Annotated[int, "int"]
Unsigned = Annotated[int, "unsigned"]
Server = TypeVar("Server", bound=Callable[..., int | None])

_LOW = 0xFFFFFFFF
_VARIANT = re.compile(r"(_v\d)?(_ptsz|_ptds)?$")
_ADVICE = {
    "cuGetProcAddress|cuGetExportTable|cudaGetExportTable": (
        "Such a call comes from a runtime that is linked in statically, or from a library such as "
        f"cuBLAS. For the first, {RELINK}. For the second, run `smsim capture` on a GPU"
    ),
    "cu[A-Z]": "Use the runtime's calls in place of the driver's, or run `smsim capture` on a GPU",
    "": "Do without it, or run `smsim capture` on a GPU",
}


class _Call(NamedTuple):
    function: Callable[..., int | None]
    kinds: list[Any]
    survives_faults: bool


_CALLS: dict[str, _Call] = {}


def serves(
    *names: str, survives_faults: bool = False, kinds: list[Any] | None = None
) -> Callable[[Server], Server]:
    """`kinds` takes the place of the annotations."""

    def register(function: Server) -> Server:
        call = _Call(function, kinds or kinds_of(function), survives_faults)
        _CALLS.update(dict.fromkeys(names, call))
        return function

    return register


def kinds_of(function: Callable[..., object]) -> list[Any]:
    """Parameters with defaults are not the call's: they let variants share a function."""
    _, *parameters = inspect.signature(function).parameters.values()
    return [each.annotation for each in parameters if each.default is each.empty]


def serve(context: Context, name: str, words: list[int]) -> None:
    """Carry out a call, and answer it."""
    name = _VARIANT.sub("", name)
    if name not in _CALLS:
        advice = next(text for start, text in _ADVICE.items() if re.match(start, name))
        raise InputError(f"the program calls {name}, which smsim lacks. {advice}")
    call, rest = _CALLS[name], iter(words)
    try:
        if context.fault and not call.survives_faults:
            context.flush()
            raise CudaError(context.fault.name)
        value = call.function(context, *(_argument(context, kind, rest) for kind in call.kinds))
    except CudaError as error:
        if error.cause:
            context.shared.complain(f"{name.lstrip('_')}: {error.cause} (cudaError{error.name})")
        context.host.answer(error.code, is_error="cuda" in name)  # the driver has no last error
    else:
        context.host.answer(value or 0)


def function_at(context: Context, address: int) -> Function:
    if address not in context.functions:
        raise CudaError("InvalidDeviceFunction", "that is no __global__ function")
    return context.functions[address]


def _argument(context: Context, kind: Any, words: Iterator[int]) -> Any:
    word = next(words)
    if kind is int:
        return word
    if kind == Unsigned:
        return word & _LOW
    if kind == Int:
        return ctypes.c_int32(word).value
    if kind == Dim3:
        return word & _LOW, word >> 32, next(words) & _LOW
    return function_at(context, word) if kind is Function else context.behind(word, kind)
