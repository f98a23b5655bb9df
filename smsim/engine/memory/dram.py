"""DRAM: channels with a bandwidth, rows that cost to open, refresh, and latency under load."""

from smsim.engine.ledger import DRAM_SERIES, count_at
from smsim.engine.memory.cache import scatter_over, spread_over, unit_of
from smsim.engine.state import Chip
from smsim.jit import helper, hot
from smsim.jit.bits import count_bits
from smsim.jit.hints import prefetch
from smsim.workload.addresses import SECTOR_BYTES


@hot
def whole_fetches(chip: Chip, sectors: int) -> int:
    """`sectors`, and those that DRAM delivers along with them."""
    size = chip.spec.dram.fetch_bytes
    if size == SECTOR_BYTES:
        return sectors
    return sectors | (sectors & 5) << 1 | (sectors & 10) >> 1 if size == 2 * SECTOR_BYTES else 15


@hot
def expect_row(chip: Chip, line: int) -> None:
    """Changes nothing, but has the host start to load its record."""
    dram = chip.spec.dram
    prefetch(chip.memory.open_rows, spread_over(unit_of(line, dram.row_bytes), dram.banks), 0)


@helper
def read(chip: Chip, line: int, sectors: int, when: int, lead: int) -> int:
    """Returns when the sectors reach L2."""
    dram, size = chip.spec.dram, count_bits(sectors) * SECTOR_BYTES
    chip.memory.traffic.dram_read_bytes += size
    start = max(when, _transfer(chip, line, size, lead))
    group = scatter_over(unit_of(line, dram.refresh_bytes), dram.refresh_groups)
    periods = start / dram.refresh_period + (group + 0.5) / dram.refresh_groups
    phase = periods - int(periods)
    is_held = phase < dram.refresh_share
    refresh = 2 * dram.refresh_cycles * (1 - phase / dram.refresh_share) if is_held else 0.0
    queueing = chip.memory.load_latency * scatter_over(line >> 1, 256) / 128
    latency = dram.latency * (1 + dram.latency_spread * (scatter_over(~line, 257) / 128 - 1))
    start = max(start, when + int(queueing * chip.time.pace))
    return start + int((latency + refresh) * chip.time.pace)


@helper
def write(chip: Chip, line: int, sectors: int, lead: int) -> int:
    """Returns when the channel takes the sectors."""
    size = count_bits(sectors) * SECTOR_BYTES
    chip.memory.traffic.dram_write_bytes += size
    return _transfer(chip, line, size, lead)


@hot
def _transfer(chip: Chip, line: int, size: int, lead: int) -> int:
    memory, dram = chip.memory, chip.spec.dram
    row, channel = unit_of(line, dram.row_bytes), _channel_of(chip, line)
    bank = memory.open_rows[spread_over(row, dram.banks)]
    is_open = bank.row == row and chip.time.stretch < bank.until
    cost = size if is_open else max(size + dram.row_cost_bytes, dram.row_least_bytes)
    start = max(memory.channel_free[channel], chip.time.stretch)
    bank.row, bank.until = row, int(start) + dram.row_open_cycles
    cycles = cost * memory.byte_cycles * memory.slowdown * chip.time.pace
    memory.channel_free[channel] = start + cycles
    count_at(chip.ledger, DRAM_SERIES, int(start), size)
    return int(start) + lead


@hot
def _channel_of(chip: Chip, line: int) -> int:
    """A remainder by a prime spreads any power-of-two stride evenly, as the card's hash does."""
    unit, channels = unit_of(line, chip.spec.dram.interleave_bytes), chip.spec.dram.channels
    turn = unit % chip.memory.channel_prime
    return turn if turn < channels else spread_over(unit, channels)


@helper
def update_load(chip: Chip, elapsed: int) -> None:
    """Take in the traffic of the last `elapsed` cycles."""
    memory, traffic, span = chip.memory, chip.memory.traffic, chip.spec.dram.load_cycles
    cycles_per_byte = memory.byte_cycles / chip.spec.dram.channels
    reading = (traffic.dram_read_bytes - memory.counted_reads) * cycles_per_byte
    writing = (traffic.dram_write_bytes - memory.counted_writes) * cycles_per_byte
    memory.counted_reads, memory.counted_writes = traffic.dram_read_bytes, traffic.dram_write_bytes
    memory.read_rate = (memory.read_rate * span + reading) / (span + elapsed)
    memory.write_rate = (memory.write_rate * span + writing) / (span + elapsed)
    total = max(memory.read_rate + memory.write_rate, 1e-6)
    load = min(total, chip.spec.dram.highest_load)
    memory.load_latency = chip.spec.dram.queue_latency * load / (1 - load)
    evenness = 4 * memory.read_rate * memory.write_rate / (total * total)
    memory.slowdown = 1 + chip.spec.dram.turnaround * evenness
