"""The cache of compiled code, tried on a copy of the package with two small modules added."""

import os
import shutil
import subprocess
import sys

import pytest
from outside import ROOT

CALLEE = "from smsim.jit import hot\n@hot\ndef step(x):\n    return x + {}\n"
CALLER = """
from smsim.callee import step
from smsim.jit import entry
@entry
def go(x):
    return step(x)
"""
PROGRAM = """
from smsim.caller import go
from smsim.jit.cache import compile_listeners
compiled = []
compile_listeners.append(compiled.append)
print(go(10), "compiled" if compiled else "cached")
"""


@pytest.fixture
def install(tmp_path):
    package = shutil.copytree(
        ROOT / "smsim", tmp_path / "site/smsim", ignore=shutil.ignore_patterns("__pycache__")
    )
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)
    return package


def start(package, cache):
    environment = os.environ | {"SMSIM_CACHE_DIR": str(cache)}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.Popen(
        command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    return process.communicate()[0].strip()


def test_it_survives_parallel_first_runs_damage_and_edits_and_leaves_the_install_alone(
    install, tmp_path
):
    cache, files = tmp_path / "cache", sorted(install.rglob("*"))
    first = [output(process) for process in [start(install, cache) for _ in range(3)]]
    assert "11 compiled" in first
    assert set(first) <= {"11 compiled", "11 cached"}
    assert output(start(install, cache)) == "11 cached"
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert output(start(install, cache)) == "11 compiled"
    (install / "callee.py").write_text(CALLEE.format(2))
    assert output(start(install, cache)) == "12 compiled"
    assert sorted(install.rglob("*")) == files


def test_with_nowhere_to_write_it_compiles(install):
    assert output(start(install, install / "callee.py/cache")) == "11 compiled"
