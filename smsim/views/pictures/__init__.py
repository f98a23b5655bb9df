"""Pictures of a run or a comparison, drawn with matplotlib."""

from collections.abc import Callable, Sequence
from numbers import Integral
from os import PathLike
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smsim.errors import InputError, suggest
from smsim.results.result import Result
from smsim.views.pictures.blocks import blocks_panel
from smsim.views.pictures.canvas import Panel, compose, draw_into, picture_format, png_of
from smsim.views.pictures.choice import Choice
from smsim.views.pictures.kernels import kernels_panel
from smsim.views.pictures.pipes import pipes_panel, whole_run_panel
from smsim.views.pictures.policies import policies_panel
from smsim.views.pictures.warps import issue_order_panels, warp_pipes_panel, warp_stalls_panel
from smsim.views.summary import cycles_text, heading, subject
from smsim.views.window import Span, cropped, recorded_cycles, steady_span, used_slots, window_span
from smsim.views.words import dialect, shorten

__all__ = ["check_charts", "picture_format", "plot_comparison", "plot_run", "png_of"]

_FEW_KERNELS = 8
"""With more, single warps and blocks are too small a part of the run to be drawn unasked."""
_CHARTS: dict[str, Callable[[Result, Choice], Panel]] = {
    "kernels": lambda result, _: kernels_panel(result),
    "whole-run": whole_run_panel,
    "pipes": pipes_panel,
    "warp-pipes": warp_pipes_panel,
    "warp-stalls": warp_stalls_panel,
    "blocks": blocks_panel,
}


def plot_run(
    result: Result,
    path: str | PathLike[str] | None,
    charts: Sequence[str] | None,
    window: Span | Literal["steady"] | None,
    choice: Choice,
    ax: Axes | None,
) -> Figure:
    _check_partition(result, choice.partition)
    result, choice = _confined(result, window, choice)
    if charts is None:
        charts = ["pipes"] if ax else _applicable(result, choice)
    names = list(dict.fromkeys([charts] if isinstance(charts, str) else charts))
    check_charts(names)
    if {"warp-pipes", "warp-stalls"}.isdisjoint(names) and "whole-run" not in names:
        choice = choice._replace(marked=None)
    panels = [_CHARTS[name](result, choice) for name in names]
    if ax:
        return draw_into(ax, panels, path)
    cycles = f"{cycles_text(result)} cycles{' (an estimate)' * result.estimate}"
    return compose(f"{heading(result)}: {cycles}", panels, path)


def plot_comparison(
    results: list[Result], path: str | PathLike[str] | None, window: Span | None, partition: int
) -> Figure:
    first = results[0]
    if window is None:
        estimates = " (estimates)" * any(result.estimate for result in results)
        names = [shorten(result.policy, 24) for result in results]
        title = f"{subject(first)}, policy by policy{estimates}"
        return compose(title, [policies_panel(results, names)], path)
    _check_partition(first, partition)
    longest = max(results, key=lambda result: result.cycles)
    span = _checked(longest, window)
    shown = [cropped(result, span) for result in results]
    if not any(map(used_slots, shown)):
        raise InputError(f"cycles {span[0]:,} to {span[1]:,} were not recorded, or hold no warp")
    order = dialect(first.machine)(f"the order in which the warps of partition {partition} issue")
    return compose(f"{subject(first)}: {order}", issue_order_panels(shown, span, partition), path)


def check_charts(names: Sequence[str]) -> None:
    for name in names or [""]:
        if name not in _CHARTS:
            hint = suggest(name, _CHARTS) or f"; the charts are {', '.join(_CHARTS)}"
            raise InputError(f"there is no chart '{name}'{hint}")


def _confined(
    result: Result, window: Span | Literal["steady"] | None, choice: Choice
) -> tuple[Result, Choice]:
    """Cycles that were asked for confine every chart. Others are only marked on the whole run."""
    if window == "steady":
        result = cropped(result, steady_span(result))
    elif window is not None:
        span = _checked(result, window)
        return cropped(result, span) if result.window else result, choice._replace(span=span)
    return result, choice._replace(marked=window_span(result) if result.window else None)


def _checked(result: Result, window: Span) -> Span:
    is_pair = isinstance(window, Sequence) and len(window) == 2
    if not (is_pair and all(isinstance(edge, Integral) for edge in window)):
        raise InputError(f"a window is two cycles, such as (1000, 1500), not {window!r}")
    start, stop = window[0], min(window[1], end := recorded_cycles(result))
    if not 0 <= start < stop:
        raise InputError(f"the window {window} holds none of the run's {end:,} cycles")
    return start, stop


def _check_partition(result: Result, partition: int | None) -> None:
    count = result.machine.sm.partitions
    if partition is not None and partition not in range(count):
        say = dialect(result.machine)
        raise InputError(say(f"there is no partition {partition}: an SM has 0 to {count - 1}"))


def _applicable(result: Result, choice: Choice) -> list[str]:
    has_warps = result.window and used_slots(result) and not choice.sm
    by_warp = ["warp-pipes", "warp-stalls"] if has_warps else []
    if choice.span or choice.partition is not None:
        is_part = (choice.span or choice.marked) != (0, result.cycles)
        return ["whole-run", "pipes", *by_warp] if is_part else ["pipes", *by_warp]
    if len(result.kernels) > _FEW_KERNELS:
        return ["kernels", "pipes"]
    kernels = ["kernels"] if len(result.kernels) > 1 else []
    blocks = ["blocks"] if len(result.blocks) > 1 else []
    return [*kernels, "pipes", *by_warp, *blocks]
