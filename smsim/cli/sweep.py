"""`smsim sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import smsim
from smsim.cli.options import Jobs, Policy, assignments
from smsim.cli.outputs import Outputs, check_writable
from smsim.cli.setup import Setup
from smsim.cli.terminal import complain, working, write
from smsim.errors import InputError

_MOST_FAILURES = 10


def sweep(
    paths: Annotated[list[Path], Argument(metavar="INPUT...", readable=False, help="As for run.")],
    setup: Setup,
    out: Annotated[
        Path,
        Option(
            metavar="FILE.csv",
            readable=False,
            help="Gets a row for each combination. An interrupted sweep resumes from it.",
        ),
    ],
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="The values to try, of policy, dispatch, cache, a parameter such as policy.k, "
            "gpu, sms, a machine key or a trace's parameter. Repeat it for several keys.",
        ),
    ] = None,
    policy: Policy = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="Draw the cycles, or the --column."),
    ] = None,
    column: Annotated[
        str, Option(metavar="NAME", help="What --plot draws, such as ipc or l1_hit_rate.")
    ] = "cycles",
    heat_map: Annotated[
        bool, Option("--heat-map", help="For --plot: a heat map, not lines.")
    ] = False,
) -> None:
    """Simulate every combination of some settings."""
    for path in paths:
        check_writable(path, out, plot)
    Outputs(plot=plot).check(paths[0])
    if plot:
        from smsim.views.pictures.sweep import check_column

        check_column(column)
    elif column != "cycles":
        raise InputError("--column needs --plot FILE")
    values = assignments("--vary", vary)
    if len(values) < len(vary or ()):
        raise InputError("--vary names a key twice: list its values together, as in KEY=A,B")
    with working("points") as progress:
        points = smsim.sweep(
            paths,
            values,
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            load=setup.load_options(),
            progress=progress,
            policy=policy,
            **setup.run_options(),
        )
    if points.set_aside:
        complain(f"{out} held other points or edited cells; a copy of it is {points.set_aside}")
    if points.resumed:
        complain(f"{points.resumed:,} of {len(points):,} points were already in {out}")
    failed = [point for point in points if point["error"]]
    for point in failed[:_MOST_FAILURES]:
        where = ", ".join(f"{key}={point[key]}" for key in ("input", *points.varied))
        complain(f"{where}: {point['error']}")
    if len(failed) < len(points):
        write(str(points))
        if plot:
            points.plot(plot, heat_map, column=column)
    if failed:
        raise InputError(
            f"{len(failed):,} of {len(points):,} points failed; {out} has all the rest"
        )
