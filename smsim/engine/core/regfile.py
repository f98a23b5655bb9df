"""The register file's banks and write port, and the reuse cache in front of them.

An instruction that has to wait for them has issued already. Since compiled code times its
dependencies by stall counts, the whole partition stops meanwhile, and those counts with it.
"""

from smsim.engine.core.records import Core, Op, Partition
from smsim.engine.state import NEVER
from smsim.isa.stalls import Stall
from smsim.jit import apart, hot
from smsim.jit.hints import rarely
from smsim.machine.schema import MAX_WRITE_DELAY

_DISPATCH = int(Stall.dispatch_stall)
_PORT_HORIZON = MAX_WRITE_DELAY + 1


@hot
def read_operands(part: Partition, op: Op, slot: int, now: int) -> int:
    """Returns the cycles for which the reads hold up the scheduler.

    Each bank gives one operand a cycle, and an instruction waits until its reads fit in a short
    window. What the reuse cache holds is known from the code, provided that no other warp has
    issued in between.
    """
    is_warm = 1 if part.reuse_owner == slot else 0
    part.reuse_owner = slot
    lag = 0
    for bank in range(2):  # a loop of known length is faster, and few chips have more
        lag = max(lag, _read_bank(part, op, bank, op.bank_reads[bank, is_warm], now))
    if rarely(part.banks > 2):
        for bank in range(2, part.banks):
            lag = max(lag, _read_bank(part, op, bank, op.bank_reads[bank, is_warm], now))
    return lag


@hot
def _read_bank(part: Partition, op: Op, bank: int, reads: int, now: int) -> int:
    first = max(part.bank_free[bank], now)
    part.bank_free[bank] = first + reads
    lag = first - now - max(op.read_window - reads, 0)
    return int(lag if reads else 0)


@hot
def wait_for_port(part: Partition, op: Op, now: int) -> int:
    """A slower result that is due in the same cycle is written first."""
    return (part.port_taken >> min(now - part.port_since, _PORT_HORIZON)) & op.needs_port


@hot
def book_port(part: Partition, now: int, clash: int) -> None:
    """For a slow result, which is in the way of what issues in cycle `clash`."""
    part.port_taken >>= min(now - part.port_since, _PORT_HORIZON)
    part.port_since = now
    if clash - now < _PORT_HORIZON:
        part.port_taken |= 1 << (clash - now)


@hot
def wait_for_sums(part: Partition, op: Op, now: int) -> int:
    """A running wgmma reads and writes its sums in the register file, and goes first."""
    return min(op.sums_lag, part.products.tensor_free - now)


@apart
def freeze(core: Core, part: Partition, now: int, cycles: int) -> None:
    """Stop the stall counts of the warps that wait to issue, in the `cycles` after `now`."""
    for slot in range(part.slots_taken):
        eligible = part.eligible[slot]
        if eligible < NEVER:
            warp = core.warps[part.seats[slot]]
            ends = max(warp.wait_until, warp.held_until if warp.held_for == _DISPATCH else 0)
            if ends > now + 1:
                warp.wait_until = ends + cycles
                part.eligible[slot] = max(eligible, warp.wait_until)
                warp.frozen = max(warp.frozen, 1)
            elif eligible <= now + cycles:
                warp.frozen = max(warp.frozen, 1) + now + 1 + cycles - max(eligible, now + 1)
