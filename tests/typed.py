"""Running traces that a test writes out."""

import smsim
from smsim.inputs.typed import parse


def run(text, **options):
    return smsim.simulate(parse(text), **options)


def per_iteration(body, warps=1, head="", rounds=64, **options):
    """Cycles for one more time round `body`, once the loop has settled."""
    short, long = (
        run(f"{head}\n.warps {warps}\n.repeat {count}\n{body}\n.end", **options).cycles
        for count in (rounds, 2 * rounds)
    )
    return (long - short) / rounds


def issue_cycles(text, warp=0, **options):
    issues = run(text, window=(0, 20_000), **options).window.issues
    return issues["cycle"][issues["warp"] == warp].tolist()
