"""The register file's two banks, and the reuse cache in front of them."""

from smsim.engine.state import Chip, Op, Partition
from smsim.jit import hot


@hot
def read_operands(chip: Chip, part: Partition, op: Op, slot: int, now: int) -> int:
    """Returns the cycles for which the reads hold up the scheduler.

    Each bank gives one operand a cycle, and may fall a little behind. What the reuse cache holds
    is known from the code, provided that no other warp has issued in between.
    """
    is_warm = 1 if part.reuse_owner == slot else 0
    part.reuse_owner = slot
    even = max(part.bank_free[0], now) + op.bank_reads[is_warm, 0]
    odd = max(part.bank_free[1], now) + op.bank_reads[is_warm, 1]
    part.bank_free[0], part.bank_free[1] = even, odd
    return int(max(max(even, odd) - now - 1 - chip.spec.registers.read_slack, 0))
