import pytest

from smsim.machine import preset_names
from smsim.policies import BUILT_IN


def test_run_prints_the_contracts_json(smsim):
    result = smsim("run loop.smtrace --policy lrr --json").json()
    assert (result["policy"], result["warp_instructions"]) == ("lrr", 240)
    assert result["ipc"] == 240 / result["cycles"]
    assert sum(result["stalls"].values()) == result["warp_cycles"]
    used = {"fp32": 80, "int32": 0, "fp64": 0, "sfu": 80, "lsu": 80, "tensor": 0}
    assert {pipe: result["pipes"][pipe]["instructions"] for pipe in used} == used
    assert all(0 <= pipe["utilisation"] <= 1 for pipe in result["pipes"].values())


def test_run_prints_one_screen_and_the_details_asked_for(smsim):
    screen = smsim("run loop.smtrace")
    assert (screen.status, screen.err) == (0, "")
    assert len(screen.out.splitlines()) <= 40
    titles = ("Per warp", "Per SM", "Per kernel", "Listing of", "Timeline")
    detailed = smsim("run loop.smtrace --per-warp --per-sm --per-kernel --listing --timeline").out
    assert detailed.startswith(screen.out)
    assert [title for title in titles if title in detailed] == list(titles)
    assert not any(title in screen.out for title in titles)


@pytest.mark.parametrize("flag", ["--param", "--set"])
def test_a_traces_parameter_can_be_set(smsim, flag):
    assert smsim(f"run loop.smtrace {flag} rounds=2 --json").json()["warp_instructions"] == 48


def test_a_machine_key_can_be_set(smsim):
    usual = smsim("run loop.smtrace --json").json()["cycles"]
    assert smsim("run loop.smtrace --set dram.latency=2000 --json").json()["cycles"] > 2 * usual


def test_the_window_picks_the_timelines_cycles(smsim):
    whole = smsim("run latency_hiding --timeline --json").json()["timeline"]["issues"]
    part = smsim("run latency_hiding --timeline --window 100:120 --json").json()["timeline"][
        "issues"
    ]
    assert part == [issue for issue in whole if 100 <= issue["cycle"] < 120] != []


def test_run_writes_the_files_asked_for_and_no_others(smsim, tmp_path):
    (tmp_path / "card.csv").write_text('"ID","Kernel Name","smsp__inst_executed.sum"\n0,loop,250\n')
    line = "run loop.smtrace --plot a.png --html a.html --perfetto a.pftrace --ncu card.csv --json"
    assert smsim(line).json()["ncu"]["figures"] == [
        {"name": "warp instructions", "unit": "count", "simulated": 240, "measured": 250}
    ]
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["a.html", "a.pftrace", "a.png", "card.csv", "loop.smtrace"]


def test_compare_is_a_list_of_runs(smsim):
    runs = [smsim(f"run loop.smtrace --policy {name} --json").json() for name in ("lrr", "gto")]
    assert smsim("compare loop.smtrace --policies lrr,gto --json").json() == runs


def test_compare_takes_every_policy_by_default(smsim, tmp_path):
    table = smsim("compare loop.smtrace --plot a.svg --html a.html").out.splitlines()
    assert [line.split()[0] for line in table[3 : 3 + len(BUILT_IN)]] == list(BUILT_IN)
    assert (tmp_path / "a.svg").read_text().startswith("<?xml")
    assert (tmp_path / "a.html").read_text().count('class="shows-run"') == len(BUILT_IN)


def test_occupancy_names_the_limiter(smsim):
    line = "occupancy --gpu h100 --threads 256 --registers 64 --shared-bytes 0"
    fit = smsim(f"{line} --json").json()
    assert (fit["blocks_per_sm"], fit["limiter"]) == (4, "registers")
    assert "4 blocks per SM, 32 of 64 warps" in smsim(line).out


def test_gpus_gives_published_peaks(smsim):
    h100 = smsim("gpus h100 --json").json()
    assert (h100["sms"], h100["memory_gbps"]) == (132, pytest.approx(3350, rel=0.01))
    assert h100["peak_tflops"]["bf16"] == pytest.approx(989, rel=0.01)
    assert "fp4" not in h100["peak_tflops"]


def test_gpus_lists_and_describes_every_preset(smsim):
    assert [machine["name"] for machine in smsim("gpus --json").json()] == list(preset_names())
    for name in preset_names():
        assert f"\n{name} " in smsim("gpus").out
        assert "Dense peaks" in smsim(f"gpus {name}").out


def test_an_example_can_be_listed_saved_and_run(smsim, tmp_path):
    assert "\nlatency_hiding " in smsim("examples").out
    (tmp_path / "mine.smtrace").write_text(smsim("examples latency_hiding").out)
    cycles = [
        smsim(f"run {name} --json").json()["cycles"] for name in ("mine.smtrace", "latency_hiding")
    ]
    assert cycles[0] == cycles[1]


def test_help_cuts_no_commands_summary_short(smsim, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = smsim("--help").out.partition("Commands:")[2]
    assert "compare" in summaries
    assert "..." not in summaries
