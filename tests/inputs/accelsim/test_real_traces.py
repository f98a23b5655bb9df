import pytest
from outside import outside
from recorded import streams_of

import smsim

COUNTS = {
    "vecadd_v1": (46_941, 1_402_112),
    "vecadd_raw": (50_077, 1_402_112),
    "matrixmul": (4_416, 139_264),
    "bfs": (11_183, 55_374),
    "adjust_weights": (8_064, 237_822),
    "ffma": (5_288, 169_152),
    "atax_v5_cut": (60, 1_728),
    "atax_v6_cut": (60, 1_728),
}
"""Warp instructions and thread instructions."""


@pytest.mark.parametrize("name", COUNTS)
def test_each_is_read_with_its_instruction_counts(name):
    (found,) = smsim.load(outside("accelsim/traces") / name).kernels
    lanes = [step.lanes for warps in streams_of(found) for steps in warps for step in steps]
    assert (len(lanes), sum(lanes)) == COUNTS[name]
    assert all(instruction.behaviour for instruction in found.instructions)


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize("sms", [1, None])
def test_each_runs_with_its_instruction_counts(name, sms):
    result = smsim.simulate(smsim.load(outside("accelsim/traces") / name), sms=sms)
    assert (result.warp_instructions, result.thread_instructions) == COUNTS[name]
    assert sum(result.stalls.values()) == result.warp_cycles
