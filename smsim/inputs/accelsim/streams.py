"""From the pieces of a warp to its stream, with all that takes more than one line to see."""

from smsim.inputs.accelsim import state
from smsim.inputs.accelsim.state import WARP_BITS, Form
from smsim.isa import Action
from smsim.isa.abi import INSTRUCTION_BYTES
from smsim.jit import entry, hot
from smsim.jit.records import Ints, Words
from smsim.workload import payloads, tape
from smsim.workload.payloads import Signal

_MAX_POLL_WORDS = 11
_BRANCH, _EXIT, _COPY = int(Action.BRANCH), int(Action.EXIT), int(Action.COPY)


@entry
def deal(pieces: Words, lengths: Ints, owners: Ints, cursors: Ints, out: Words) -> None:
    """Append each piece at `cursors[block, warp]`. With an empty `out`, only move the cursors.

    `lengths` divides `pieces` into extents, each of which belongs to the block in `owners`.
    """
    at = stop = 0
    for extent in range(len(lengths)):
        stop += lengths[extent]
        while at < stop:
            warp, length = pieces[at] & ((1 << WARP_BITS) - 1), pieces[at] >> WARP_BITS
            to = cursors[owners[extent], warp]
            for word in range(length if len(out) else 0):
                out[to + word] = pieces[at + 1 + word]
            cursors[owners[extent], warp] += length
            at += 1 + length


@entry
def finish(
    out: Words, starts: Ints, stops: Ints, forms: list[Form], numbers: Ints, is_raw: bool
) -> None:
    """Rewrite each stream in place, and close it. `numbers` has the final index of each form."""
    has_remote_stores = False
    for form in forms:
        has_remote_stores |= form.is_remote_store
    for stream in range(len(starts)):
        stop = _drop_repeats(out, starts[stream], stops[stream], forms, is_raw)
        if has_remote_stores:
            _name_mbarriers(out, starts[stream], stop, forms)
        _mark_branches(out, starts[stream], stop, forms, numbers)
        out[stop] = tape.END


@hot
def _entry_length(out: Words, at: int) -> int:
    return payloads.end_of(out, at + 1) - at if out[at] & tape.HAS_PAYLOAD else 1


@hot
def _drop_repeats(out: Words, at: int, stop: int, forms: list[Form], is_raw: bool) -> int:
    """Keep the last poll of an mbarrier, and the second of a raw trace's lines for one LDGSTS."""
    to, poll, is_half_copy = at, -1, False
    while at < stop:
        form, length = forms[tape.index_of(out[at])], _entry_length(out, at)
        if form.kind == state.WAIT and length > 1:
            is_near = poll >= 0 and to - poll <= _MAX_POLL_WORDS
            if is_near and payloads.wait_at(out, poll + 1) == payloads.wait_at(out, at + 1):
                to = poll
            poll = to
        elif length > 1 and form.kind != state.SLEEP:
            poll = -1
        is_half_copy = is_raw and form.action == _COPY and not is_half_copy
        if not is_half_copy:
            for word in range(length if to < at else 0):
                out[to + word] = out[at + word]
            to += length
        at += length
    return to


@hot
def _name_mbarriers(out: Words, at: int, stop: int, forms: list[Form]) -> None:
    """Of the stores to other blocks."""
    while at < stop:
        form, length = forms[tape.index_of(out[at])], _entry_length(out, at)
        if form.is_remote_store and length > 1:
            count = payloads.count_signals(out, at + 1)
            payloads.put_signals(out, at + 1)
            for number in range(count):
                old = payloads.signal_at(out, at + 1, number)
                payloads.add_signal(out, at + 1, Signal(form.mbarrier, old.ranks, 0, old.size))
        at += length


@hot
def _mark_branches(out: Words, at: int, stop: int, forms: list[Form], numbers: Ints) -> None:
    """A mask has the guard in it, so the active lanes are the most seen since the last branch."""
    active = 0
    while at < stop:
        word, following = int(out[at]), at + _entry_length(out, at)
        index, lanes = tape.index_of(word), tape.lanes_of(word)
        active = max(active, lanes)
        if following < stop:
            step = forms[tape.index_of(out[following])].address - forms[index].address
            word |= 0 if 0 < step <= INSTRUCTION_BYTES else tape.TAKEN
        if forms[index].action == _BRANCH and 0 < lanes < active:
            word |= tape.DIVERGED
        if forms[index].action == _BRANCH or (forms[index].action == _EXIT and lanes):
            active = 0
        out[at] = word - index + numbers[index]
        at = following
