"""`smsim capture`, and `check` and `trim` for what it writes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from smsim.cli.options import Jobs, Json
from smsim.cli.outputs import check_writable
from smsim.cli.terminal import complain, show, show_json, working
from smsim.errors import InputError

File = Annotated[Path, Argument(metavar="FILE.smcap", readable=False, help="A capture.")]
Out = Annotated[
    Path, Option("--out", "-o", metavar="FILE.smcap", readable=False, help="The file to write.")
]
Kernel = Annotated[
    str | None,
    Option(metavar="NAME|N-M", help="Only launches with this in their name, or these numbers."),
]
Gpu = Annotated[
    str | None, Option(metavar="NAME|FILE.toml", help="The machine. By default the code's target.")
]

_DIFFERS = 1


def capture(
    command: Annotated[list[str], Argument(metavar="-- PROGRAM [ARG]...", show_default=False)],
    out: Out,
    profiler_range: Annotated[
        bool, Option("--profiler-range", help="Only between cudaProfilerStart and Stop.")
    ] = False,
    kernel: Kernel = None,
    outputs: Annotated[
        bool, Option("--outputs", help="Also keep what the card wrote, for `smsim check`.")
    ] = False,
    whole_allocations: Annotated[
        bool,
        Option(
            "--whole-allocations",
            help="Keep PyTorch's whole memory segments, not only its tensors.",
        ),
    ] = False,
) -> None:
    """Record a program's launches on a GPU, to simulate anywhere."""
    from smsim.capture.processes import Options
    from smsim.capture.recorder import record
    from smsim.capture.selection import Selection

    check_writable(None, out)
    chosen = None if kernel is None else Selection(kernel)
    outcome = record(command, out, Options(chosen, profiler_range, outputs, whole_allocations))
    for missed in outcome.missed:
        complain(f"not captured: {missed}")
    if outcome.kept:
        launches = f"{outcome.kept:,} launch{'es' * (outcome.kept != 1)}"
        complain(f"wrote {launches} to {out} ({_megabytes(out)})")
    elif outcome.offered and kernel:
        complain(f"wrote nothing: --kernel {kernel} fits none of {outcome.offered:,} launches")
    else:
        where = " between cudaProfilerStart and cudaProfilerStop" * profiler_range
        complain(f"wrote nothing: the program launched no kernel{where}")
    raise Exit(outcome.status)


def check(
    path: File, kernel: Kernel = None, gpu: Gpu = None, json: Json = False, jobs: Jobs = None
) -> None:
    """Compare a capture's simulated outputs with the card's."""
    from smsim.study import captures
    from smsim.views.checks import check_record, check_report

    _require_capture(path)
    with working("launches") as progress:
        checks = captures.check(path, kernel, jobs, progress, gpu=gpu)
    if json:
        show_json(check_record(checks))
    else:
        show(check_report(checks))
    if failed := sum(bool(each.error) for each in checks):
        raise InputError(f"{failed:,} of {len(checks):,} launches cannot run")
    if not all(each.agrees for each in checks):
        raise Exit(_DIFFERS)


def trim(path: File, out: Out, kernel: Kernel = None, gpu: Gpu = None, jobs: Jobs = None) -> None:
    """Copy a capture without the data that timing does not need."""
    from smsim.study import captures

    _require_capture(path)
    check_writable(path, out)
    with working("launches") as progress:
        errors = captures.trim(path, out, kernel, jobs, progress, gpu=gpu)
    complain(f"wrote {out}: {_megabytes(out)} in place of {_megabytes(path)}")
    if errors:
        raise InputError(f"{len(errors):,} cannot run, and keep no memory; first, {errors[0]}")


def _require_capture(path: Path) -> None:
    from smsim.inputs.formats import CAPTURE, identify

    if identify(path) is not CAPTURE:
        raise InputError(f"{path} is not a capture, which `smsim capture` writes")


def _megabytes(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.2f} MB"
