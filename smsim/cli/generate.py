"""`smsim generate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from smsim.cli.options import assignments, listed
from smsim.cli.terminal import write
from smsim.errors import InputError
from smsim.files import replacing


def generate(
    mix: Annotated[
        str,
        Option(metavar="PIPE=WEIGHT,...", help="Of fp32, int32, fp64, sfu, tensor and lsu."),
    ] = "fp32=1",
    ilp: Annotated[int, Option(metavar="N", help="Independent chains in each warp.")] = 4,
    warps: Annotated[int, Option(metavar="N", help="Warps in the block.")] = 16,
    memory: Annotated[
        float, Option(metavar="SHARE", help="The share of global loads, from 0 to 1.")
    ] = 0.0,
    footprint: Annotated[
        str | None, Option(metavar="BYTES", help="Of each load and warp. By default no reuse.")
    ] = None,
    length: Annotated[int, Option(metavar="N", help="Instructions in the loop.")] = 64,
    iterations: Annotated[int, Option(metavar="N", help="How often the loop runs.")] = 100,
    barrier: Annotated[bool, Option("--barrier", help="End each iteration with one.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Decides the order of instructions.")] = 0,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="By default standard output.")
    ] = None,
) -> None:
    """Write a synthetic typed trace. The same options give the same trace."""
    from smsim.inputs import generators

    text = generators.generate(
        mix=_weights(mix), ilp=ilp, warps=warps, memory=memory, footprint=footprint,
        length=length, iterations=iterations, barrier=barrier, seed=seed,
    )  # fmt: skip
    if out is None:
        write(text.rstrip())
    else:
        with replacing(out) as scratch:
            scratch.write_text(text, "utf-8")


def _weights(mix: str) -> dict[str, float]:
    """A pipe with no weight has 1."""
    entries = [entry if "=" in entry else f"{entry}=1" for entry in listed(mix.replace(":", "="))]
    weights = assignments("--mix", entries)
    try:
        return {pipe: float(weight) for pipe, weight in weights.items()}
    except ValueError:
        raise InputError(f"--mix {mix}: weights are numbers, as in fp32=3,sfu=1") from None
