"""What changed between two runs, as tables and as JSON."""

from collections.abc import Callable
from typing import Any, NamedTuple

from smsim.machine.changes import spelt_out
from smsim.results.difference import Difference
from smsim.results.explanation import Explanation
from smsim.results.result import FORMAT_VERSION, Result
from smsim.views.findings import finding_record, whereabouts
from smsim.views.records import result_record
from smsim.views.summary import achieved_occupancy, cycles_text, footnotes, heading
from smsim.views.table import Report, Row, Table
from smsim.views.words import dialect, duration, percent, scaled, shorten

_LEAST_SHARE = 0.005
"""Of the time, for a pipe or a stall to be listed."""
_SAME, _SAME_WORK = 0.0005, 0.1


class Change(NamedTuple):
    """One figure of both runs, or None where a run lacks it."""

    name: str
    a: float | None
    b: float | None
    write: Callable[[Any], str] = "{:,}".format

    def row(self) -> Row:
        sides = ("-" if value is None else self.write(value) for value in (self.a, self.b))
        return (self.name, *sides, self._step())

    def _step(self) -> str:
        if self.a is None or self.b is None or self.a == self.b:
            return ""
        if self.write is percent:
            return f"{100 * (self.b - self.a):+z.1f} points"
        if not self.a:
            return "new"
        ratio = self.b / self.a
        return f"{ratio:,.1f}x" if ratio >= 3 else f"{ratio - 1:+z.1%}"


def names_of(pair: Difference) -> list[str]:
    """`a` and `b`, each with what tells it from the other."""
    differing = [
        parts for parts in zip(_traits(pair.a), _traits(pair.b), strict=True) if len(set(parts)) > 1
    ]
    labels = pair.labels or [", ".join(parts[side] for parts in differing) for side in (0, 1)]
    sides = zip("ab", labels, strict=True)
    return [f"{side}: {shorten(label, 40)}" if label else side for side, label in sides]


def title_of(pair: Difference) -> str:
    a, b = (shorten(result.name, 50) for result in (pair.a, pair.b))
    machine = f" on {shorten(pair.a.gpu, 24)}" if pair.a.gpu == pair.b.gpu else ""
    return f"{a if a == b else f'{a} and {b}'}{machine}"


def verdict(pair: Difference) -> str:
    a, b = (sum(result.flops.values()) for result in (pair.a, pair.b))
    is_unlike = a and b and abs(b / a - 1) > _SAME_WORK
    return _speeds(pair) + (f" It does {b / a:.3g} times the arithmetic." if is_unlike else "")


def _speeds(pair: Difference) -> str:
    cycles = f"{cycles_text(pair.a)} to {cycles_text(pair.b)}"
    if pair.a.machine.chip.clock_mhz == pair.b.machine.chip.clock_mhz:
        return f"b is {faster(pair.speedup)}: {cycles} cycles."
    by_time = faster(pair.a.seconds / pair.b.seconds)
    return f"b is {faster(pair.speedup)} in cycles: {cycles}. At their clocks, it is {by_time}."


def difference_report(pair: Difference) -> Report:
    return [*introduction(pair), "", verdict(pair), *tables(pair), *notes(pair)]


def introduction(pair: Difference) -> list[str]:
    sides = zip("ab", (pair.a, pair.b), pair.labels or ("", ""), strict=True)
    return [
        f"{side}: {heading(result)}" + ("" if label in heading(result) else f" ({label})")
        for side, result, label in sides
    ]


def tables(pair: Difference) -> list[Table]:
    sections = {
        "": totals(pair),
        "pipe busy": pipes(pair),
        "stall, as cycles of the run": stalls(pair),
        "traffic": traffic(pair),
    }
    changes = [
        Table("lrrr", [change.row() for change in each], (name, "a", "b", "change"))
        for name, each in sections.items()
    ]
    return [*changes, *([_findings_table(*pair.explanations)] if pair.explanations else [])]


def notes(pair: Difference) -> list[str]:
    """What the figures rest on, with whose it is where it holds for only one."""
    own = [footnotes([result]) for result in (pair.a, pair.b)]
    both = [note for note in own[0] if note in own[1]]
    sides = zip("ab", own, strict=True)
    return [*(f"({side}) {n}" for side, each in sides for n in each if n not in both), *both]


def difference_record(pair: Difference) -> dict[str, Any]:
    record = {
        "format": FORMAT_VERSION,
        "a": result_record(pair.a),
        "b": result_record(pair.b),
        "speedup": pair.speedup,
    }
    if pair.explanations:
        record["findings"] = {
            side: [finding_record(finding, found.result) for finding in found.findings]
            for side, found in zip("ab", pair.explanations, strict=True)
        }
    return record


