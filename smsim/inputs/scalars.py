"""Numbers as the bytes that a kernel is given."""

import re
from numbers import Integral
from typing import Any

import numpy as np

from smsim.errors import InputError
from smsim.inputs.fills import STORAGE


def parse_number(text: str) -> int | float | None:
    for parse in (int, lambda text: int(text, 0), float):
        try:
            return parse(text)
        except ValueError:
            continue
    return None


def untyped(number: Any, size: int, declared: str) -> bytes:
    """A bare number has the parameter's size. It is a float if it is written or declared so."""
    is_float = declared in ("float", "double", "__half", "__nv_bfloat16")
    if declared.endswith("*") and number != 0:
        raise InputError(f"a number was given, but the parameter is a {declared}")
    if not is_float and re.search(r"\b(int|long|short|char|bool)$", declared):
        kind = f"i{8 * size}"
    else:
        kind = f"{'f' if is_float or not isinstance(number, Integral) else 'i'}{8 * size}"
    if kind not in STORAGE:
        raise InputError(f"a number cannot fill a parameter of {size} bytes")
    return typed("bf16" if declared == "__nv_bfloat16" else kind, number)


def typed(kind: str, number: Any) -> bytes:
    number = number.item() if isinstance(number, np.generic) else number
    if not isinstance(number, int | float):
        raise InputError(f"{kind} takes a number")
    if abs(number) > 1 << 64 and isinstance(number, int):
        raise InputError("a whole number has more than 64 bits")
    if "f" in kind:
        with np.errstate(over="ignore"):
            packed = np.array(number, "f4" if kind == "bf16" else STORAGE[kind]).tobytes()
        return packed[2:] if kind == "bf16" else packed
    bits = int(kind[1:])
    if number % 1 != 0 or not -(1 << (bits - 1)) <= number < (1 << bits):
        raise InputError(f"{number} is not a whole number of {bits} bits")
    return (int(number) % (1 << bits)).to_bytes(bits // 8, "little")
