import pytest

import smsim


@pytest.mark.parametrize(
    ("threads", "registers", "shared", "blocks", "limiter"),
    [
        (256, 32, 32 << 10, 6, "shared_memory"),
        (256, 32, 31 << 10, 7, "shared_memory"),
        (32, 109, 0, 16, "registers"),
        (96, 109, 0, 5, "registers"),
        (256, 109, 0, 2, "registers"),
        (32, 16, 0, 32, "blocks"),
        (1024, 16, 0, 2, "warps"),
    ],
)
def test_h100_gives_the_drivers_figures(threads, registers, shared, blocks, limiter):
    found = smsim.occupancy(smsim.load_machine("h100"), threads, registers, shared)
    assert (found.blocks_per_sm, found.limiter) == (blocks, limiter)


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ((0, 32, 0), "1 to 1,024"),
        ((2048, 32, 0), "1 to 1,024"),
        ((1024, 128, 0), "131,072 registers"),
        ((32, 32, 1 << 20), "232,448"),
    ],
)
def test_a_block_that_cannot_fit_is_refused_with_the_limit(block, message):
    with pytest.raises(smsim.InputError, match=message):
        smsim.occupancy(smsim.load_machine("h100"), *block)
