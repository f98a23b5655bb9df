import json
from typing import NamedTuple

import pytest

from smsim.cli import main

TRACE = """\
.param rounds 10
.warps 8
.repeat rounds
    LDG.E R0, [R8]
    FFMA R1, R0, R2, R1
    MUFU.EX2 R3, R1
.end
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def smsim(capsys, tmp_path, monkeypatch):
    """Runs a command line in a folder that holds only `loop.smtrace`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop.smtrace").write_text(TRACE)

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        messages = [each for each in err.splitlines(keepends=True) if "compiling" not in each]
        return Outcome(status, out, "".join(messages))

    return run
