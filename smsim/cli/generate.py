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
        str | None,
        Option(
            metavar="PIPE=WEIGHT,...",
            help="The mix of fp32, int32, fp64, sfu, tensor and lsu. By default only fp32.",
        ),
    ] = None,
    ilp: Annotated[int, Option(metavar="N", help="Independent chains in each warp.")] = 4,
    warps: Annotated[
        int | None, Option(metavar="N", help="Warps in a block. By default 16, or the family's.")
    ] = None,
    memory: Annotated[
        float, Option(metavar="SHARE", help="The share of global loads, from 0 to 1.")
    ] = 0.0,
    footprint: Annotated[
        str | None,
        Option(
            metavar="BYTES",
            help="The range that each load of each warp cycles through. By default no reuse.",
        ),
    ] = None,
    length: Annotated[int, Option(metavar="N", help="Instructions in the loop.")] = 64,
    iterations: Annotated[
        str | None,
        Option(
            metavar="N",
            help="The loop's count, such as 20 or 'random(50, 150)'. By default 100 for a mix.",
        ),
    ] = None,
    barrier: Annotated[
        bool, Option("--barrier", help="End each iteration with a barrier.")
    ] = False,
    seed: Annotated[
        int, Option(metavar="N", help="Seeds the order of instructions and all random values.")
    ] = 0,
    hit: Annotated[
        str | None, Option(metavar="RATE", help="The loads' hit rate in L1, such as 60%.")
    ] = None,
    gather: Annotated[
        str | None,
        Option(metavar="BYTES", help="Each lane loads from anywhere in a table of this size."),
    ] = None,
    lanes: Annotated[
        str | None, Option(metavar="N", help="Active lanes, such as 8 or 'random(1, 32)'.")
    ] = None,
    family: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="In place of a mix: cache-sensitive, barrier-heavy, divergent, imbalanced or "
            "streaming.",
        ),
    ] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="The family's variant, by name or from 0 to 7.")
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="Write here, and not to standard output."),
    ] = None,
) -> None:
    """Write a synthetic typed trace. The same options give the same trace."""
    from smsim.inputs import generators

    text = generators.generate(
        mix=None if mix is None else _weights(mix), ilp=ilp, warps=warps, memory=memory,
        footprint=footprint, length=length, iterations=iterations, barrier=barrier, seed=seed,
        hit=hit, gather=gather, lanes=lanes, family=family, variant=variant,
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
