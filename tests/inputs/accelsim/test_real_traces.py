import pytest
from outside import outside

import smsim


@pytest.mark.parametrize(
    ("name", "warp_instructions", "thread_instructions"),
    [
        ("vecadd_v1", 46_941, 1_402_112),
        ("vecadd_raw", 50_077, 1_402_112),
        ("matrixmul", 4_416, 139_264),
        ("bfs", 11_183, 55_374),
        ("adjust_weights", 8_064, 237_822),
        ("ffma", 5_288, 169_152),
        ("atax_v5_cut", 60, None),
        ("atax_v6_cut", 60, None),
    ],
)
@pytest.mark.parametrize("sms", [1, None])
def test_each_runs_with_its_instruction_counts(name, warp_instructions, thread_instructions, sms):
    result = smsim.simulate(smsim.load(outside("accelsim/traces") / name), sms=sms)
    assert result.warp_instructions == warp_instructions
    assert thread_instructions in (None, result.thread_instructions)
    assert sum(result.stalls.values()) == result.warp_cycles
