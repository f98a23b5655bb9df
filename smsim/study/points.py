"""The points of a sweep: each a workload, a machine and a policy, ready to be sent anywhere."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from smsim.errors import InputError, SmsimError
from smsim.inputs.loader import depends_on_gpu, load
from smsim.machine.changes import spelt_out
from smsim.machine.loader import is_machine_key
from smsim.policies.kinds import KINDS
from smsim.policies.loader import load_policy, with_parameters
from smsim.policies.policy import Policy
from smsim.results.joining import KernelsFailedError
from smsim.results.sweeps import FIGURES, REMARKS, detail_columns
from smsim.results.tally import Progress
from smsim.run.simulation import machine_for, simulate, simulate_once
from smsim.study.keys import Keys
from smsim.workload import Workload

MAX_POINTS = 100_000
Source = str | os.PathLike[str] | Workload
Record = dict[str, Any]


class Point(NamedTuple):
    labels: Record
    """The input's name, and the value of each varied key."""
    key: str
    """Changes with anything that could change the result."""
    workload: Workload | None = None
    options: Mapping[str, Any] = {}
    error: SmsimError | None = None
    tests_settings: bool = False
    """Whether it is repeated to find settings with no effect. Only a sweep's first point is."""


def plan(
    sources: Sequence[Source], vary: Mapping[str, Sequence[Any]], loading: Record, options: Record
) -> list[Point]:
    """Each input is loaded once for each choice of its parameters, and of GPU if that matters."""
    count = len(sources)
    for key, values in vary.items():
        if not len(values):
            raise InputError(f"'{key}' has no values to take")
        count *= len(values)
    if not 1 <= count <= MAX_POINTS:
        raise InputError(f"a sweep has 1 to {MAX_POINTS:,} points, not {count:,}")
    keys = Keys()
    points = [p for source in sources for p in _points_of(source, vary, loading, options, keys)]
    if all(point.error for point in points):
        assert points[0].error
        raise points[0].error
    return [points[0]._replace(tests_settings=True), *points[1:]]


def _points_of(
    source: Source, vary: Mapping[str, Sequence[Any]], loading: Record, options: Record, keys: Keys
) -> Iterator[Point]:
    loaded: dict[str, Workload] = {}
    is_for_one_gpu = isinstance(source, str | os.PathLike) and depends_on_gpu(source)
    for values in itertools.product(*vary.values()):
        chosen = dict(zip(vary, values, strict=True))
        name = source.name if isinstance(source, Workload) else os.fspath(source)
        labels = {"input": name} | {key: _label(value) for key, value in chosen.items()}
        run = options | {key: chosen.pop(key) for key in (*KINDS, "gpu") if key in chosen}
        tuning = {key: chosen.pop(key) for key in list(chosen) if key.partition(".")[0] in KINDS}
        changes = {key: chosen.pop(key) for key in list(chosen) if is_machine_key(key)}
        try:
            if "sms" in chosen:
                run["sms"] = _whole_number(chosen.pop("sms"))
            gpu = {"gpu": run.get("gpu")} if is_for_one_gpu else {}
            if (variant := repr((chosen, gpu))) not in loaded:
                loaded[variant] = _load(source, gpu | loading, chosen)
            workload = loaded[variant]
            run["gpu"] = machine_for(
                workload, run.get("gpu"), (run.pop("overrides", None) or {}) | changes
            )
            run["policy"] = run.get("policy") or run["gpu"].sm.policy
            run |= {keyword: _plugin(keyword, run.get(keyword), tuning) for keyword in KINDS}
            yield Point(labels, keys.of(labels, workload, run), workload, run)
        except SmsimError as error:
            yield Point(labels, keys.of(labels, None, {}), error=error)


def run_point(point: Point, progress: Progress | None = None) -> Record:
    assert point.workload
    try:
        run = simulate if point.tests_settings else simulate_once
        result = run(point.workload, progress=progress, **point.options)
    except SmsimError as error:
        return failure(error)
    if result.failures:  # its total could not be compared with another point's
        return failure(KernelsFailedError(result.kernels))
    memory = result.memory
    pipe = max(result.pipes, key=lambda name: result.pipes[name].utilisation)
    figures = (
        *(result.cycles, result.warp_instructions, result.ipc, result.seconds),
        *(memory.l1_hit_rate, memory.l2_hit_rate, memory.dram_bytes),
        *(pipe, result.pipes[pipe].utilisation),
    )
    notes = [note for note in result.notes if not note.startswith(_about_varied_keys(point))]
    remarks = result.machine.basis, "\n".join(spelt_out(result.overrides)), "\n".join(notes)
    details = *(use.utilisation for use in result.pipes.values()), *result.stalls.values()
    details += tuple(result.counters.values())
    names = *FIGURES, *REMARKS, *detail_columns(result.pipes, result.counters)
    return dict(zip(names, (*figures, *remarks, *details), strict=True)) | {"error": None}


def failure(error: BaseException) -> Record:
    cause = " ".join(str(error).split()) or repr(error)
    return dict.fromkeys((*FIGURES, *REMARKS)) | {"error": cause}


def _about_varied_keys(point: Point) -> tuple[str, ...]:
    """Their effect shows between points, so what one point says of it would mislead."""
    return tuple(f"{key} had no effect" for key in point.labels)


def _load(source: Source, loading: Record, parameters: Record) -> Workload:
    if not isinstance(source, Workload):
        return load(source, **loading | {"parameters": loading.get("parameters", {}) | parameters})
    if parameters:
        raise InputError(f"to vary '{next(iter(parameters))}', give the trace's path")
    return source


def _plugin(keyword: str, spec: Any, tuning: Record) -> Policy | None:
    """`tuning` has keys such as `policy.k`. The text `none` chooses no plug-in."""
    prefix = f"{keyword}."
    own = {key.removeprefix(prefix): each for key, each in tuning.items() if key.startswith(prefix)}
    if spec is None or (spec == "none" and keyword != "policy"):
        if own:
            raise InputError(f"to vary '{prefix}{next(iter(own))}', choose a {keyword} plug-in")
        return None
    return with_parameters(load_policy(spec, keyword), own)


def _label(value: Any) -> Any:
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return (
        value.item()
        if hasattr(value, "item")
        else getattr(value, "name", None) or getattr(value, "__name__", str(value))
    )


def _whole_number(value: Any) -> int:
    if not str(value).isdecimal() or len(str(value)) > 9:
        raise InputError(f"sms must be a whole number, not {value!r}")
    return int(value)
