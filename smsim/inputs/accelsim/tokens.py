"""Reading the words of a line. Nothing here moves past a newline, so nothing leaves the text."""

import numpy as np

from smsim.inputs.accelsim import state
from smsim.inputs.accelsim.state import Scanner, Text
from smsim.jit import helper, hot

NEWLINE, SPACE, COMMA, MINUS, ZERO, LOWER_X = b"\n ,-0x"
NUMBER_MASK = (1 << 62) - 1
"""Compiled arithmetic must never overflow: LLVM would then drop the checks on its result."""

_DIGITS = np.full(256, 16, np.uint8)
_DIGITS[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_MULTIPLIER = 2083801278


@hot
def fail(scanner: Scanner, fault: int) -> None:
    """Reading goes on to the end of the line, and the first fault is the one reported."""
    if scanner.status == state.RUNNING:
        scanner.status = fault


@hot
def at_end(text: Text, scanner: Scanner) -> bool:
    return bool(text[scanner.at] == NEWLINE)


@hot
def at_number(text: Text, scanner: Scanner) -> bool:
    return bool(_DIGITS[text[scanner.at]] < 10 or text[scanner.at] == MINUS)


@hot
def skip_blanks(text: Text, at: int) -> int:
    while text[at] <= SPACE and text[at] != NEWLINE:
        at += 1
    return at


@hot
def mix(key: int, value: int) -> int:
    """One step of a 63-bit multiply-with-carry hash."""
    return (key & 0xFFFFFFFF) * _MULTIPLIER + (key >> 32) + int(value)


def key_of(spelling: bytes) -> int:
    """What `word` gives for `spelling`, from a key of zero."""
    key = 0
    for byte in spelling + b" ":
        key = mix(key, byte)
    return key


@hot
def word(text: Text, scanner: Scanner, key: int) -> int:
    """Mix the next word into `key`."""
    at = scanner.at
    if text[at] == NEWLINE:
        fail(scanner, state.LINE_TOO_SHORT)
    while text[at] > SPACE:
        key = mix(key, text[at])
        at += 1
    scanner.at = skip_blanks(text, at)
    return mix(key, SPACE)


@hot
def decimal(text: Text, scanner: Scanner) -> int:
    is_negative = text[scanner.at] == MINUS
    value = _number(text, scanner, scanner.at + is_negative, 10, 20, state.NOT_DECIMAL)
    return -value if is_negative else value


@hot
def hexadecimal(text: Text, scanner: Scanner) -> int:
    at = scanner.at
    if text[at] == ZERO and text[at + 1] == LOWER_X:
        at += 2
    return _number(text, scanner, at, 16, 16, state.NOT_HEXADECIMAL)


@hot
def _number(text: Text, scanner: Scanner, first: int, base: int, most: int, fault: int) -> int:
    """Up to `most` digits. The result is within `NUMBER_MASK`, and exact below 2**61."""
    at, value = first, 0
    while _DIGITS[text[at]] < base:
        value = (value & (NUMBER_MASK >> 4)) * base + int(_DIGITS[text[at]])
        at += 1
    is_coordinate = text[at] == COMMA and scanner.in_marker
    if not 0 < at - first <= most or (text[at] > SPACE and not is_coordinate):
        fail(scanner, state.LINE_TOO_SHORT if at_end(text, scanner) else fault)
        return 0
    scanner.at = skip_blanks(text, at + is_coordinate)
    return value


@helper
def below(text: Text, scanner: Scanner, limit: int, fault: int) -> int:
    """A decimal number from 0 to `limit` - 1. Any other is a `fault`, and reads as 0."""
    return checked(scanner, decimal(text, scanner), limit, fault)


@hot
def checked(scanner: Scanner, value: int, limit: int, fault: int) -> int:
    if 0 <= value < limit:
        return value
    fail(scanner, fault)
    return 0
