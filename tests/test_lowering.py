"""Each function with a lowering of its own gives in compiled code what it gives in Python."""

import numpy as np
import pytest
from numba import njit

from smsim.jit import atomics, bits, groups, hints, rows, spans

RANDOM = np.random.default_rng(0)


def times(count=16):
    return RANDOM.integers(0, 6, count)


def ranks():
    order = np.zeros(rows.ROW, np.int8)
    for way in RANDOM.integers(0, rows.ROW, RANDOM.integers(30)):
        rows.promote(order, way, rows.PINNED * (way % 5 == 0))
    return order


def below(limit):
    return int(RANDOM.integers(limit))


def text():
    return (RANDOM.random(100) < 0.02).astype(np.uint8)


ARGUMENTS = {
    groups.due: lambda: (times(), 8 * below(2), below(7)),
    groups.lowest: lambda: (times(), 8 * below(2), below(1 << 16)),
    groups.put_off: lambda: (times(), times(), 8 * below(2), below(256), below(6), below(9)),
    rows.matching: lambda: (times().astype(np.int16) << 13, -below(1 << 15), below(1 << 16)),
    rows.promote: lambda: (ranks(), below(rows.ROW), rows.PINNED * below(2)),
    rows.lowest_ranked: lambda: (ranks(), below(1 << below(17))),
    spans.common_length: lambda: (text(), below(30), text()[:64]),
    spans.copy_span: lambda: (text(), below(30), text()[:64]),
    atomics.exchange: lambda: (times(), below(9)),
    bits.count_bits: lambda: (below(1 << 62),),
    bits.lowest_bit: lambda: (1 + below(1 << 62),),
    bits.float_of: lambda: (below(1 << 62),),
    bits.bits_of: lambda: (RANDOM.normal(),),
    hints.rarely: lambda: (below(2) << below(40),),
}


@pytest.mark.parametrize("function", ARGUMENTS, ids=lambda function: function.__name__)
def test_compiled_code_agrees_with_python(function):
    compiled = njit(lambda *given: function(*given))
    for _ in range(200):
        own = ARGUMENTS[function]()
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in own]
        assert compiled(*own) == function(*copies)
        assert all(map(np.array_equal, own, copies))


def test_the_lowest_ranked_is_the_least_recently_promoted_that_is_not_pinned():
    order = np.zeros(rows.ROW, np.int8)
    for way, pinned in ((2, rows.PINNED), (0, 0), (1, 0), (3, 0), (0, 0)):
        rows.promote(order, way, pinned)
    assert [rows.lowest_ranked(order, mask) for mask in (0b11111, 0b1111, 0b101, 0b100)] == [
        4,
        1,
        0,
        2,
    ]
