"""`smsim run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import smsim
from smsim.cli.options import Json, Policy, listed
from smsim.cli.outputs import LISTED_WINDOW, Outputs, check_writable
from smsim.cli.setup import Input, Setup
from smsim.cli.terminal import report_failures, show, show_json, working
from smsim.errors import InputError

if TYPE_CHECKING:
    from smsim.results.result import Result
    from smsim.views.nsight import Measured


@dataclass(frozen=True)
class Details:
    per_warp: Annotated[bool, Option("--per-warp", help="Add each warp's stalls.")] = False
    per_sm: Annotated[bool, Option("--per-sm", help="Add a row for each SM.")] = False
    per_kernel: Annotated[bool, Option("--per-kernel", help="Add a row for each launch.")] = False
    listing: Annotated[bool, Option("--listing", help="Add each instruction's stalls.")] = False
    timeline: Annotated[bool, Option("--timeline", help="Add a cycle-by-cycle timeline.")] = False


def run(
    path: Input,
    setup: Setup,
    outputs: Outputs,
    details: Details,
    policy: Policy = None,
    json: Json = False,
    charts: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="For --plot: kernels, whole-run, pipes, warp-pipes, warp-stalls, blocks.",
        ),
    ] = None,
    perfetto: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Write a trace for Perfetto.")
    ] = None,
    ncu: Annotated[
        Path | None,
        Option(metavar="REPORT", help="Compare with Nsight Compute's .ncu-rep, CSV or text."),
    ] = None,
) -> None:
    """Simulate one input, and report cycles, pipes and stalls."""
    from smsim.cli.findings import explained, is_quick_to_explain
    from smsim.views.nsight import matching_launch, read_report
    from smsim.views.window import cropped

    chosen = listed(charts) if charts else None
    _check_outputs(path, outputs, chosen, perfetto)
    launches = read_report(ncu) if ncu else []
    by_warp = outputs.plot or outputs.html or perfetto or details.timeline
    if outputs.window and not by_warp:
        raise InputError("--window needs --timeline, --plot, --html or --perfetto")
    listed_cycles = outputs.cycles() or LISTED_WINDOW
    window = outputs.recorded() if outputs.plot or outputs.html else listed_cycles
    with _listing_failures(json), working() as progress:
        workload = setup.load(path)
        options = {"policy": policy, "progress": progress, **setup.run_options()}
        result = smsim.simulate(workload, window=window if by_warp else None, **options)
        outputs.check_end(result.cycles)
        is_explained = outputs.html and is_quick_to_explain(result)
        found = explained(result, workload, options) if is_explained else None
    measured = matching_launch(launches, result) if launches else None
    if outputs.plot:
        result.plot(outputs.plot, chosen, window=outputs.cycles() or "steady")
    if outputs.html:
        (found or result).write_html(outputs.html)
    if by_warp:
        result = cropped(result, listed_cycles)
    if perfetto:
        result.write_perfetto(perfetto)
    wanted = [name for name, given in asdict(details).items() if given]
    (_print_json if json else _print_text)(result, wanted, measured)
    report_failures([result])


@contextmanager
def _listing_failures(json: bool) -> Iterator[None]:
    """If no kernel ran there is no result, but JSON still says why for each."""
    from smsim.results.joining import KernelsFailedError
    from smsim.views.records import failures_record

    try:
        yield
    except KernelsFailedError as error:
        if json:
            show_json(failures_record(error.kernels))
        raise


def _check_outputs(
    path: Path, outputs: Outputs, charts: list[str] | None, perfetto: Path | None
) -> None:
    outputs.check(path)
    if charts is not None:
        from smsim.views.pictures import check_charts

        if not outputs.plot:
            raise InputError("--charts needs --plot FILE")
        check_charts(charts)
    if perfetto:
        from smsim.views.perfetto import require_perfetto

        check_writable(path, outputs.plot, outputs.html, perfetto)
        require_perfetto()


def _print_json(result: "Result", wanted: list[str], measured: "Measured | None") -> None:
    from smsim.views.nsight import card_record
    from smsim.views.records import result_record

    card = {"ncu": card_record(result, measured)} if measured else {}
    show_json(result_record(result, wanted) | card)


def _print_text(result: "Result", wanted: list[str], measured: "Measured | None") -> None:
    from smsim.views import details
    from smsim.views.nsight import beside_card
    from smsim.views.pipeline import text_timeline
    from smsim.views.summary import summary

    views = {
        "per_warp": details.per_warp,
        "per_sm": details.per_sm,
        "per_kernel": details.per_kernel,
        "listing": details.listing,
        "timeline": text_timeline,
    }
    extra = [part for name in wanted for part in views[name](result)]
    printed = [*result.output.expandtabs().splitlines(), ""] if result.output else []
    card = beside_card(result, measured) if measured else ()
    show([*printed, *summary(result), *extra, *card])
