import numpy as np
import pytest

import smsim
from smsim.workload import Kernel, Workload
from smsim.workload.store import Chunk

POLICIES = ["lrr", "gto", "random:3"]


@pytest.fixture(scope="module")
def workload():
    return smsim.load("l1_thrashing", parameters={"passes": 2})


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_result_is_that_of_a_run_by_itself(workload, jobs):
    options = {"overrides": {"dram.latency": 100}}
    alone = [smsim.simulate(workload, policy=policy, **options) for policy in POLICIES]
    together = smsim.compare(workload, POLICIES, jobs=jobs, **options)
    assert [each.to_dict(details=True) for each in together] == [
        each.to_dict(details=True) for each in alone
    ]
    assert len({result.cycles for result in together}) == len(POLICIES)


def test_a_kernel_is_executed_once_for_all_policies(workload):
    typed, made = workload.kernels[0], []

    class Counting:
        def make(self, blocks):
            made.append(int(blocks[0]))
            return Chunk(*typed.store.fetch(np.zeros(1, np.int64)))

    kernel = Kernel("counted", typed.instructions, Counting(), typed.threads, blocks=3)
    results = smsim.compare(Workload.of(kernel), POLICIES, jobs=3)
    assert sorted(made) == [0, 1, 2]
    assert [result.kernels[0].blocks for result in results] == [3, 3, 3]


def test_progress_adds_up_all_the_runs(workload):
    calls = []
    results = smsim.compare(workload, POLICIES, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert calls[-1] == (sum(result.warp_instructions for result in results), 1)


def test_a_misspelt_policy_is_refused_before_any_run(workload):
    calls = []
    with pytest.raises(smsim.InputError, match="did you mean gto"):
        smsim.compare(workload, ["lrr", "gtoo"], jobs=1, progress=lambda *call: calls.append(call))
    assert calls == []


def test_a_comparison_shows_itself_in_a_notebook(workload):
    html = smsim.compare(workload, "lrr,gto")._repr_html_()
    assert "speed-up" in html
    assert "data:image/png" in html
