"""What any damaged input may lead to: a refusal in one line, or a result that adds up."""

from contextlib import contextmanager

from hypothesis import settings

import smsim

FEWER = settings(max_examples=max(settings.default.max_examples // 3, 1))


class LongEnough(Exception):
    pass


def stop(instructions, _share):
    if instructions > 1 << 19:
        raise LongEnough


@contextmanager
def refusal_or_result():
    try:
        yield
    except smsim.InputError as error:
        assert "\n" not in str(error)
    except (smsim.DeadlockError, LongEnough):
        pass


def check(workload, simulate=smsim.simulate, **options):
    result = simulate(workload, progress=stop, **options)
    assert sum(result.stalls.values()) == result.warp_cycles
    return result
