"""`smsim diff`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

import smsim
from smsim.cli.options import Jobs, Json, Policy, assignments, listed
from smsim.cli.outputs import Outputs
from smsim.cli.setup import Setup
from smsim.cli.terminal import report_failures, show_json, working, write
from smsim.errors import InputError

_TEXT_OPTIONS = ("gpu", "kernel", "target", "grid", "block", "cluster", "loop")
_NUMBER_OPTIONS = ("sms", "shared_bytes")


class _Side(NamedTuple):
    path: Path
    setup: Setup
    policy: str | None
    choices: tuple[str, ...] = ()

    def choosing(self, key: str, value: str) -> "_Side":
        side = self._replace(choices=(*self.choices, f"{key}={value}"))
        if key == "policy":
            return side._replace(policy=value)
        return side._replace(setup=replace(self.setup, **_option(self.setup, key, value)))


def diff(
    paths: Annotated[
        list[Path], Argument(metavar="INPUT_A [INPUT_B]", readable=False, help="As for run.")
    ],
    setup: Setup,
    outputs: Outputs,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="A value for each side: of gpu, policy, kernel, define, sms, grid or block, "
            "a machine key or a trace's parameter.",
        ),
    ] = None,
    policy: Policy = None,
    findings: Annotated[
        bool | None,
        Option(
            help="Also compare what explain finds. By default, on for short runs without --json."
        ),
    ] = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Set two inputs, machines or settings side by side."""
    from smsim.cli.findings import explained, is_quick_to_explain

    sides = _sides(paths, setup, policy, vary or [])
    for path in paths:
        outputs.check(path)
    if outputs.window and not outputs.html:
        raise InputError("--window needs --html")
    window = outputs.recorded() if outputs.html else None
    with working() as progress:
        workloads = [side.setup.load(side.path) for side in sides]
        options = [
            {"policy": side.policy, "progress": progress, **side.setup.run_options()}
            for side in sides
        ]
        runs: list[Any] = [
            smsim.simulate(workload, window=window, **each)
            for workload, each in zip(workloads, options, strict=True)
        ]
        outputs.check_end(max(run.cycles for run in runs))
        is_shown = not json or outputs.plot or outputs.html
        is_left_out = findings is None and not all(map(is_quick_to_explain, runs))
        if findings or (findings is None and is_shown and not is_left_out):
            found = [explained(*each, jobs) for each in zip(runs, workloads, options, strict=True)]
            runs = found if all(found) else runs
    pair = smsim.diff(runs[0], runs[1], _labels(*sides))
    if outputs.plot:
        pair.plot(outputs.plot)
    if outputs.html:
        pair.write_html(outputs.html)
    if json:
        show_json(pair.to_dict())
    else:
        write(str(pair) + "\nFindings take many more runs: --findings adds them." * is_left_out)
    report_failures([pair.a, pair.b])


def _sides(paths: list[Path], setup: Setup, policy: str | None, vary: list[str]) -> list[_Side]:
    if len(paths) > 2:
        raise InputError(f"diff takes one or two inputs, not {len(paths)}; sweep takes any number")
    if len(paths) == 1 and not vary:
        raise InputError("give a second input, or what differs, as in --vary gpu=a100,h100")
    sides = [_Side(path, setup, policy) for path in (paths[0], paths[-1])]
    for text in vary:
        ((key, values),) = assignments("--vary", [text]).items()
        if len(listed(values)) != 2:
            raise InputError(f"--vary {text}: give two values, and write sizes as 16x16")
        sides = [side.choosing(key, v) for side, v in zip(sides, listed(values), strict=True)]
    return sides


def _option(setup: Setup, key: str, value: str) -> dict[str, Any]:
    """The field of `setup` that `--vary` changes with `key`, and what it becomes."""
    field = key.replace("-", "_")
    if field in _TEXT_OPTIONS:
        return {field: value}
    if field in _NUMBER_OPTIONS:
        if not value.isdecimal():
            raise InputError(f"--vary {key}: '{value}' is not a whole number")
        return {field: int(value)}
    if key == "define":
        return {"define": [*(setup.define or ()), value]}
    return {"settings": [*(setup.settings or ()), f"{key}={value}"]}


def _labels(a: _Side, b: _Side) -> tuple[str, str]:
    def label(side: _Side) -> str:
        file = str(side.path) if a.path.name == b.path.name else side.path.name
        return ", ".join([file] * (a.path != b.path) + list(side.choices))

    return label(a), label(b)