def totals(pair: Difference) -> list[Change]:
    a, b, say = pair.a, pair.b, dialect(pair.a.machine)
    lanes = (each.thread_instructions / max(each.warp_instructions, 1) for each in (a, b))
    rates = a.flops_per_second, b.flops_per_second
    changes = [
        Change("cycles", a.cycles, b.cycles),
        Change("time", a.seconds, b.seconds, duration),
        Change(say("warp instructions"), a.warp_instructions, b.warp_instructions),
        Change("active lanes", next(lanes), next(lanes), "{:.1f}".format),
        Change("IPC", a.ipc, b.ipc, "{:,.2f}".format),
        Change("arithmetic", *rates, lambda rate: scaled(rate, "FLOP/s")),
        Change(say("SMs"), a.active_sms, b.active_sms),
        Change("occupancy", achieved_occupancy(a), achieved_occupancy(b), percent),
    ]
    return [change for change in changes if change.a or change.b]


def pipes(pair: Difference) -> list[Change]:
    a, b = ({n: use.utilisation for n, use in run.pipes.items()} for run in (pair.a, pair.b))
    changes = (Change(name, a.get(name), b.get(name), percent) for name in a | b)
    return [change for change in changes if max(change.a or 0, change.b or 0) >= _LEAST_SHARE]


def stalls(pair: Difference) -> list[Change]:
    """Each run's cycles, shared out as those of its warps are. The greatest change comes first."""
    a, b = (
        {name: round(run.cycles * n / max(run.warp_cycles, 1)) for name, n in run.stalls.items()}
        for run in (pair.a, pair.b)
    )
    least_a, least_b = (_LEAST_SHARE * run.cycles for run in (pair.a, pair.b))
    names = [name for name in a if a[name] > least_a or b[name] > least_b]
    return [Change(n, a[n], b[n]) for n in sorted(names, key=lambda n: -abs(a[n] - b[n]))]


def traffic(pair: Difference) -> list[Change]:
    a, b, say = pair.a.memory, pair.b.memory, dialect(pair.a.machine)

    def size(count: float) -> str:
        return scaled(count, "B")

    changes = [
        Change("sectors loaded", a.global_load_sectors, b.global_load_sectors),
        Change("sectors stored", a.global_store_sectors, b.global_store_sectors),
        Change("L1 hit rate", a.l1_hit_rate, b.l1_hit_rate, percent),
        Change("L2 sectors", a.l2_sectors, b.l2_sectors),
        Change("L2 hit rate", a.l2_hit_rate, b.l2_hit_rate, percent),
        Change("DRAM read", a.dram_read_bytes, b.dram_read_bytes, size),
        Change("DRAM written", a.dram_write_bytes, b.dram_write_bytes, size),
        Change(say("shared memory passes"), a.shared_passes, b.shared_passes),
        Change("bank conflicts", a.bank_conflicts, b.bank_conflicts),
    ]
    return [change for change in changes if change.a or change.b]


def findings(a: Explanation, b: Explanation) -> list[Change]:
    """By kind: the cycles that mending its costliest place would save."""
    best = [{f.kind: f.saved_cycles for f in reversed(found.findings)} for found in (a, b)]
    kinds = dict.fromkeys(finding.kind for finding in (*a.findings, *b.findings))
    return [Change(kind, best[0].get(kind), best[1].get(kind)) for kind in kinds]


def _findings_table(a: Explanation, b: Explanation) -> Table:
    rows: list[Row] = [("bottleneck", a.bottleneck, b.bottleneck, "", "")]
    for change in findings(a, b):
        found = a if change.b is None else b
        first = next(finding for finding in found.findings if finding.kind == change.name)
        fate = "gone" if change.b is None else "new" if change.a is None else "remains"
        rows.append((*change.row()[:3], fate, whereabouts(first, found.result)))
    return Table("lrrrl", rows, ("finding, and cycles to save", "a", "b", "change", ""))


def _traits(result: Result) -> tuple[str, ...]:
    changes = " ".join(spelt_out(result.overrides)) or "preset"
    return result.name, result.gpu, result.policy, changes


def faster(ratio: float) -> str:
    if abs(ratio - 1) < _SAME:
        return "as fast as a"
    factor, word = (ratio, "faster") if ratio > 1 else (1 / ratio, "slower")
    return f"{factor:.2f} times {word}" if factor >= 1.1 else f"{factor - 1:.1%} {word}"
