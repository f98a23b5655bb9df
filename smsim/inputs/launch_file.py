"""Launch files: a binary, one of its kernels, and how it is launched, as JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from smsim.execute.launch import Argument, Launch, TensorMap
from smsim.files import read_bytes, read_text
from smsim.inputs.binary.elf import Attribute, parse_cubin
from smsim.inputs.binary.program import declared_size, read_program
from smsim.inputs.fills import STORAGE, Filled


def read_launch(path: Path | str) -> Launch:
    path = Path(path)
    spec = json.loads(read_text(path))
    cubin = parse_cubin(read_bytes(path.parent / spec["cubin"]))
    cluster = spec.get("cluster") or declared_size(cubin, spec["kernel"], Attribute.CLUSTER_SIZE)
    return Launch(
        read_program(cubin, spec["kernel"]),
        tuple(spec["grid"]),
        tuple(spec["block"]),
        tuple(_argument(arg, position) for position, arg in enumerate(spec["args"])),
        cluster and tuple(cluster),
        spec.get("shared_bytes", 0),
    )


def _argument(arg: dict[str, Any], position: int) -> Argument:
    ((kind, value),) = arg.items()
    if kind == "buffer":
        return _buffer(value, position)
    if kind == "tensor_map":
        buffer = _buffer(value["buffer"], position)
        return TensorMap(buffer, tuple(value["shape"]), tuple(value["box"]), value["swizzle"])
    return np.array([value], STORAGE[kind]).tobytes()


def _buffer(spec: dict[str, Any], position: int) -> Filled:
    start, modulo = spec.get("start", 0), spec.get("modulo")
    return Filled(spec["dtype"], spec["count"], spec["fill"], position, start, modulo)
