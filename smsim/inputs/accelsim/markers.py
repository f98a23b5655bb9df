"""Whose instruction a line is: by the markers of a grouped trace, or the prefix of a raw one."""

from smsim.inputs.accelsim import state, tokens
from smsim.inputs.accelsim.state import RANK_BITS, Scanner, Text
from smsim.jit import helper, hot
from smsim.jit.records import Ints

_BEGIN, _THREAD, _CLUSTER, _WARP, _INSTS, END = map(
    tokens.key_of, (b"#BEGIN_TB", b"thread", b"cluster", b"warp", b"insts", b"#END_TB")
)
_ID, _RANK, _EQUALS = map(tokens.key_of, (b"id", b"rank", b"="))
_HASH, _LOWER_C, _LOWER_F, _LOWER_L = b"#cfl"
_MAX_LINES = 1 << 40


@hot
def at_marker(text: Text, scanner: Scanner) -> bool:
    """Whether the line starts with something that no hexadecimal number does."""
    first, second = text[scanner.at], text[scanner.at + 1]
    return bool(first == _HASH or first > _LOWER_F or (first == _LOWER_C and second == _LOWER_L))


@helper
def read_marker(text: Text, scanner: Scanner, seats: Ints) -> None:
    is_comment = text[scanner.at] == _HASH
    marker = tokens.word(text, scanner, 0)
    if is_comment and marker != _BEGIN and marker != END:
        while not tokens.at_end(text, scanner):
            scanner.at += 1
        return
    _check_order(scanner, marker)
    scanner.last_marker = marker
    if not is_comment:
        scanner.in_marker = True
        _read_setting(text, scanner, marker, seats)
        scanner.in_marker = False
    if not tokens.at_end(text, scanner):
        tokens.fail(scanner, state.LINE_TOO_LONG)


@hot
def _check_order(scanner: Scanner, marker: int) -> None:
    last = scanner.last_marker
    if marker == _BEGIN:
        is_in_place = last == END
    elif marker == _THREAD:
        is_in_place = last == _BEGIN
    elif marker == _INSTS:
        is_in_place = last == _WARP
    elif marker in (_CLUSTER, _WARP, END):
        is_in_place = last in (_THREAD, _CLUSTER) or (last == _INSTS and marker != _CLUSTER)
    else:
        tokens.fail(scanner, state.UNKNOWN_LINE)
        return
    if scanner.lines_left:
        tokens.fail(scanner, state.TOO_FEW_LINES)
    if scanner.layout.is_raw or not is_in_place:
        tokens.fail(scanner, state.MISPLACED)


@hot
def _read_setting(text: Text, scanner: Scanner, marker: int, seats: Ints) -> None:
    subject = tokens.word(text, scanner, 0) if marker in (_THREAD, _CLUSTER) else 0
    if tokens.word(text, scanner, 0) != _EQUALS:
        tokens.fail(scanner, state.UNKNOWN_LINE)
    if marker == _INSTS:
        scanner.lines_left = tokens.below(text, scanner, _MAX_LINES, state.OUT_OF_RANGE)
    elif marker == _WARP:
        scanner.warp = tokens.below(text, scanner, scanner.layout.warps, state.OUTSIDE_BLOCK)
        if (scanner.warps_seen >> scanner.warp) & 1:
            tokens.fail(scanner, state.REPEATED)
        scanner.warps_seen |= 1 << scanner.warp
    elif marker == _THREAD:
        scanner.block, scanner.warps_seen = _position(text, scanner), 0
        scanner.seat = scanner.block << RANK_BITS
        if seats[scanner.block]:
            tokens.fail(scanner, state.REPEATED)
    elif subject == _RANK:
        scanner.seat |= tokens.below(text, scanner, 1 << RANK_BITS, state.OUT_OF_RANGE)
    elif subject == _ID:
        scanner.seat = _position(text, scanner) << RANK_BITS
    else:
        _position(text, scanner)
    seats[scanner.block] = scanner.seat + 1


@helper
def read_prefix(text: Text, scanner: Scanner, seats: Ints) -> None:
    """The numbers before the program counter."""
    left = scanner.layout.prefix
    if scanner.layout.is_raw:
        scanner.block = _position(text, scanner)
        scanner.warp = tokens.below(text, scanner, scanner.layout.warps, state.OUTSIDE_BLOCK)
        scanner.seat = scanner.block << RANK_BITS
        left -= 4
        if scanner.layout.has_clusters:
            scanner.seat = _position(text, scanner) << RANK_BITS
            _position(text, scanner)
            scanner.seat |= tokens.below(text, scanner, 1 << RANK_BITS, state.OUT_OF_RANGE)
            left -= 7
        seats[scanner.block] = scanner.seat + 1
    for _ in range(left):
        tokens.decimal(text, scanner)


@helper
def _position(text: Text, scanner: Scanner) -> int:
    """x, y and z, as an index into the grid."""
    index, scale = 0, 1
    for axis in range(3):
        extent = scanner.layout.grid[axis]
        index += scale * tokens.below(text, scanner, extent, state.OUTSIDE_GRID)
        scale *= extent
    return index
