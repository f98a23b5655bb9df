import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from smsim.cli.terminal import working
from smsim.jit.cache import compile_listeners

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rnu loop.smtrace", "No such command"),
        ("run", "INPUT"),
        ("run missing.smtrace", "no such file"),
        ("extract loop.smtrace --out a.smtrace", "a typed trace already"),
        ("check loop.smtrace", "is not a capture"),
        ("trim loop.smtrace --out a.smcap", "is not a capture"),
        ("run loop.smtrace --polcy lrr", "--policy"),
        ("run loop.smtrace --policy lr", "did you mean lrr"),
        ("run loop.smtrace --gpu h10", "h100"),
        ("run loop.smtrace --set dram.latency", "write KEY=VALUE"),
        ("run loop.smtrace --set dram.latncy=3", "latency"),
        ("run loop.smtrace --param round=3", "rounds"),
        ("run loop.smtrace --sms many", "--sms"),
        ("run loop.smtrace --engine slow", "reference"),
        ("run loop.smtrace --grid 4", "does not apply to a typed trace"),
        ("run loop.smtrace --grid 1,2,3,4", "one to three whole numbers"),
        ("run loop.smtrace --window 0:10", "--window needs"),
        ("run loop.smtrace --timeline --window 9:3", "write START:STOP"),
        ("run loop.smtrace --plot a.png --window 9000000:9000010", "the run ends at cycle"),
        ("run loop.smtrace --html a.html --plot a.gif", "must end in .png"),
        ("run loop.smtrace --plot a.png --charts wraps", "there is no chart"),
        ("run loop.smtrace --plot a.png --html nowhere/a.html", "folder does not exist"),
        ("run loop.smtrace --html loop.smtrace", "it is the input"),
        ("run loop.smtrace --html a --perfetto a", "named twice"),
        ("run loop.smtrace --plot a.png --ncu loop.smtrace", "no profiled kernel"),
        ("compare loop.smtrace --policies lrr,gtoo --plot a.png", "did you mean gto"),
        ("compare loop.smtrace --policies ,", "at least one policy"),
        ("occupancy --threads 2048", "1,024"),
        ("gpus --set chip.clock_mhz=1", "needs a machine"),
        ("examples softmux", "did you mean softmax"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(smsim, tmp_path, line, cause):
    status, out, err = smsim(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["loop.smtrace"]


@pytest.mark.parametrize("command", ["run", "compare --policies lrr,gto"])
def test_a_deadlock_exits_with_3_and_leaves_nothing(smsim, tmp_path, command):
    roles = ".warps 2\n.role 0\nBAR.SYNC 0\n.end\n.role 1\nBAR.SYNC 1\n.end\n"
    (tmp_path / "loop.smtrace").write_text(roles)
    status, out, err = smsim(f"{command} loop.smtrace --json --plot a.png")
    assert (status, out) == (3, "")
    assert "BAR.SYNC 1" in err
    assert not (tmp_path / "a.png").exists()


def test_compiling_is_announced_once(capsys):
    with working():
        for module in ("engine", "policy"):
            compile_listeners[-1](module)
    assert capsys.readouterr().err.count("compiling") == 1


def heed_ctrl_c():
    """A shell's background jobs ignore it, and so would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(line, environment=(), **streams):
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | dict(environment)
    return subprocess.Popen(
        [sys.executable, *line.split()], env=variables, preexec_fn=heed_ctrl_c, **streams
    )


@pytest.mark.parametrize("command", ["run", "compare --policies lrr,gto"])
def test_a_long_run_shows_progress_on_a_terminal_and_stops_on_ctrl_c(smsim, tmp_path, command):
    screen, terminal = os.openpty()
    line = f"-m smsim {command} loop.smtrace --param rounds=10000000 --html a.html"
    with start(line, {"TERM": "xterm"}, stderr=terminal, stdout=subprocess.PIPE) as process:
        os.close(terminal)
        shown = b""
        while b"warp instructions" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"smsim: interrupted" not in shown:
            shown += os.read(screen, 4096)
        assert (process.wait(), process.stdout.read()) == (130, b"")
    os.close(screen)
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["loop.smtrace"]


def test_a_reader_that_goes_away_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with start("-m smsim gpus", stdout=writer, stderr=subprocess.PIPE) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_bars_are_plain_where_the_output_is_ascii(smsim):
    line, ascii_only = "-m smsim run loop.smtrace", {"PYTHONIOENCODING": "ascii"}
    with start(line, ascii_only, stdout=subprocess.PIPE) as process:
        assert b"####" in process.stdout.read()


def test_help_loads_no_heavy_library():
    with start("-X importtime -m smsim run --help", stderr=subprocess.PIPE, text=True) as process:
        imported = {line.split("|")[-1].strip() for line in process.stderr}
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "matplotlib"}
