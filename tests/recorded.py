"""Writes small Accel-Sim traces in each of the format's spellings, and reads them back."""

import struct
from itertools import zip_longest
from pathlib import Path

import zstandard

from smsim.inputs.accelsim import read
from smsim.workload import Kernel, Step

SHARED_BASE, LOCAL_BASE = 0x7F00_0000_0000, 0x7EFF_0000_0000
FULL = "ffffffff"
Blocks = list[list[list[str]]]
"""The lines of each warp of each block, from the program counter on."""


def code(*instructions: str, tail: str = "") -> list[str]:
    """Number lines that start at ND, or at a mask, and end them with an EXIT."""
    masked = [text if text[1] != " " else f"{FULL} {text}" for text in instructions]
    return [f"{16 * i:04x} {text} " for i, text in enumerate([*masked, f"{FULL} 0 EXIT 0 0{tail}"])]


def header(blocks: Blocks, **changes: object) -> str:
    settings = {
        "kernel name": "sample",
        "grid dim": f"({len(blocks)},1,1)",
        "block dim": f"({32 * max(map(len, blocks))},1,1)",
        "shmem": 4096,
        "nregs": 24,
        "binary version": 90,
        "shmem base_addr": f"{SHARED_BASE:#018x}",
        "local mem base_addr": f"{LOCAL_BASE:#018x}",
        "accelsim tracer version": 5,
    } | {key.replace("_", " "): value for key, value in changes.items()}
    lines = [f"-{key} = {value}\n" for key, value in settings.items() if value is not None]
    return "".join(lines) + "\n#traces format = PC mask ...\n\n"


def grouped(blocks: Blocks, prefix: str = "", cluster: int = 0, **changes: object) -> str:
    text = header(blocks, **changes)
    for block, warps in enumerate(blocks):
        text += f"#BEGIN_TB\n\nthread block = {block},0,0\n"
        if cluster:
            number, rank = divmod(block, cluster)
            text += f"cluster id = {number},0,0\ncluster cta = {rank},0,0\ncluster rank = {rank}\n"
        for warp, lines in enumerate(warps):
            text += f"\nwarp = {warp}\ninsts = {len(lines)}\n"
            text += "".join(f"{prefix.format(block=block, warp=warp)}{line}\n" for line in lines)
        text += "\n#END_TB\n\n"
    return text


def raw(blocks: Blocks, prefix: str = "{block} 0 0 {warp} ", **changes: object) -> str:
    """The warps take turns, last block first."""
    streams = [
        [f"{prefix.format(block=block, warp=warp)}{line}\n" for line in lines]
        for block, warps in enumerate(blocks)
        for warp, lines in enumerate(warps)
    ]
    turns = zip_longest(*reversed(streams), fillvalue="")
    return header(blocks, **changes) + "".join(map("".join, turns))


def tracez(blocks: Blocks, dictionary: bytes = b"", lines_per_frame: int = 3) -> bytes:
    codec = zstandard.ZstdCompressor(dict_data=zstandard.ZstdCompressionDict(dictionary))
    data = header(blocks).encode() + b"\0" + struct.pack("<II", len(dictionary), lines_per_frame)
    data += dictionary
    index = struct.pack("<I", len(blocks))
    for block, warps in enumerate(blocks):
        index += struct.pack("<11I", block, 0, 0, block, 0, 0, 0, 0, 0, 0, len(warps))
        for lines in warps:
            frames = [lines[i : i + lines_per_frame] for i in range(0, len(lines), lines_per_frame)]
            index += struct.pack("<IIQ", len(lines), len(frames), len(data))
            index += struct.pack(f"<{len(frames)}I", *map(len, frames))
            data += struct.pack("<II", len(lines), len(frames))
            for frame in frames:
                packed = codec.compress("\n".join(frame).encode())
                data += struct.pack("<I", len(packed)) + packed
    return data + index + struct.pack("<Q", len(data))


def kernel_of(folder: Path, contents: str | bytes) -> Kernel:
    path = folder / "kernel-1.traceg"
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return read(path).kernels[0]


def streams_of(kernel: Kernel) -> list[list[list[Step]]]:
    return [
        [list(kernel.stream(block, warp)) for warp in range(kernel.warps)]
        for block in range(kernel.blocks)
    ]


def step_of(folder: Path, instruction: str, **changes: object) -> Step:
    """The entry for one line, in the first of two blocks of a cluster with two warps each."""
    blocks = [[code(instruction), code()], [code(), code()]]
    return next(kernel_of(folder, grouped(blocks, cluster=2, **changes)).stream(0, 0))


def sample(blocks: int = 3, warps: int = 2) -> Blocks:
    """Every warp has its own addresses and number of instructions."""
    return [
        [
            code(
                f"1 R2 LDG.E 1 R4 4 1 {0x10000 + 4096 * block + 128 * warp:#x} 4",
                f"0000000f 0 STS 2 R0 R2 4 2 {128 * warp:#x} 128 128 4",
                "0 BAR.SYNC 0 0",
                *["1 R3 FFMA 3 R2 R2 R3 0"] * (block + 2 * warp),
            )
            for warp in range(warps)
        ]
        for block in range(blocks)
    ]
