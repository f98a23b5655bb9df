"""Five synthetic traces in Accel-Sim's format, which both simulators can read."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_GLOBAL, _SHARED, _APART = 0x7F00_0000_0000, 0x7F80_0000_0000, 1 << 30
Body = Callable[[int, int, int], list[str]]
"""A loop's lines, from the block, the warp and the iteration."""


class Synthetic(NamedTuple):
    blocks: int
    warps: int
    iterations: int
    body: Body
    recorded_rate: int
    """Accel-Sim's warp instructions per CPU-second; docs/speed.md says how it was measured."""
    recorded_megabytes: int
    shared_bytes: int = 0


def _line(opcode: str, result: int | None, *sources: int, at: int = 0, width: int = 4) -> str:
    written = "0" if result is None else f"1 R{result}"
    read = " ".join([str(len(sources)), *(f"R{each}" for each in sources)])
    return f"{written} {opcode} {read} " + (f"{width} 1 {at:#x} {width}" if at else "0")


_LOOP_END = [_line("IADD3", 2, 2), _line("ISETP.NE.AND", None, 2), _line("BRA", None)]


def _chains(count: int) -> Body:
    lines = [_line("FFMA", 8 + n % count, 8 + n % count, 4, 5) for n in range(128)]
    return lambda *_: lines


def _gemm(iterations: int) -> Body:
    products = [_line("FFMA", 16 + n, 8 + n // 4, 12 + n % 4, 16 + n) for n in range(16)]
    inner = []
    for step in range(4):
        inner.append(_line("LDS.128", 8, 3, at=_SHARED + 512 * step, width=16))
        inner += [_line("LDS.128", 12, 3, at=_SHARED + 2048 + 512 * step, width=16), *products]

    def body(block: int, warp: int, turn: int) -> list[str]:
        at = _GLOBAL + 128 * (16 * (block * iterations + turn) + warp)
        loads = [_line("LDG.E", 6 + n, 4 + n, at=at + n * _APART) for n in (0, 1)]
        stores = [_line("STS", None, 3, 6 + n, at=_SHARED + 2048 * n + 128 * warp) for n in (0, 1)]
        return [*loads, *stores, _line("BAR.SYNC", None), *inner, _line("BAR.SYNC", None)]

    return body


def _stream(block: int, warp: int, turn: int) -> list[str]:
    at = _GLOBAL + 128 * (64 * turn + 32 * block + warp)
    loads = [_line("LDG.E", 8 + n, 4 + n, at=at + n * _APART) for n in (0, 1)]
    return [*loads, _line("FADD", 10, 8, 9), _line("STG.E", None, 6, 10, at=at + 2 * _APART)]


WORKLOADS = {
    "a_ffma": Synthetic(1, 32, 120, _chains(4), 245_000, 60),
    "b_gemm": Synthetic(1, 16, 400, _gemm(400), 68_800, 82, 4096),
    "c_stream": Synthetic(2, 32, 500, _stream, 9_920, 63),
    "d_chain": Synthetic(1, 1, 1600, _chains(1), 20_800, 33),
    "e_gemm_full": Synthetic(132, 16, 12, _gemm(12), 14_700, 1085, 4096),
}


def write(folder: Path, workload: Synthetic) -> Path:
    """Returns the list of kernels."""
    folder.mkdir(parents=True)
    with (folder / "kernel-1.traceg").open("w") as file:
        file.writelines(_text(folder.name, workload))
    (folder / "kernelslist.g").write_text("kernel-1.traceg\n")
    return folder / "kernelslist.g"


def _text(name: str, workload: Synthetic) -> Iterator[str]:
    yield (
        f"-kernel name = {name}\n-kernel id = 1\n-grid dim = ({workload.blocks},1,1)\n"
        f"-block dim = ({32 * workload.warps},1,1)\n-shmem = {workload.shared_bytes}\n"
        f"-nregs = 32\n-binary version = 80\n-cuda stream id = 0\n"
        f"-shmem base_addr = {_SHARED:#018x}\n-local mem base_addr = {_SHARED + (1 << 25):#018x}\n"
        "-nvbit version = synthetic\n-accelsim tracer version = 5\n-enable lineinfo = 0\n"
        "\n#traces format = synthetic\n\n"
    )
    for block in range(workload.blocks):
        yield f"\n#BEGIN_TB\n\nthread block = {block},0,0\n"
        for warp in range(workload.warps):
            lines = [
                numbered
                for turn in range(workload.iterations)
                for numbered in enumerate([*workload.body(block, warp, turn), *_LOOP_END])
            ]
            lines.append((lines[-1][0] + 1, _line("EXIT", None)))
            yield f"\nwarp = {warp}\ninsts = {len(lines)}\n"
            yield from (f"{16 * index:04x} ffffffff {line} 0 \n" for index, line in lines)
        yield "\n#END_TB\n"
