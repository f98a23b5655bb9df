"""smsim's hooks into numba: used where they fit, dropped where they do not, and its own affair."""

import os
import subprocess
import sys
from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

from smsim.jit.records import Ints, Record, Words

PROGRAM = """
import sys
import numba.core.codegen, numba.core.compiler, numba.core.typed_passes
{damage}
import numpy as np
from smsim.jit import entry, hot
from smsim.jit.bits import count_bits
from smsim.jit.toolchain import toolchain

@hot
def bits(values, at):
    return count_bits(values[at])

@entry
def total(values):
    return bits(values, 0) + bits(values, 1)

print(total(np.array([7, 255])), bits([3], 0), *toolchain())
"""
UNTOUCHED = """
import numba, numba.core.compiler, numba.core.registry, sys

def everything():
    modules = [module for name, module in sys.modules.items() if name.startswith("numba")]
    classes = [each for m in modules for each in vars(m).values() if isinstance(each, type)]
    members = [(owner, *member) for owner in modules + classes for member in vars(owner).items()]
    return {(id(o), name): v for o, name, v in members if callable(v) or isinstance(v, property)}

numba.njit(lambda: 1)()
before = everything()
import smsim.engine.state, smsim.jit.groups, smsim.jit.lanes, smsim.jit.native
after = everything()
owners = {owner for owner, _ in before}
print([key[1] for key in after if key[0] in owners and before.get(key) is not after[key]])
"""
DAMAGE = {
    "none": ("", "True True"),
    "a name has gone": ("sys.modules['numba.core.compiler_machinery'] = None", "False True"),
    "a method behaves otherwise": (
        "import smsim.jit.pipelines; smsim.jit.pipelines.llvm = None",
        "False True",
    ),
    "results are stored otherwise": ("del numba.core.compiler.CompileResult._reduce", "True False"),
}


def printed(program, **environment):
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("kind", DAMAGE)
def test_what_does_not_fit_this_numba_is_dropped(kind, tmp_path):
    damage, left = DAMAGE[kind]
    program = PROGRAM.format(damage=damage)
    assert printed(program, SMSIM_CACHE_DIR=str(tmp_path), SMSIM_PLAIN_NUMBA="") == f"11 2 {left}"


def test_nothing_of_numba_is_replaced():
    assert printed(UNTOUCHED) == "[]"


def test_a_record_has_arrays_of_the_annotated_types():
    class Inner(Record):
        count: Annotated[int, np.int32]

    class Outer(Record):
        times: Annotated[Ints, 2, 3]
        words: Annotated[Words, 4]
        marks: Annotated[NDArray[np.uint8], 8]
        inner: Annotated[list[Inner], 2]

    assert [Outer.dtype[name].subdtype for name in Outer.dtype.names] == [
        (np.int64, (2, 3)),
        (np.uint32, (4,)),
        (np.uint8, (8,)),
        (Inner.dtype, (2,)),
    ]
