"""TMA lines, which list an address for every element. The tape keeps rectangles instead."""

from smsim.inputs.accelsim import state, tokens
from smsim.inputs.accelsim.payloads import mbarrier_at
from smsim.inputs.accelsim.state import RANK_BITS, Form, Scanner, Text
from smsim.isa import Space
from smsim.jit import helper, hot
from smsim.jit.records import Words
from smsim.workload import payloads
from smsim.workload.payloads import ANY_LEVEL, NO_MBARRIER, OWN_BLOCK, STILL, Bulk, Rectangle

_LISTED, _DELTAS = 3, 4
_MAX_BYTES = 1 << 20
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
    offset, owner = NO_MBARRIER, OWN_BLOCK
    if mbarrier:
        offset, owner = mbarrier_at(scanner, mbarrier, form.is_remote)
    bulk = Bulk(form.space, ANY_LEVEL, size, offset, ranks if ranks else owner)
    payloads.put_bulk(out, at, bulk, STILL)
    _read_elements(text, scanner, width, outside > 0, out, at)
    if form.space != _GLOBAL or outside >= size:  # it touches none of them
        payloads.put_bulk(out, at, bulk, STILL)
    return payloads.end_of(out, at)


@hot
def _read_elements(
    text: Text, scanner: Scanner, width: int, is_clipped: bool, out: Words, at: int
) -> None:
    mode = tokens.decimal(text, scanner)
    if mode != _LISTED and mode != _DELTAS:
        tokens.fail(scanner, state.UNKNOWN_MODE)
    address = tokens.hexadecimal(text, scanner) if mode == _DELTAS else 0
    count = tokens.below(text, scanner, _MAX_BYTES, state.OUT_OF_RANGE)
    if is_clipped:  # the count may include elements that are out of bounds, and so not listed
        listed = _numbers_ahead(text, scanner) - scanner.layout.immediates + (mode == _DELTAS)
        count = min(count, listed)
    row_start, row_end = 0, 0
    for element in range(count):
        if mode == _LISTED:
            address = tokens.hexadecimal(text, scanner)
        elif element:
            address = (address + tokens.decimal(text, scanner)) & tokens.NUMBER_MASK
        if address != row_end:
            _add_row(scanner, out, at, row_start, row_end)
            row_start = address
        row_end = address + max(width, 1)
    _add_row(scanner, out, at, row_start, row_end)


@hot
def _numbers_ahead(text: Text, scanner: Scanner) -> int:
    start, count = scanner.at, 0
    while tokens.at_number(text, scanner):
        tokens.word(text, scanner, 0)
        count += 1
    scanner.at = start
    return count


@helper
def _add_row(scanner: Scanner, out: Words, at: int, start: int, stop: int) -> None:
    row = Rectangle(start, stop - start, 1, stop - start)
    if 0 < row.width < 16 * _MAX_BYTES and not payloads.add_rectangle(out, at, row):
        tokens.fail(scanner, state.TOO_SCATTERED)
