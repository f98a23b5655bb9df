"""Which machine suits code that was built for a target, and what running it elsewhere assumes."""

import re
from collections.abc import Iterator

from smsim.errors import InputError, suggest
from smsim.machine.loader import DEFAULT_GPU
from smsim.machine.schema import Machine

_PRESETS = {
    "sm_70": "v100",
    "sm_80": "a100",
    "sm_86": "rtx4090",
    "sm_87": "orin",
    "sm_89": "rtx4090",
    "sm_90": "h100",
    "sm_100": "b200",
    "sm_103": "b200",
    "sm_120": "rtx5090",
    "sm_121": "rtx5090",
    "cdna": "mi300x",
    "gfx942": "mi300x",
    "gfx950": "mi355x",
}
_OTHER_NVIDIA = (35, 37, 50, 52, 53, 60, 61, 62, 72, 75, 88, 101, 110)
_KNOWN = {
    *_PRESETS,
    *(f"sm_{each}" for each in _OTHER_NVIDIA),
    "gfx908",
    "gfx90a",
    "gfx940",
    "gfx941",
}


def check_target(target: str | None, machine: Machine) -> None:
    if target and _family(target) not in (*_KNOWN, machine.target):
        raise InputError(
            f"unknown target '{target}'{suggest(target, _KNOWN)} "
            "(a machine file with that target can run it)"
        )


def preset_for(target: str | None) -> str:
    return _PRESETS.get(_family(target or ""), DEFAULT_GPU)


def assumptions(target: str | None, has_control_bits: bool, machine: Machine) -> Iterator[str]:
    if target and _family(target) not in (machine.target, "cdna"):
        kept = "instructions and the stall counts" if has_control_bits else "instructions"
        yield (
            f"Code for {target} ran on {machine.name} ({machine.target}) with the same {kept}; "
            "a compiler would choose others for that chip."
        )


def _family(target: str) -> str:
    return re.sub(r"^(sm_\d+)[af]$", r"\1", target)
