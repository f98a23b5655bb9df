"""From the fields of a line to the payload of its entry on the tape.

Each function writes at `at`, and returns where the payload ends.
"""

from smsim.inputs.accelsim import state, tokens
from smsim.inputs.accelsim.state import LANES, RANK_BITS, Form, Scanner
from smsim.isa import Action, Space
from smsim.isa.abi import NAMED_BARRIERS, RESERVED_SHARED_BYTES
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits, lowest_bit
from smsim.jit.records import Words
from smsim.workload import payloads
from smsim.workload.access import write_access
from smsim.workload.addresses import LINE_BYTES, OFFSET_MASK, RANK_SHIFT, line_word
from smsim.workload.payloads import L1_HIT, OWN_BLOCK, STILL, Access, Barrier, Signal, Wait

_RANK_MASK = (1 << RANK_BITS) - 1
_MBARRIER_RANGE = 1 << 20
_MAX_SLEEP_NS = 1_000_000
_GLOBAL, _SHARED = int(Space.GLOBAL), int(Space.SHARED)
_LOCAL, _REMOTE = int(Space.LOCAL), int(Space.REMOTE)
_COPY, _BARRIER_ARRIVE = int(Action.COPY), int(Action.BARRIER_ARRIVE)


@helper
def write_payload(scanner: Scanner, form: Form, out: Words, at: int) -> int:
    line = scanner.line
    if form.kind == state.ACCESS and line.has_addresses and line.mask & form.address_lanes:
        return _access(scanner, form, out, at)
    if form.kind == state.ACCESS or form.kind == state.CONSTANT:
        payloads.put_access(out, at, Access(1, form.space, L1_HIT, 1, False), STILL)
        return payloads.add_line(out, at, line_word(0, 1))  # no address was recorded
    if form.kind == state.BARRIER:
        return _barrier(scanner, form, out, at)
    if form.kind == state.SLEEP:
        return payloads.put_amount(out, at, min(max(line.immediate[0], 0), _MAX_SLEEP_NS))
    if not line.has_addresses:
        tokens.fail(scanner, state.BAD_MBARRIER)
    if form.is_remote_store:
        _keep_ranks(scanner)
    if form.kind == state.ARRIVE:
        return _arrivals(scanner, form, out, at)
    if form.kind == state.INIT:
        return _initialisations(scanner, out, at)
    lane = lowest_bit(line.mask)
    offset = mbarrier_at(scanner, line.addresses[lane], False)[0]
    if form.kind == state.WAIT:
        return payloads.put_wait(out, at, Wait(offset, int(_operand(scanner, lane) != 0)))
    payloads.put_signals(out, at)
    arrivals = form.arrivals * count_bits(line.mask)
    return payloads.add_signal(out, at, Signal(offset, OWN_BLOCK, arrivals, 0))


