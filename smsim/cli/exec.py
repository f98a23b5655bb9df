"""`smsim exec`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import smsim
from smsim.cli.options import assignments
from smsim.cli.terminal import complain, working


def exec(
    command: Annotated[
        list[str], Argument(metavar="-- PROGRAM|SOURCE.cu [ARG]...", show_default=False)
    ],
    gpu: Annotated[str, Option(metavar="NAME|FILE.toml", help="The machine.")] = "h100",
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a machine key.")
    ] = None,
    policy: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE.py", help="The warp-scheduling policy. By default the machine's own."
        ),
    ] = None,
    no_timing: Annotated[
        bool, Option("--no-timing", help="Only compute the outputs, which is quicker.")
    ] = False,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.smcap", help="Also write a capture.")
    ] = None,
    define: Annotated[
        list[str] | None, Option("--define", "-D", metavar="NAME[=VALUE]", help="A macro.")
    ] = None,
    include: Annotated[
        list[str] | None, Option("--include", "-I", metavar="DIR", help="A folder of headers.")
    ] = None,
) -> None:
    """Run a whole CUDA program with no GPU.

    Give a .cu file with a main, or a program that is linked with -cudart shared.
    """
    from smsim.cudart.session import Options, execute
    from smsim.views.program import program_summary
    from smsim.views.table import as_text

    machine = smsim.load_machine(gpu, assignments("--set", settings))
    options = Options(machine, policy, not no_timing, out, define or (), include or ())
    with working():
        outcome = execute(command, options, complain)
    if not outcome.processes:
        complain("the program never called the CUDA runtime; was it linked with -cudart shared?")
    elif outcome.totals.launches:
        print(f"\nsmsim: {as_text(program_summary(outcome.totals))}", file=sys.stderr)
    if out and outcome.captured:
        complain(f"wrote {out} ({out.stat().st_size / 1e6:,.1f} MB)")
    elif out:
        complain("wrote nothing: the program launched no kernel")
    raise Exit(outcome.status)
