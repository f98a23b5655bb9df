"""One run on one screen."""

from collections.abc import Iterator

from smsim.machine import Machine
from smsim.machine.changes import spelt_out
from smsim.machine.loader import settings_of
from smsim.machine.peaks import peak_ipc
from smsim.results.result import Result
from smsim.views.kernels import by_kernel
from smsim.views.palette import STALL_COLOURS, series_colours
from smsim.views.table import Bar, Report, Row, Table
from smsim.views.words import (
    STALL_MEANINGS,
    counted,
    dialect,
    duration,
    marked,
    percent,
    scaled,
    shorten,
)
from smsim.workload.addresses import SECTOR_BYTES

_LEAST_STALL_SHARE = 0.005
_MOST_CHANGES = 12


def summary(result: Result) -> Report:
    return [
        heading(result),
        figures(result),
        pipe_table(result),
        stall_table(result),
        *([counter_table(result)] if result.counters else ()),
        *(by_kernel(result) if len(result.kernels) > 1 else ()),
        *footnotes([result]),
    ]


def subject(result: Result) -> str:
    return f"{shorten(result.name, 60)} on {shorten(result.gpu, 24)}"


def heading(result: Result) -> str:
    engine = "" if result.engine == "fast" else f", {result.engine} engine"
    chosen = {"policy": result.policy, "dispatch": result.dispatch, "cache": result.cache}
    plugins = "".join(f", {kind} {shorten(name, 40)}" for kind, name in chosen.items() if name)
    return f"{subject(result)}{plugins}{engine}"


def cycles_text(result: Result) -> str:
    return marked(result.cycles, result.estimate)


def achieved_occupancy(result: Result) -> float:
    """The share of their warp slots that the SMs had in use while they were active."""
    slot_cycles = sum(sm.active_cycles for sm in result.sms) * result.machine.sm.max_warps
    return result.warp_cycles / max(slot_cycles, 1)


def figures(result: Result) -> Table:
    say = dialect(result.machine)
    rows = [*_time_rows(result), *_memory_rows(result), _occupancy_row(result)]
    return Table("lrl", [(say(name), value, say(detail)) for name, value, detail in rows])


def counter_table(result: Result) -> Table:
    rows: list[Row] = [(shorten(name, 40), f"{count:,}") for name, count in result.counters.items()]
    return Table("lr", rows, ("counter", "total"))


def pipe_table(result: Result) -> Table:
    colours = series_colours(result.machine)
    rows: list[Row] = [
        (name, f"{use.instructions:,}", percent(busy), Bar(busy, colours[name]))
        for name, use in result.pipes.items()
        if (busy := use.utilisation) or use.instructions
    ]
    return Table("lrrl", rows, ("pipe", "instructions", "busy", ""))


def stall_table(result: Result) -> Table:
    say, rows, shown = dialect(result.machine), list[Row](), 0
    for name, cycles in sorted(result.stalls.items(), key=lambda item: -item[1]):
        share = cycles / max(result.warp_cycles, 1)
        if share >= _LEAST_STALL_SHARE:
            bar = Bar(share, STALL_COLOURS[name])
            rows.append((name, f"{cycles:,}", percent(share), bar, say(STALL_MEANINGS[name])))
            shown += cycles
    if rest := result.warp_cycles - shown:
        rows.append(("others", f"{rest:,}", percent(rest / result.warp_cycles), "", ""))
    return Table("lrrll", rows, ("stall", say("warp-cycles"), "share", "", ""))


def basis(machine: Machine) -> str:
    text = f"Machine: {machine.title} ({machine.basis}). {machine.rests_on}"
    changed = spelt_out(settings_of(machine))
    if len(changed) > _MOST_CHANGES:
        changed[_MOST_CHANGES:] = [f"and {len(changed) - _MOST_CHANGES} more"]
    return (
        f"{text} Changed from {machine.origin_preset}: {', '.join(changed)}." if changed else text
    )


def footnotes(results: list[Result]) -> list[str]:
    """What the figures rest on."""
    notes = []
    for note in dict.fromkeys(note for result in results for note in result.notes):
        policies = [result.policy for result in results if note in result.notes]
        whose = f" ({', '.join(policies)})" if len(policies) < len(results) else ""
        notes.append(f"Note{whose}: {note}")
    sampled = "Estimate (~): extrapolated from a sample of the blocks or launches."
    estimates = [dialect(results[0].machine)(sampled)] if any(r.estimate for r in results) else []
    return [*estimates, *notes, basis(results[0].machine)]


def _time_rows(result: Result) -> Iterator[tuple[str, str, str]]:
    machine, sms = result.machine, max(result.active_sms, 1)
    time = f"{duration(result.seconds)} at {machine.chip.clock_mhz:,.0f} MHz"
    where = f"on {sms} of {counted(machine.chip.sms, 'SM')}"
    yield "cycles", cycles_text(result), f"{'estimated: ' * result.estimate}{time}, {where}"
    if abs(result.elapsed_seconds - result.seconds) > 1e-7:
        costs = "with launches, copies and a falling clock, if the host keeps ahead"
        yield "elapsed", duration(result.elapsed_seconds), costs
    lanes = result.thread_instructions / max(result.warp_instructions, 1)
    blocks = counted(sum(kernel.blocks for kernel in result.kernels), "block")
    ran = len(result.kernels) - len(result.failures)
    kernels = f" of {ran:,} kernels" if ran > 1 else ""
    detail = f"from {blocks}{kernels}, {lanes:.1f} lanes active on average"
    yield "warp instructions", f"{result.warp_instructions:,}", detail
    each = f"{result.ipc / sms:.2f} per SM, " if sms > 1 else ""
    yield "IPC", f"{result.ipc:,.2f}", f"{each}of at most {peak_ipc(machine):g}"
    if total := sum(result.flops.values()):
        mix = ", ".join(f"{name} {n / total:.0%}" for name, n in result.flops.items() if n)
        yield "arithmetic", scaled(result.flops_per_second, "FLOP/s"), mix


def _memory_rows(result: Result) -> Iterator[tuple[str, str, str]]:
    memory = result.memory
    if memory.shared_passes:
        detail = f"passes, of which bank conflicts cost {memory.bank_conflicts:,}"
        yield "shared memory", f"{memory.shared_passes:,}", detail
    if memory.l1_sectors:
        yield "L1 hit rate", percent(memory.l1_hit_rate), f"of {memory.l1_sectors:,} sectors"
    if memory.l2_sectors:
        rate = scaled(memory.l2_sectors * SECTOR_BYTES / result.seconds, "B/s")
        yield (
            "L2 hit rate",
            percent(memory.l2_hit_rate),
            f"of {memory.l2_sectors:,} sectors, {rate}",
        )
    if rate_now := result.dram_bytes_per_second:
        read, written = scaled(memory.dram_read_bytes, "B"), scaled(memory.dram_write_bytes, "B")
        share = percent(rate_now / (result.machine.dram.gbps * 1e9))
        yield "DRAM", scaled(rate_now, "B/s"), f"{share} of peak; {read} read, {written} written"


def _occupancy_row(result: Result) -> tuple[str, str, str]:
    kernel = max(result.kernels, key=lambda each: each.cycles)
    room = f"{counted(kernel.blocks_per_sm, 'block')} of {counted(kernel.warps_per_block, 'warp')}"
    whose = " (longest kernel)" if len(result.kernels) > 1 else ""
    detail = f"an SM has room for {room}, limited by {kernel.limiter.replace('_', ' ')}{whose}"
    return "occupancy", percent(achieved_occupancy(result)), detail
