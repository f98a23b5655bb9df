"""The options of every command that takes an input: how to load it, and what to run it on."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import smsim
from smsim.cli.options import assignments, dimensions

if TYPE_CHECKING:
    from smsim.workload import Workload

Input = Annotated[
    Path,
    Argument(
        metavar="INPUT",
        readable=False,
        help="A typed or Accel-Sim trace, a capture, a launch file, a cubin, a listing, "
        "a .ptx or .cu file, or the name of a bundled example.",
    ),
]


def _option(metavar: str, help: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=help)


@dataclass(frozen=True)
class Setup:
    """A command that has a parameter of this type gets all of these as options."""

    gpu: Annotated[
        str | None,
        _option("NAME|FILE.toml", "The machine. By default the code's own target, or h100."),
    ] = None
    settings: Annotated[
        list[str] | None,
        _option("KEY=VALUE", "Change a machine key, or a trace's parameter.", "--set"),
    ] = None
    sms: Annotated[
        int | None, _option("N", "Use N SMs. By default all, or one for a typed trace.")
    ] = None
    engine: Annotated[
        Literal["fast", "reference"], _option("fast|reference", "The numba or the SimPy engine.")
    ] = "fast"
    dispatch: Annotated[
        str | None, _option("NAME|FILE.py", "A plug-in that places blocks and warps.")
    ] = None
    cache: Annotated[
        str | None, _option("NAME|FILE.py", "A plug-in for L1's replacement, bypass or prefetch.")
    ] = None
    warm: Annotated[bool, Option("--warm", help="Start with the buffers in L2.")] = False
    flush: Annotated[bool, Option("--flush", help="Empty all caches before each kernel.")] = False
    sample: Annotated[
        bool, Option("--sample", help="Estimate long launches from a part, and skip repeated ones.")
    ] = False
    param: Annotated[list[str] | None, _option("NAME=VALUE", "Set a trace's parameter.")] = None
    kernel: Annotated[
        str | None,
        _option("NAME", "Which kernel to run. For a capture, also launch numbers: 3 or 10-20."),
    ] = None
    grid: Annotated[str | None, _option("X[,Y,Z]", "Compiled code: blocks in the grid.")] = None
    block: Annotated[str | None, _option("X[,Y,Z]", "Compiled code: threads in a block.")] = None
    cluster: Annotated[str | None, _option("X[,Y,Z]", "Compiled code: blocks in a cluster.")] = None
    shared_bytes: Annotated[
        int | None, _option("N", "Compiled code: dynamic shared memory per block.")
    ] = None
    arg: Annotated[
        list[str] | None,
        _option("VALUE", "Compiled code: the next argument: 2.0, f32x1M, FILE.npy..."),
    ] = None
    variable: Annotated[
        list[str] | None,
        _option("NAME=VALUE", "Compiled code: set a __device__ or __constant__ variable."),
    ] = None
    cooperative: Annotated[
        bool, Option("--cooperative", help="Compiled code: launch it so that grid.sync() works.")
    ] = False
    target: Annotated[str | None, _option("sm_NN", "Compiled code: what to build for.")] = None
    define: Annotated[
        list[str] | None, _option("NAME[=VALUE]", "CUDA source: a macro.", "--define", "-D")
    ] = None
    include: Annotated[
        list[str] | None, _option("DIR", "CUDA source: a folder of headers.", "--include", "-I")
    ] = None
    loop: Annotated[str | None, _option("WHICH", "Listings: a loop or an address range.")] = None
    iterations: Annotated[int | None, _option("N", "Listings: how often to run it.")] = None
    warps: Annotated[int | None, _option("N", "Listings: how many warps run it.")] = None

    def load(self, path: Path) -> "Workload":
        """The workload at `path`. A misspelt machine or key is refused first, which is quicker."""
        if self.gpu is not None:
            smsim.load_machine(self.gpu, self.overrides())
        return smsim.load(path, gpu=self.gpu, **self.load_options())

    def load_options(self) -> dict[str, Any]:
        """The keywords for `smsim.load` that were given."""
        settings = assignments("--set", self.settings)
        parameters = {key: value for key, value in settings.items() if key not in self.overrides()}
        options = {
            "parameters": parameters | assignments("--param", self.param) or None,
            "kernel": self.kernel,
            "grid": dimensions("--grid", self.grid),
            "block": dimensions("--block", self.block),
            "cluster": dimensions("--cluster", self.cluster),
            "shared_bytes": self.shared_bytes,
            "args": self.arg or None,
            "variables": assignments("--variable", self.variable) or None,
            "cooperative": self.cooperative or None,
            "target": self.target,
            "defines": self.define or None,
            "includes": self.include or None,
            "loop": self.loop,
            "iterations": self.iterations,
            "warps": self.warps,
        }
        return {name: value for name, value in options.items() if value is not None}

    def run_options(self) -> dict[str, Any]:
        """Keywords for `smsim.simulate`."""
        return {
            "gpu": self.gpu,
            "overrides": self.overrides(),
            "sms": self.sms,
            "engine": self.engine,
            "dispatch": self.dispatch,
            "cache": self.cache,
            "warm": self.warm,
            "flush": self.flush,
            "sample": self.sample,
        }

    def overrides(self) -> dict[str, str]:
        from smsim.machine.loader import is_machine_key

        settings = assignments("--set", self.settings)
        return {key: value for key, value in settings.items() if is_machine_key(key)}
