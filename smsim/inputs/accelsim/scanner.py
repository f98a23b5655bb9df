"""The compiled loop that turns lines into tape entries.

It only hashes an instruction's program counter, opcode and registers. The first time that it meets
a hash, it stops so that Python can parse the line. A line that is in the `memo` is not read.
"""

from smsim.inputs.accelsim import bulk, fields, markers, memo, payloads, state, tokens
from smsim.inputs.accelsim.state import (
    MAX_OPERANDS,
    WARP_BITS,
    KeptLine,
    Piece,
    Scanner,
    Tables,
    Text,
)
from smsim.isa import Action
from smsim.jit import entry, helper, hot
from smsim.jit.bits import count_bits
from smsim.workload import tape
from smsim.workload.payloads import MAX_WORDS

_MAX_LINE_WORDS = 2 + MAX_WORDS
_EXIT = int(Action.EXIT)


@entry
def scan(text: Text, scanner: Scanner, tables: Tables) -> int:
    """Read on from `scanner.line_start`, up to a line that needs attention. Returns the reason."""
    scanner.status = state.RUNNING
    while scanner.line_start < len(text):
        if scanner.words + _MAX_LINE_WORDS > len(tables.words):
            return state.BATCH_FULL
        scanner.at = tokens.skip_blanks(text, scanner.line_start)
        if tokens.at_end(text, scanner):
            pass
        elif markers.at_marker(text, scanner):
            markers.read_marker(text, scanner, tables.seats)
        else:
            _read_instruction(text, scanner, tables)
        if scanner.status != state.RUNNING:
            return scanner.status
        scanner.line_start = scanner.at + 1
        scanner.line_number += 1
    return state.TEXT_USED


@hot
def _read_instruction(text: Text, scanner: Scanner, tables: Tables) -> None:
    if scanner.layout.prefix:
        markers.read_prefix(text, scanner, tables.seats)
    is_expected = scanner.lines_left > 0 or scanner.layout.is_raw
    if is_expected and memo.has_room(text, scanner.at):
        kept = tables.kept[memo.place_of(text, scanner.at)]
        if memo.is_repeat(text, scanner.at, kept):
            _repeat_entry(scanner, tables, kept)
            return
    _read_anew(text, scanner, tables, is_expected)


@hot
def _repeat_entry(scanner: Scanner, tables: Tables, kept: KeptLine) -> None:
    piece = tables.pieces[_current_piece(scanner, tables)]
    tables.words[scanner.words] = kept.entry[0]
    for word in range(1, kept.words):
        tables.words[scanner.words + word] = kept.entry[word]
    _close_entry(scanner, tables, piece, kept.words, kept.exits)
    scanner.at += kept.length - 1


@helper
def _read_anew(text: Text, scanner: Scanner, tables: Tables, is_expected: bool) -> None:
    start = scanner.at
    key = _read_key(text, scanner)
    if not is_expected:
        tokens.fail(scanner, state.TOO_MANY_LINES)
    index = _look_up(scanner, tables, key)
    if scanner.status != state.RUNNING:
        return
    form, piece = tables.forms[index], tables.pieces[_current_piece(scanner, tables)]
    words = _read_entry(text, scanner, tables, index)
    exits = piece.exits if not words else form.action == _EXIT and scanner.line.mask != 0
    length = scanner.at + 1 - start
    if memo.has_room(text, start) and memo.can_keep(form, length, words):
        kept = tables.kept[memo.place_of(text, start)]
        memo.keep(text, start, length, kept)
        kept.words, kept.exits = words, exits
        for word in range(words):
            kept.entry[word] = tables.words[scanner.words + word]
    _close_entry(scanner, tables, piece, words, exits)


@hot
def _close_entry(scanner: Scanner, tables: Tables, piece: Piece, words: int, exits: bool) -> None:
    tables.words[piece.start] += words << WARP_BITS
    piece.exits = exits
    scanner.words += words
    scanner.lines_left = max(0, scanner.lines_left - 1)


@hot
def _read_key(text: Text, scanner: Scanner) -> int:
    """From the program counter to the last source."""
    line = scanner.line
    key = tokens.hexadecimal(text, scanner)
    line.mask = tokens.checked(
        scanner, tokens.hexadecimal(text, scanner), 1 << 32, state.OUT_OF_RANGE
    )
    line.results = tokens.below(text, scanner, 2, state.OUT_OF_RANGE)
    for _ in range(line.results + 1):
        key = tokens.word(text, scanner, key)
    line.sources = tokens.below(text, scanner, MAX_OPERANDS, state.OUT_OF_RANGE)
    key = tokens.mix(key, line.sources)
    for _ in range(line.sources):
        key = tokens.word(text, scanner, key)
    return key


@hot
def _look_up(scanner: Scanner, tables: Tables, key: int) -> int:
    last = len(tables.slots) - 1
    slot = (key ^ (key >> 32)) & last
    while tables.slots[slot]:
        index = int(tables.slots[slot]) - 1
        if tables.forms[index].key == key:
            return index
        slot = (slot + 1) & last
    scanner.key, scanner.slot = key, slot
    tokens.fail(scanner, state.NEW_INSTRUCTION)
    return 0


@hot
def _read_entry(text: Text, scanner: Scanner, tables: Tables, index: int) -> int:
    """Write it after the batch's last. Returns its length."""
    form, out, mask = tables.forms[index], tables.words, scanner.line.mask
    at = scanner.words
    end = at + 1
    if form.has_commit_flag:
        tokens.below(text, scanner, 2, state.OUT_OF_RANGE)
    if form.kind == state.BULK:
        end = bulk.read_bulk_copy(text, scanner, form, out, end)
    else:
        fields.read_addresses(text, scanner)
    fields.read_tail(text, scanner)
    if form.kind == state.PSEUDO:
        return 0
    if not mask:
        end = at + 1
    elif form.kind != state.PLAIN and form.kind != state.BULK:
        end = payloads.write_payload(scanner, form, out, end)
    out[at] = tape.header(index, count_bits(mask)) | (tape.HAS_PAYLOAD if end > at + 1 else 0)
    return end - at


@hot
def _current_piece(scanner: Scanner, tables: Tables) -> int:
    warp = (scanner.block << WARP_BITS) | scanner.warp
    if not scanner.pieces or tables.pieces[scanner.pieces - 1].warp != warp:
        piece = tables.pieces[scanner.pieces]
        piece.warp, piece.start, piece.exits = warp, scanner.words, False
        tables.words[scanner.words] = scanner.warp
        scanner.words += 1
        scanner.pieces += 1
    return scanner.pieces - 1
