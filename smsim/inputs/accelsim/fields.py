"""The fields that follow an instruction's registers: addresses, immediates and values."""

from smsim.inputs.accelsim import state, tokens
from smsim.inputs.accelsim.state import LANES, Scanner, Text
from smsim.jit import helper, hot
from smsim.jit.bits import lowest_bit

_LISTED, _STRIDED, _DELTAS = range(3)
_VALUES, _NO_VALUES = tokens.key_of(b"Val"), tokens.key_of(b"NoVal")
_MAX_WIDTH = 1 << 10


@hot
def read_addresses(text: Text, scanner: Scanner) -> None:
    """The width, which the opcode tells better, and each active lane's address."""
    scanner.line.has_addresses = tokens.below(text, scanner, _MAX_WIDTH, state.OUT_OF_RANGE) > 0
    if scanner.line.has_addresses:
        _read_lanes(text, scanner)


@helper
def _read_lanes(text: Text, scanner: Scanner) -> None:
    mode = tokens.below(text, scanner, _DELTAS + 1, state.UNKNOWN_MODE)
    address = 0 if mode == _LISTED else tokens.hexadecimal(text, scanner)
    step = tokens.decimal(text, scanner) if mode == _STRIDED else 0
    lanes = scanner.line.mask
    while lanes:
        if mode == _LISTED:
            address = tokens.hexadecimal(text, scanner)
        scanner.line.addresses[lowest_bit(lanes)] = address
        lanes &= lanes - 1
        if lanes and mode == _DELTAS:
            step = tokens.decimal(text, scanner)
        address = (address + step) & tokens.NUMBER_MASK


@hot
def read_tail(text: Text, scanner: Scanner) -> None:
    """Tracers of one version differ here, so take what there is: immediates, then values."""
    line = scanner.line
    line.immediates = line.immediate[0] = line.immediate[1] = 0
    line.has_values = False
    while line.immediates < 2 and tokens.at_number(text, scanner):
        line.immediate[line.immediates] = tokens.decimal(text, scanner)
        line.immediates += 1
    if not tokens.at_end(text, scanner):
        _read_values(text, scanner)


@helper
def _read_values(text: Text, scanner: Scanner) -> None:
    line = scanner.line
    label = tokens.word(text, scanner, 0)
    line.has_values = label == _VALUES
    for operand in range(line.results + line.sources if line.has_values else 0):
        count, value = tokens.decimal(text, scanner), 0
        if count != 1 and count != LANES:
            tokens.fail(scanner, state.OUT_OF_RANGE)
        for lane in range(LANES):
            if lane < count:
                value = tokens.hexadecimal(text, scanner)
            line.values[operand, lane] = value & 0xFFFFFFFF
    if not (line.has_values or label == _NO_VALUES) or not tokens.at_end(text, scanner):
        tokens.fail(scanner, state.LINE_TOO_LONG)
