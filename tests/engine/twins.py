"""Running one workload on both engines, and comparing all that they report."""

from smsim.run.simulation import simulate_once


def everything(result):
    """Totals come first, since they are the easiest to read in a failure."""
    window = result.window
    return {
        "cycles": result.cycles,
        "stalls": result.stalls,
        "memory": result.memory,
        "pipes": result.pipes,
        "sms": result.sms,
        "partitions": result.partitions,
        "counters": result.counters,
        "activity": result.activity,
        "executions": result.profile.executions.tolist(),
        "kernels": result.kernels,
        "thread_instructions": result.thread_instructions,
        "blocks": result.blocks.tolist(),
        "issues": window.issues.tolist(),
        "uses": sorted(window.uses.tolist()),
        "stalls by instruction": result.profile.stalls.tolist(),
        "usage by instruction": result.profile.usage.tolist(),
        "stalls by warp": result.warp_stalls.tolist(),
        "stalls by cycle": window.stalls.tobytes(),
        "timeline": {name: each.tolist() for name, each in result.timeline.series.items()},
    }


def assert_equal_on_both_engines(workload, **options):
    """Returns the reference's result."""
    options = {"window": (0, 30_000)} | options
    fast, slow = (simulate_once(workload, engine=e, **options) for e in ("fast", "reference"))
    expected = everything(fast)
    for name, value in everything(slow).items():
        assert value == expected[name], name
    return slow
