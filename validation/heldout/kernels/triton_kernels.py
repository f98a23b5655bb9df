"""Triton kernels, compiled with no GPU: `python triton_kernels.py OUT_DIR` (Triton 3.6)."""

import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def triton_gated_mlp(x, gate, up, y, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(1) * BM + tl.arange(0, BM)
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    g = tl.zeros((BM, BN), tl.float32)
    u = tl.zeros((BM, BN), tl.float32)
    for base in range(0, k, BK):
        depth = base + tl.arange(0, BK)
        left = tl.load(x + rows[:, None] * k + depth[None, :])
        at = depth[:, None] * n + cols[None, :]
        g = tl.dot(left, tl.load(gate + at), g)
        u = tl.dot(left, tl.load(up + at), u)
    tl.store(y + rows[:, None] * n + cols[None, :], (g * tl.sigmoid(g) * u).to(tl.float16))


@triton.jit
def triton_persistent_s8(a, b, c, k, across, tiles, BM: tl.constexpr, BK: tl.constexpr):
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        row, col = (tile // across * BM).to(tl.int32), (tile % across * BM).to(tl.int32)
        acc = tl.zeros((BM, BM), tl.int32)
        for base in range(0, k, BK):
            acc = tl.dot(a.load([row, base]), b.load([col, base]).T, acc, out_dtype=tl.int32)
        at = (row + tl.arange(0, BM))[:, None] * across * BM + col + tl.arange(0, BM)[None, :]
        tl.store(c + at, (acc.to(tl.float32) * 1e-4).to(tl.float16))


@triton.jit
def triton_cross_entropy(logits, labels, loss, cols, rows, BLOCK: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        top, total = -1e30, 0.0
        for base in range(0, cols, BLOCK):
            values = tl.load(logits + row * cols + base + tl.arange(0, BLOCK)).to(tl.float32)
            new_top = tl.maximum(top, tl.max(values, 0))
            total = total * tl.exp(top - new_top) + tl.sum(tl.exp(values - new_top), 0)
            top = new_top
        chosen = tl.load(logits + row * cols + tl.load(labels + row)).to(tl.float32)
        tl.store(loss + row, top + tl.log(total) - chosen)


@triton.jit
def triton_adam(weight, gradient, first, second, n, BLOCK: tl.constexpr):
    for base in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = base + tl.arange(0, BLOCK)
        g = tl.load(gradient + at).to(tl.float32)
        m = 0.9 * tl.load(first + at) + 0.1 * g
        v = 0.999 * tl.abs(tl.load(second + at)) + 0.001 * g * g
        tl.store(weight + at, tl.load(weight + at) - 1e-3 * m / (tl.sqrt(v) + 1e-8))
        tl.store(first + at, m)
        tl.store(second + at, v)


def build(kernel, types, constants, warps, stages):
    """Write one cubin and print what its launch needs. Arguments are taken as multiples of 16."""
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, t in enumerate(types) if t[0] in "*i"}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    options = {"num_warps": warps, "num_stages": stages}
    done = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    Path(sys.argv[1], f"{done.name}.cubin").write_bytes(done.asm["cubin"])
    print(done.name, "shared", done.metadata.shared, done.metadata.tensordesc_meta)


if __name__ == "__main__":
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    build(triton_gated_mlp, ["*fp16"] * 4 + ["i32"] * 2, {"BM": 128, "BN": 64, "BK": 32}, 4, 4)
    # Unsigned arguments are counts that need not be multiples of 16.
    types = ["tensordesc<i8[128, 128]>"] * 2 + ["*fp16", "i32", "u32", "u32"]
    build(triton_persistent_s8, types, {"BM": 128, "BK": 128}, 8, 4)
    build(triton_cross_entropy, ["*bf16", "*i32", "*fp32", "i32", "u32"], {"BLOCK": 2048}, 4, 1)
    build(triton_adam, ["*fp32", "*bf16", "*fp32", "*fp32", "i32"], {"BLOCK": 1024}, 8, 1)
