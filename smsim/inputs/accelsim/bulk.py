"""TMA lines, which list an address for every element. The tape keeps rectangles instead."""

from smsim.inputs.accelsim import state, tokens
from smsim.inputs.accelsim.payloads import mbarrier_at
from smsim.inputs.accelsim.state import RANK_BITS, Form, Scanner, Text
from smsim.isa import Space
from smsim.jit import helper, hot
from smsim.jit.records import Words
from smsim.workload import tape

_LISTED, _DELTAS = 3, 4
_MAX_BYTES = 1 << 20
_MAX_RECTANGLES = 1000
_FIXED_WORDS = 5
_GLOBAL = int(Space.GLOBAL)


@helper
def read_bulk_copy(text: Text, scanner: Scanner, form: Form, out: Words, at: int) -> int:
    """Read from the width to the last address. Writes a payload at `at`, and returns its end."""
    width = tokens.below(text, scanner, _MAX_BYTES, state.OUT_OF_RANGE)
    mbarrier = tokens.hexadecimal(text, scanner)
    is_multicast = tokens.below(text, scanner, 2, state.OUT_OF_RANGE)
    ranks = tokens.hexadecimal(text, scanner) if is_multicast else 0
    ranks = tokens.checked(scanner, ranks, 1 << (1 << RANK_BITS), state.OUT_OF_RANGE)
    size = tokens.below(text, scanner, _MAX_BYTES, state.OUT_OF_RANGE)
    outside = tokens.below(text, scanner, _MAX_BYTES, state.OUT_OF_RANGE)
    scanner.ranks_named |= ranks
    out[at + 1] = mbarrier_at(scanner, mbarrier, form.is_remote) if mbarrier else tape.NO_MBARRIER
    out[at + 2], out[at + 3], out[at + 4] = ranks, size, 0
    end = _read_elements(text, scanner, width, outside > 0, out, at + _FIXED_WORDS)
    if form.space != _GLOBAL or outside >= size:
        end = at + _FIXED_WORDS
    out[at] = tape.descriptor(end - at - 1, tape.access_value(1, form.space, tape.ANY_LEVEL, 1))
    return end


@hot
def _read_elements(
    text: Text, scanner: Scanner, width: int, is_clipped: bool, out: Words, first: int
) -> int:
    mode = tokens.decimal(text, scanner)
    if mode != _LISTED and mode != _DELTAS:
        tokens.fail(scanner, state.UNKNOWN_MODE)
    address = tokens.hexadecimal(text, scanner) if mode == _DELTAS else 0
    count = tokens.below(text, scanner, _MAX_BYTES, state.OUT_OF_RANGE)
    if is_clipped:  # the count may include elements that are out of bounds, and so not listed
        listed = _numbers_ahead(text, scanner) - scanner.layout.immediates + (mode == _DELTAS)
        count = min(count, listed)
    end, row_start, row_end = first, 0, 0
    for element in range(count):
        if mode == _LISTED:
            address = tokens.hexadecimal(text, scanner)
        elif element:
            address = address + tokens.decimal(text, scanner) & tokens.NUMBER_MASK
        if address != row_end:
            end = _add_row(scanner, out, first, end, row_start, row_end)
            row_start = address
        row_end = address + max(width, 1)
    return _add_row(scanner, out, first, end, row_start, row_end)


@hot
def _numbers_ahead(text: Text, scanner: Scanner) -> int:
    start, count = scanner.at, 0
    while tokens.at_number(text, scanner):
        tokens.word(text, scanner, 0)
        count += 1
    scanner.at = start
    return count


@helper
def _add_row(scanner: Scanner, out: Words, first: int, end: int, start: int, stop: int) -> int:
    """Extend the last rectangle by the bytes from `start` to `stop`, or begin another."""
    length = (stop + 15 >> 4) - (start >> 4)
    if start == stop or not 0 < length < _MAX_BYTES:
        return end
    start = start >> 4 & 0xFFFFFFFF
    if end > first and out[end - 3] == length:
        distance, rows = start - int(out[end - 4]), int(out[end - 2])
        pitch = distance if rows == 1 else int(out[end - 1])
        if pitch > 0 and distance == rows * pitch:
            out[end - 2], out[end - 1] = rows + 1, pitch
            return end
    if end - first == 4 * _MAX_RECTANGLES:
        tokens.fail(scanner, state.TOO_SCATTERED)
        return end
    out[end], out[end + 1], out[end + 2], out[end + 3] = start, length, 1, length
    return end + 4
