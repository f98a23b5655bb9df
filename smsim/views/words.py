"""How things are named and numbers are written, in every view."""

import re
from collections.abc import Callable, Sequence

from smsim.machine import Machine

STALL_MEANINGS = {
    "selected": "issued an instruction",
    "not_selected": "ready, but another warp issued",
    "wait": "a result of fixed latency",
    "short_scoreboard": "a result from shared memory or a queued pipe",
    "long_scoreboard": "a result from global memory",
    "math_pipe_throttle": "its pipe was busy",
    "mio_throttle": "the queue for shared memory or a slow pipe was full",
    "lg_throttle": "the queue for global memory was full",
    "barrier": "other warps, at a barrier",
    "membar": "a memory fence",
    "branch_resolving": "a branch's target",
    "no_instruction": "an instruction fetch",
    "imc_miss": "a miss in the constant cache",
    "dispatch_stall": "the register file",
    "drain": "its last stores, before it exits",
    "sleeping": "asleep",
    "gmma": "an asynchronous matrix product",
}
_AMD = {
    "warp": "wavefront",
    "Warp": "Wavefront",
    "an SM": "a CU",
    "SM": "CU",
    "GPC": "XCD",
    "partition": "SIMD",
    "block": "workgroup",
    "Block": "Workgroup",
    "shared memory": "LDS",
    "tensor core": "matrix core",
}
_NVIDIA_WORD = re.compile(rf"\b({'|'.join(_AMD)})(?=s?\b)")


def is_amd(machine: Machine) -> bool:
    return machine.target.startswith("gfx")


def dialect(machine: Machine) -> Callable[[str], str]:
    """What puts one of our own labels, written in NVIDIA's words, into the vendor's."""
    if is_amd(machine):
        return lambda label: _NVIDIA_WORD.sub(lambda match: _AMD[match[1]], label)
    return str


def printable(text: str) -> str:
    """One line in which nothing can steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def shorten(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def marked(cycles: int, is_estimate: bool) -> str:
    return f"~{cycles:,}" if is_estimate else f"{cycles:,}"


def abridged(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """Such as `a, b and 3 more`."""
    shown = separator.join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def scaled(value: float, unit: str) -> str:
    """Three figures and a decimal prefix, such as `66.9 TFLOP/s`."""
    prefixes = ["", "k", "M", "G", "T", "P"]
    while value >= 999.5 and len(prefixes) > 1:
        value /= 1000
        del prefixes[0]
    return f"{value:.3g} {prefixes[0]}{unit}"


def duration(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:,.2f} s"
