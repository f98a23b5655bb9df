"""`smsim compare`."""

from typing import Annotated

from typer import Option

import smsim
from smsim.cli.options import Jobs, Json
from smsim.cli.outputs import Outputs
from smsim.cli.setup import Input, Setup
from smsim.cli.terminal import report_failures, show_json, working, write
from smsim.errors import InputError


def compare(
    path: Input,
    setup: Setup,
    outputs: Outputs,
    policies: Annotated[
        str | None,
        Option(metavar="A,B", help="Names or .py files. By default every built-in policy."),
    ] = None,
    seeds: Annotated[
        int, Option(metavar="N", help="Repeat with N seeds, if the trace or a policy is random.")
    ] = 1,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Simulate one input under several scheduling policies."""
    from smsim.policies import BUILT_IN
    from smsim.policies.loader import split_specs

    outputs.check(path)
    if outputs.window and not (outputs.html or outputs.plot):
        raise InputError("--window needs --plot or --html")
    names = list(BUILT_IN) if policies is None else split_specs(policies)
    with working() as progress:
        results = smsim.compare(
            setup.load(path),
            names,
            seeds=seeds,
            jobs=jobs,
            window=outputs.recorded(len(names) or 1) if outputs.html or outputs.window else None,
            progress=progress,
            **setup.run_options(),
        )
    outputs.check_end(max(result.cycles for result in results))
    if outputs.plot:
        results.plot(outputs.plot, window=outputs.cycles())
    if outputs.html:
        results.write_html(outputs.html)
    if json:
        show_json([result.to_dict() for result in results])
    else:
        write(str(results))
    report_failures(results)
