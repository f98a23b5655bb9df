"""One colour for each pipe and stall reason, the same in every picture and page.

Most are from Okabe and Ito's and Paul Tol's schemes, which colour-blind readers can tell apart.
"""

from itertools import cycle

from smsim.machine import Machine

INK = "#22272e"
MUTED = "#66707b"
RULE = "#d5d9de"
PAPER = "#f3f4f6"
IDLE = "#e9ebee"
ACCENT = "#d55e00"

STALL_COLOURS = {
    "selected": "#117733",
    "not_selected": "#aadcb4",
    "wait": "#88ccee",
    "short_scoreboard": "#3f77b5",
    "long_scoreboard": "#e8c766",
    "math_pipe_throttle": "#cc6677",
    "mio_throttle": "#aa4499",
    "lg_throttle": "#882255",
    "barrier": "#332288",
    "membar": "#9d91d9",
    "branch_resolving": "#999933",
    "no_instruction": "#bbbbbb",
    "imc_miss": "#858585",
    "dispatch_stall": "#444444",
    "drain": "#8c510a",
    "sleeping": "#dddddd",
    "gmma": "#44aa99",
}
_PIPE_COLOURS = {
    "fp32": "#0072b2",
    "tensor": "#009e73",
    "lsu": "#e69f00",
    "sfu": "#cc79a7",
    "int32": "#56b4e9",
    "tma": "#d55e00",
    "fp64": "#332288",
    "uniform": "#999933",
    "adu": "#882255",
    "branch": "#999999",
}
LINE_COLOURS = tuple(_PIPE_COLOURS.values())
_OTHER_SERIES = {"issue": "#4a525c", "l2": "#b08a52", "dram": "#7a4a12"}


def series_colours(machine: Machine) -> dict[str, str]:
    """For each pipe of `machine`, and the other series of a timeline.

    A pipe with a name of its own takes the colour of one that the machine lacks.
    """
    unused = [colour for name, colour in _PIPE_COLOURS.items() if name not in machine.pipes]
    spare = cycle([*unused, "#44aa99", "#aa4499", "#ddcc77", "#117733", "#9d91d9", "#000000"])
    return _OTHER_SERIES | {name: _PIPE_COLOURS.get(name) or next(spare) for name in machine.pipes}
