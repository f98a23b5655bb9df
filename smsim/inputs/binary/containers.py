"""The cubins that a file holds or compiles to."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from smsim.errors import InputError, located
from smsim.files import read_bytes, read_text
from smsim.inputs import formats
from smsim.inputs.binary.compilers import assemble, compile_source
from smsim.inputs.binary.elf import Cubin, parse_cubin
from smsim.inputs.binary.tools import find_tool, run_tool
from smsim.inputs.names import architecture, choose_target, target_name

MAX_CUBIN_BYTES = 1 << 30

_LISTED = re.compile(r"\.(sm_\d{2,3}[af]?)\.(?:cubin|ptx)\s*$", re.M)


def read_cubins(path: Path, target: str | None) -> list[Cubin]:
    """Those for one target. A program has one for each of its source files."""
    kind = formats.identify(path)
    with located(path):
        if kind is formats.CUBIN:
            cubin = parse_cubin(read_bytes(path, MAX_CUBIN_BYTES))
            choose_target([cubin.target], target)
            return [cubin]
        if kind is formats.FAT_BINARY:
            return [parse_cubin(image) for image in _unpack(path, target)]
        if kind is formats.PTX:
            return [parse_cubin(assemble(read_text(path), path.name, target))]
        if kind is formats.CUDA:
            return [parse_cubin(compile_source(read_text(path), path, target))]
        raise InputError("not a cubin, a fat binary, PTX or CUDA source")


def _unpack(path: Path, target: str | None) -> list[bytes]:
    """Machine code for the target, or else PTX assembled for it, as the driver would choose."""
    cuobjdump, file = find_tool("cuobjdump", "reading a fat binary"), str(path.absolute())
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def targets(kind: str) -> set[str]:
            listed = run_tool(cuobjdump, [f"-l{kind}", file], folder)
            return set(_LISTED.findall(listed.decode(errors="replace")))

        def extract(kind: str, chosen: str) -> list[Path]:
            run_tool(cuobjdump, [f"-x{kind}", f".{chosen}.", file], folder)
            return sorted(folder.iterdir())

        built = targets("elf")
        has_target = built and (
            not target or architecture(target_name(target)) in map(architecture, built)
        )
        portable = set() if has_target else targets("ptx")
        if portable:
            sources = extract("ptx", min(portable, key=architecture))
            return [assemble(read_text(source), source.name, target) for source in sources]
        if not built:
            raise InputError("it holds no GPU code")
        images = extract("elf", choose_target(built, target))
        return [read_bytes(image, MAX_CUBIN_BYTES) for image in images]
