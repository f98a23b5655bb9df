"""DRAM: channels with a bandwidth, rows that cost to open, refresh, and latency under load."""

from smsim.engine.accounting import count_at
from smsim.engine.cache import scatter_over, spread_over
from smsim.engine.state import DRAM_BANKS, DRAM_SERIES, Chip
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.workload.tape import SECTOR_BYTES

PAGE_SHIFT = 5
"""Each 4 KB lie together: they have one home in L2, and are refreshed together."""
_ROW_SHIFT = 3
"""Eight lines make a row."""
_MEMORY_CYCLES = 512
"""The load is an average over about this long."""
_HIGHEST_LOAD = 0.9
"""Beyond this, the channels' own backlog gives the delay."""


@hot
def whole_fetches(chip: Chip, sectors: int) -> int:
    """`sectors`, and those that DRAM delivers along with them."""
    size = chip.spec.dram.fetch_bytes
    if size == SECTOR_BYTES:
        return sectors
    return sectors | (sectors & 5) << 1 | (sectors & 10) >> 1 if size == 2 * SECTOR_BYTES else 15


@helper
def read(chip: Chip, line: int, sectors: int, when: int) -> int:
    """Returns when the sectors reach L2."""
    dram, size = chip.spec.dram, count_bits(sectors) * SECTOR_BYTES
    chip.traffic.dram_read_bytes += size
    start = max(when, _transfer(chip, line, size))
    group = scatter_over(line >> PAGE_SHIFT, dram.refresh_groups)
    phase = (start / dram.refresh_period + (group + 0.5) / dram.refresh_groups) % 1
    refresh = dram.refresh_cycles if phase < dram.refresh_share else 0
    queueing = chip.memory.load_latency * scatter_over(line >> 1, 256) / 128
    latency = dram.latency * (1 + dram.latency_spread * (scatter_over(~line, 257) / 128 - 1))
    return start + int((latency + refresh + queueing) * chip.memory.pace)


@helper
def write(chip: Chip, line: int, sectors: int) -> int:
    """Returns when the channel takes the sectors."""
    size = count_bits(sectors) * SECTOR_BYTES
    chip.traffic.dram_write_bytes += size
    return _transfer(chip, line, size)


@hot
def _transfer(chip: Chip, line: int, size: int) -> int:
    memory, row = chip.memory, line >> _ROW_SHIFT
    bank, channel = spread_over(row, DRAM_BANKS), spread_over(line >> 2, chip.spec.dram.channels)
    cost = size if memory.open_rows[bank] == row else size + chip.spec.dram.row_cost_bytes
    memory.open_rows[bank] = row
    start = max(memory.channel_free[channel], chip.now)
    memory.channel_free[channel] = start + cost * memory.byte_cycles * memory.slowdown * memory.pace
    count_at(chip.records, DRAM_SERIES, int(start), size)
    return int(start) + chip.lead


@helper
def update_load(chip: Chip, elapsed: int) -> None:
    """Take in the traffic of the last `elapsed` cycles."""
    memory, traffic = chip.memory, chip.traffic
    cycles_per_byte = memory.byte_cycles / chip.spec.dram.channels
    reading = (traffic.dram_read_bytes - memory.counted_reads) * cycles_per_byte
    writing = (traffic.dram_write_bytes - memory.counted_writes) * cycles_per_byte
    memory.counted_reads, memory.counted_writes = traffic.dram_read_bytes, traffic.dram_write_bytes
    memory.read_rate = (memory.read_rate * _MEMORY_CYCLES + reading) / (_MEMORY_CYCLES + elapsed)
    memory.write_rate = (memory.write_rate * _MEMORY_CYCLES + writing) / (_MEMORY_CYCLES + elapsed)
    total = max(memory.read_rate + memory.write_rate, 1e-6)
    load = min(total, _HIGHEST_LOAD)
    memory.load_latency = chip.spec.dram.queue_latency * load / (1 - load)
    evenness = 4 * memory.read_rate * memory.write_rate / (total * total)
    memory.slowdown = 1 + chip.spec.dram.turnaround * evenness
