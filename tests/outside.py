"""Other people's data, which a checkout may have beside it. Tests that read it skip without it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def outside(name):
    folder = ROOT.parent / "shared" / name
    if not folder.is_dir():
        pytest.skip(f"there is no ../shared/{name}")
    return folder
