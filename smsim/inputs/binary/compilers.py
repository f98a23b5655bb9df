"""CUDA source and PTX to a cubin. Only device code is compiled, and nothing is run."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from smsim.inputs.binary.tools import find_tool, run_tool
from smsim.inputs.names import DEFAULT_TARGET, architecture, target_name

_OLDEST_ARCHITECTURE = 75
"""That CUDA 13 builds for."""
_PTX_TARGET = re.compile(r"^\s*\.target\s+(sm_[1-9][0-9]{1,2}[af]?)\b", re.M)


def compile_source(text: str, path: Path, target: str | None) -> bytes:
    """With source lines. Headers are found beside `path`."""
    nvcc = find_tool("nvcc", "compiling CUDA source")
    goal = target_name(target or DEFAULT_TARGET)
    code = f"-gencode=arch={goal.replace('sm', 'compute')},code={goal}"
    options = ["-cubin", "-std=c++17", "-O3", "-lineinfo", code]
    # nvcc hands its arguments to a shell, so the folder's name must not be among them.
    return _build(nvcc, options, text, _safe_name(path.name, ".cu"), path.absolute().parent)


def assemble(text: str, name: str, target: str | None) -> bytes:
    """By default for the target that the PTX names, unless that is too old to build for."""
    own = _PTX_TARGET.search(text)
    default = own[1] if own and architecture(own[1]) >= _OLDEST_ARCHITECTURE else DEFAULT_TARGET
    options = [f"-arch={target_name(target or default)}", *["-lineinfo"] * (".loc" in text)]
    plain = text.encode("ascii", "replace").decode()  # ptxas refuses accents even in comments
    return _build(find_tool("ptxas", "compiling PTX"), options, plain, _safe_name(name, ".ptx"))


def _safe_name(name: str, suffix: str) -> str:
    return re.sub(r"\W", "_", Path(name).stem[:100], flags=re.ASCII) + suffix


def _build(
    tool: str, options: list[str], text: str, name: str, headers: Path | None = None
) -> bytes:
    with TemporaryDirectory() as scratch:
        Path(scratch, name).write_text(text, encoding="utf-8")
        run_tool(tool, [*options, "-o", "out.cubin", name], Path(scratch), headers)
        return Path(scratch, "out.cubin").read_bytes()
