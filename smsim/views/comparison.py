"""Several policies on one workload, as one table."""

from statistics import mean, stdev

from smsim.results.noise import CONFIDENCE, is_clearly_faster
from smsim.results.result import Result
from smsim.views.summary import cycles_text, footnotes, subject
from smsim.views.table import Bar, Report, Row, Table
from smsim.views.words import counted, dialect, marked, percent, shorten


def comparison(results: list[Result]) -> Report:
    return [heading(results), policy_table(results), verdict(results), *footnotes(results)]


def heading(results: list[Result]) -> str:
    first = results[0]
    size = counted(first.warp_instructions, "warp instruction")
    size = "its work depends on the policy" if work_differs(results) else size
    return f"{subject(first)}: " + dialect(first.machine)(
        f"{size}, {counted(first.active_sms, 'SM')}"
    )


def work_differs(results: list[Result]) -> bool:
    """As it does where warps poll or steal work."""
    return len({result.warp_instructions for result in results}) > 1


def speed_up(result: Result, baseline: Result) -> float:
    return max(_mean_cycles(baseline), 1) / max(_mean_cycles(result), 1)


def policy_table(results: list[Result]) -> Table:
    """Speed-ups are over the first policy."""
    with_work = work_differs(results)
    slowest = max(1, *map(_mean_cycles, results))
    rows: list[Row] = [
        (
            shorten(result.policy, 40),
            _cycles_cell(result),
            Bar(_mean_cycles(result) / slowest),
            f"{speed_up(result, results[0]):.2f}x",
            f"{result.warp_instructions:,}" if with_work else "",
            f"{result.ipc:.2f}",
            percent(result.memory.l1_hit_rate),
            *_busiest_pipe(result),
            *_main_stall(result),
        )
        for result in results
    ]
    speed = ("policy", "cycles", "", "speed-up", "instructions" if with_work else "", "IPC")
    return Table("lrlrrrrlrlr", rows, (*speed, "L1 hits", "top pipe", "", "top stall", ""))


def verdict(results: list[Result]) -> str:
    fastest, slowest = min(results, key=_mean_cycles), max(results, key=_mean_cycles)
    seeds = max(len(result.seed_cycles) for result in results)
    if seeds == 1 and fastest.seed_cycles:
        return "With one seed, a lead may be luck, so no winner is named: try --seeds 10."
    best = [result for result in results if not _is_beaten(result, fastest, seeds)]
    names = ", ".join(shorten(result.policy, 40) for result in best)
    if len(best) == len(results) and seeds <= 1:
        return f"Every policy takes {counted(fastest.cycles, 'cycle')}."
    ratio = speed_up(fastest, slowest)
    cost = f"{ratio:.2f} times as long" if ratio >= 1.1 else f"{ratio - 1:.2%} longer"
    last = "" if slowest in best else f" The slowest, {shorten(slowest.policy, 40)}, takes {cost}."
    if seeds <= 1:
        return f"Fastest: {names}.{last}"
    method = (
        f"Cycles are the mean and standard deviation of {seeds} seeds, judged by a paired t-test "
        f"at {CONFIDENCE:.0%}; the other figures are the first seed's."
    )
    if len({_by_seed(result, seeds) for result in best}) > 1:
        return f"No winner: {names} are within the noise.{last} {method}"
    return f"Fastest: {names}.{last} {method}"


def _is_beaten(result: Result, fastest: Result, seeds: int) -> bool:
    if seeds <= 1:
        return result.cycles > fastest.cycles
    return is_clearly_faster(_by_seed(fastest, seeds), _by_seed(result, seeds))


def _by_seed(result: Result, seeds: int) -> tuple[int, ...]:
    return result.seed_cycles or (result.cycles,) * seeds


def _mean_cycles(result: Result) -> float:
    return mean(_by_seed(result, 1))


def _cycles_cell(result: Result) -> str:
    if len(result.seed_cycles) < 2:
        return cycles_text(result)
    middle = marked(round(_mean_cycles(result)), result.estimate)
    return f"{middle} ± {stdev(result.seed_cycles):,.0f}"


def _busiest_pipe(result: Result) -> tuple[str, str]:
    name, use = max(result.pipes.items(), key=lambda item: item[1].utilisation)
    return name, f"{use.utilisation:.0%}"


def _main_stall(result: Result) -> tuple[str, str]:
    stalls = {name: cycles for name, cycles in result.stalls.items() if name != "selected"}
    name = max(stalls, key=stalls.__getitem__)
    return (name, f"{stalls[name] / result.warp_cycles:.0%}") if stalls[name] else ("-", "")