@hot
def _access(scanner: Scanner, form: Form, out: Words, at: int) -> int:
    addresses, mask = scanner.line.addresses, scanner.line.mask & form.address_lanes
    space = _space_at(scanner, addresses[lowest_bit(mask)]) if form.is_generic else form.space
    if space != _GLOBAL:
        for lane in range(LANES):
            addresses[lane] &= OFFSET_MASK
    end = write_access(out, at, addresses, mask, form.width, space, form.use, scanner.scratch)
    if form.action == _COPY:  # only the global side is recorded: take the other as conflict-free
        payloads.set_passes(out, at, -(-count_bits(mask) * form.width // LINE_BYTES))
    return end


@hot
def _keep_ranks(scanner: Scanner) -> None:
    """Cut each address down to the start of the block's shared memory that it lies in."""
    addresses, base = scanner.line.addresses, scanner.layout.shared_base
    for lane in range(LANES):
        inside = addresses[lane] - base if addresses[lane] >= base else addresses[lane]
        addresses[lane] = inside & ~OFFSET_MASK


@hot
def _space_at(scanner: Scanner, address: int) -> int:
    layout = scanner.layout
    if layout.local_base and 0 <= address - layout.local_base <= OFFSET_MASK:
        return _LOCAL
    if layout.shared_base and 0 <= address - layout.shared_base < layout.shared_window:
        rank = (address - layout.shared_base) >> RANK_SHIFT
        return _SHARED if rank == (scanner.seat & _RANK_MASK) else _REMOTE
    return _GLOBAL


@hot
def _barrier(scanner: Scanner, form: Form, out: Words, at: int) -> int:
    line, lane = scanner.line, lowest_bit(scanner.line.mask)
    number, threads = line.immediate[0], line.immediate[1]
    if line.results:  # the tracer takes a register that holds the number for a destination
        number, threads = line.values[0, lane], line.immediate[0]
    if line.sources:
        threads = line.values[line.results, lane]
    lacks_values = line.results + line.sources > 0 and not line.has_values
    kept_only_threads = line.immediates == 1 and not line.results and number >= LANES
    kept_nothing = line.immediates == 0 and form.action == _BARRIER_ARRIVE
    if lacks_values or kept_only_threads or kept_nothing:
        scanner.lacks_barrier_numbers = True
        number, threads = NAMED_BARRIERS - 1, LANES  # one that the warp completes by itself
    if not 0 <= number < NAMED_BARRIERS or threads % LANES:
        tokens.fail(scanner, state.BAD_BARRIER)
    threads = tokens.checked(scanner, threads, scanner.layout.warps * LANES + 1, state.BAD_BARRIER)
    return payloads.put_barrier(out, at, Barrier(number, threads, 0))


@helper
def mbarrier_at(scanner: Scanner, address: int, is_remote: bool) -> tuple[int, int]:
    """The offset and the ranks of a `Signal`, for a shared or generic address."""
    layout, ranks = scanner.layout, OWN_BLOCK
    if address >= layout.shared_base:
        address -= layout.shared_base
    if is_remote:
        rank = tokens.checked(scanner, address >> RANK_SHIFT, _RANK_MASK + 1, state.BAD_MBARRIER)
        ranks = 1 << rank
        scanner.ranks_named |= ranks
    offset = address & OFFSET_MASK
    if offset % 8 or offset + 8 > layout.shared_bytes + RESERVED_SHARED_BYTES:
        tokens.fail(scanner, state.BAD_MBARRIER)
    return offset, ranks


@helper
def _operand(scanner: Scanner, lane: int) -> int:
    """The value of an mbarrier instruction's second source."""
    line = scanner.line
    if not line.has_values or line.sources < 2:
        tokens.fail(scanner, state.NEEDS_VALUES)
        return 0
    return int(line.values[line.results + 1, lane])


@hot
def _initialisations(scanner: Scanner, out: Words, at: int) -> int:
    lanes, end, last = scanner.line.mask, payloads.put_signals(out, at), -1
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        negated = (_operand(scanner, lane) >> 1) & (_MBARRIER_RANGE - 1)
        count = _MBARRIER_RANGE - negated
        offset = mbarrier_at(scanner, scanner.line.addresses[lane], False)[0]
        if offset != last:
            end, last = payloads.add_signal(out, at, Signal(offset, OWN_BLOCK, count, 0)), offset
    return end


@hot
def _arrivals(scanner: Scanner, form: Form, out: Words, at: int) -> int:
    """Neighbouring lanes that name one mbarrier arrive together."""
    addresses, lanes = scanner.line.addresses, scanner.line.mask
    end, arrivals, expected = payloads.put_signals(out, at), 0, 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset, ranks = mbarrier_at(scanner, addresses[lane], form.is_remote)
        uses_value = form.arrivals_per_value != 0 or form.expected_per_value != 0
        value = _operand(scanner, lane) if uses_value else 0
        value = tokens.checked(scanner, value, _MBARRIER_RANGE, state.OUT_OF_RANGE)
        arrivals += form.arrivals + form.arrivals_per_value * value
        expected += form.expected + form.expected_per_value * value
        if not lanes or addresses[lowest_bit(lanes)] != addresses[lane]:
            end = payloads.add_signal(out, at, Signal(offset, ranks, arrivals, expected))
            arrivals, expected = 0, 0
    return end
