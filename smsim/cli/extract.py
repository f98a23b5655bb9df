"""`smsim extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from smsim.cli.outputs import check_writable
from smsim.cli.setup import Input, Setup
from smsim.cli.terminal import write
from smsim.errors import InputError
from smsim.files import replacing


def extract(
    path: Input,
    setup: Setup,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="Write here, and not to standard output."),
    ] = None,
) -> None:
    """Write a real kernel as a typed trace to edit."""
    from smsim.inputs import extraction
    from smsim.inputs.formats import TYPED, identify
    from smsim.inputs.loader import locate
    from smsim.run.chip import plan_of
    from smsim.run.simulation import machine_for
    from smsim.workload import Kernel

    check_writable(path, out)
    if identify(locate(path)) is TYPED:
        raise InputError(f"{path} is read as a typed trace already, so there is nothing to extract")
    workload = setup.load(path)
    if len(workload.kernels) > 1:
        raise InputError(f"{path} has {len(workload.kernels):,} launches: choose one with --kernel")
    (launch,) = workload.kernels
    kernel = launch if isinstance(launch, Kernel) else launch.kernel()
    plan = plan_of(kernel, machine_for(workload, setup.gpu, setup.overrides()), setup.sms)
    text = extraction.extract(kernel, len(plan.gpcs))
    if out is None:
        write(text.rstrip())
    else:
        with replacing(out) as scratch:
            scratch.write_text(text, "utf-8")
