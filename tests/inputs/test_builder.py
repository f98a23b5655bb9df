import pytest

import smsim


def pipeline():
    trace = smsim.Trace("demo", about="Two roles.", warps="2 * n", cluster=2)
    trace.parameter("n", 2).mbarrier("full", stages=2)
    with trace.repeat(3):
        with trace.rank(1), trace.role(0, range(2, 4)):
            trace.add("LDG.E R0, [R8]", stride=128)
        with trace.lanes(8):
            trace.add("FFMA R1, R0, R2, R1")
    return trace


def test_the_text_is_what_a_person_would_write():
    assert pipeline().text().splitlines() == [
        "# Two roles.",
        ".param n 2",
        ".warps 2 * n",
        ".cluster 2",
        ".mbarrier full stages=2",
        ".repeat 3",
        "    .rank 1",
        "        .role 0, 2, 3",
        "            LDG.E R0, [R8] stride=128",
        "        .end",
        "    .end",
        "    .lanes 8",
        "        FFMA R1, R0, R2, R1",
        "    .end",
        ".end",
    ]


def test_the_saved_file_and_the_workload_agree(tmp_path):
    pipeline().save(tmp_path / "demo.smtrace")
    loaded = smsim.load(tmp_path / "demo.smtrace", parameters={"n": 3}).kernels[0]
    built = pipeline().workload(n=3).kernels[0]
    assert (built.name, built.warps) == (loaded.name, loaded.warps) == ("demo", 6)
    assert built.source.words.tolist() == loaded.source.words.tolist()


def test_mistakes_are_refused():
    with pytest.raises(smsim.InputError, match="exactly one line"):
        smsim.Trace().add("NOP\nNOP")
    with pytest.raises(smsim.InputError, match=r"trace:1: .*did you mean \.warps"):
        smsim.Trace(wraps=2).add("NOP").workload()
