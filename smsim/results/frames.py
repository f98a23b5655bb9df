"""A Result's arrays as labelled DataFrames."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from smsim.errors import InputError, missing_extra
from smsim.isa.stalls import Stall

if TYPE_CHECKING:
    from smsim.results.result import Counts, Result

Columns = dict[str, Any]


def data_frame(data: Any) -> Any:
    try:
        import pandas
    except ImportError:
        raise missing_extra("a DataFrame", "pandas") from None
    return pandas.DataFrame(data)


def frame_of(result: "Result", table: str) -> Any:
    """The first column is the index."""
    if table not in _TABLES:
        raise InputError(f"a Result has no table '{table}'; it has {', '.join(_TABLES)}")
    columns = _TABLES[table](result)
    return data_frame(columns).set_index(next(iter(columns)))


def _timeline(result: "Result") -> Columns:
    timeline = result.timeline
    return {
        "cycle": np.arange(len(timeline.series["issue"])) * timeline.bin_cycles
    } | timeline.series


def _issues(result: "Result") -> Columns:
    if result.window is None:
        raise InputError("issues are logged only in a window: simulate with window=(0, 10_000)")
    issues = result.window.issues
    return {
        "order": np.arange(len(issues)),
        **{name: issues[name] for name in ("cycle", "done", "block", "warp", "slot")},
        "partition": issues["slot"] % result.machine.sm.partitions,
        "instruction": issues["index"],
        **{name: np.array(each, object)[issues["index"]] for name, each in _labels(result).items()},
    }


def _warps(result: "Result") -> Columns:
    return {"warp": np.arange(len(result.warp_stalls))} | _by_reason(result.warp_stalls)


def _instructions(result: "Result") -> Columns:
    profile = result.profile
    return {
        "instruction": np.arange(len(profile.instructions)),
        **_labels(result),
        "where": [each.source or each.origin for each in profile.instructions],
        "executions": profile.executions,
        **_by_reason(profile.stalls),
    }


def _labels(result: "Result") -> Columns:
    """Of each static instruction."""
    profile, names = result.profile, [""] * len(result.profile.instructions)
    for kernel in sorted(result.kernels, key=lambda kernel: kernel.first_instruction):
        if not kernel.error:
            first = kernel.first_instruction
            names[first:] = [kernel.name] * (len(names) - first)
    return {
        "kernel": names,
        "opcode": [each.opcode for each in profile.instructions],
        "pipe": list(profile.pipes),
        "text": [each.text for each in profile.instructions],
    }


def _by_reason(stalls: "Counts") -> Columns:
    return {reason.name: stalls[:, reason] for reason in Stall}


_TABLES: dict[str, Callable[["Result"], Columns]] = {
    "timeline": _timeline,
    "issues": _issues,
    "warps": _warps,
    "instructions": _instructions,
}
