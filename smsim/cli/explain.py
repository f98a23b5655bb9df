"""`smsim explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

import smsim
from smsim.cli.options import Jobs, Json, Policy
from smsim.cli.outputs import Outputs
from smsim.cli.setup import Input, Setup
from smsim.cli.terminal import report_failures, show_json, working, write


def explain(
    path: Input,
    setup: Setup,
    policy: Policy = None,
    json: Json = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", readable=False, help="Draw the savings and a roofline.")
    ] = None,
    html: Annotated[
        Path | None,
        Option(
            metavar="FILE", readable=False, help="Write one self-contained page, with the findings."
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Find the bottleneck and the costliest faults, by experiment."""
    outputs = Outputs(plot=plot, html=html)
    outputs.check(path)
    with working() as progress:
        workload = setup.load(path)
        options = {"policy": policy, "progress": progress, **setup.run_options()}
        found = smsim.explain(workload, jobs=jobs, **options)
        if html:
            watched = smsim.simulate(workload, window=outputs.recorded(), **options)
            found = replace(found, result=watched)
    if plot:
        found.plot(plot)
    if html:
        found.write_html(html)
    if json:
        show_json(found.to_dict())
    else:
        write(str(found))
    report_failures([found.result])
