"""Machines: their description, occupancy rules and peak rates."""

from smsim.machine.loader import DEFAULT_GPU, Gpu, load_machine, preset_names
from smsim.machine.occupancy import Occupancy, occupancy
from smsim.machine.peaks import peak_tflops
from smsim.machine.schema import Machine
from smsim.machine.timing import Timing, timing_of

__all__ = [
    "DEFAULT_GPU",
    "Gpu",
    "Machine",
    "Occupancy",
    "Timing",
    "load_machine",
    "occupancy",
    "peak_tflops",
    "preset_names",
    "timing_of",
]
