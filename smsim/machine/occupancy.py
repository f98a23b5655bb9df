"""How many blocks fit in an SM, and how the driver then splits L1 and shared memory."""

from dataclasses import dataclass

from smsim.errors import InputError
from smsim.machine.schema import Machine


@dataclass(frozen=True)
class Occupancy:
    blocks_per_sm: int
    limiter: str
    """The tightest of `limits`."""
    limits: dict[str, int]
    """Blocks that `warps`, `registers`, `shared_memory` and `blocks` each allow."""
    warps_per_sm: int
    occupancy: float
    """The share of the SM's warp slots in use."""
    shared_config_bytes: int
    """What is carved out of L1."""


def occupancy(
    machine: Machine, threads: int, registers: int = 32, shared_bytes: int = 0
) -> Occupancy:
    """For blocks of `threads` with `registers` each. A block that cannot fit is refused."""
    sm, shared = machine.sm, machine.shared
    for what, count, least, most in (
        ("threads in a block", threads, 1, sm.max_threads_per_block),
        ("registers per thread", registers, 0, sm.max_registers_per_thread),
        ("bytes of shared memory in a block", shared_bytes, 0, shared.max_block_bytes),
    ):
        if not least <= count <= most:
            raise InputError(f"{count:,} {what}: {machine.name} allows {least} to {most:,}")
    warps = -(-threads // sm.warp_size)
    warp_registers = _round_up(max(registers, 1) * sm.warp_size, sm.register_unit)
    block_bytes = _round_up(shared_bytes + shared.reserved_bytes, shared.unit_bytes)
    capacity = max(shared.sizes_kb) * 1024
    limits = {
        "warps": sm.max_warps // warps,
        "blocks": sm.max_blocks,
        "registers": sm.registers_per_partition // warp_registers * sm.partitions // warps,
        "shared_memory": capacity // block_bytes if block_bytes else sm.max_blocks,
    }
    limiter = min(limits, key=limits.__getitem__)
    blocks = limits[limiter]
    if not blocks:
        needs = {
            "warps": f"{warps} warps, and an SM holds {sm.max_warps}",
            "registers": f"{warps * warp_registers:,} registers, and each of an SM's "
            f"{sm.partitions} partitions has {sm.registers_per_partition:,}",
            "shared_memory": f"{block_bytes:,} bytes of shared memory, and an SM has {capacity:,}",
        }
        raise InputError(f"a block does not fit on {machine.name}: it needs {needs[limiter]}")
    carved = min(size for size in shared.sizes_kb if size * 1024 >= blocks * block_bytes)
    return Occupancy(
        blocks, limiter, limits, blocks * warps, blocks * warps / sm.max_warps, carved * 1024
    )


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
