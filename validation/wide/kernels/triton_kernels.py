"""Triton kernels, compiled with no GPU: `python triton_kernels.py OUT_DIR` (Triton 3.6)."""

import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def triton_gemm(a, b, c, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(1) * BM + tl.arange(0, BM)
    cols = tl.program_id(0) * BN + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = a + rows[:, None] * k + depth[None, :]
    right = b + cols[None, :] * k + depth[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(tl.cdiv(k, BK)):
        acc = tl.dot(tl.load(left), tl.load(right), acc)
        left += BK
        right += BK
    tl.store(c + rows[:, None] * n + cols[None, :], acc.to(tl.bfloat16))


@triton.jit
def triton_gemm_tma(a, b, c, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row, col = tl.program_id(1) * BM, tl.program_id(0) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for base in range(0, k, BK):
        acc = tl.dot(a.load([row, base]), b.load([col, base]).T, acc)
    c.store([row, col], tl.maximum(acc, 0.0).to(tl.bfloat16))


@triton.jit
def triton_causal(q, k, v, o, first, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    dims = tl.arange(0, D)
    start = first + tl.program_id(0) * BM
    rows = start + tl.arange(0, BM)
    head = tl.program_id(1) * (first + tl.num_programs(0) * BM) * D
    mine = head + rows[:, None] * D + dims[None, :]
    query = tl.load(q + mine)
    top = tl.full((BM,), -1e30, tl.float32)
    total = tl.zeros((BM,), tl.float32)
    acc = tl.zeros((BM, D), tl.float32)
    for base in range(0, start + BM, BN):
        keys = base + tl.arange(0, BN)
        scores = tl.dot(query, tl.load(k + head + keys[None, :] * D + dims[:, None])) * 0.127
        scores = tl.where(rows[:, None] >= keys[None, :], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2(scores - new_top[:, None])
        fade = tl.exp2(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        values = tl.load(v + head + keys[:, None] * D + dims[None, :])
        acc = tl.dot(weights.to(tl.bfloat16), values, acc * fade[:, None])
        top = new_top
    tl.store(o + mine, (acc / total[:, None]).to(tl.bfloat16))


@triton.jit
def triton_layernorm(x, gain, bias, y, cols, rows, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    inside = at < cols
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        values = tl.load(x + row * cols + at, inside, 0.0).to(tl.float32)
        centred = tl.where(inside, values - tl.sum(values, 0) / cols, 0.0)
        scale = 1 / tl.sqrt(tl.sum(centred * centred, 0) / cols + 1e-5)
        result = centred * scale * tl.load(gain + at, inside) + tl.load(bias + at, inside)
        tl.store(y + row * cols + at, result.to(tl.bfloat16), inside)


@triton.jit
def triton_swiglu_fp8(gate, up, out, n, BLOCK: tl.constexpr):
    for base in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        at = base + tl.arange(0, BLOCK)
        g = tl.load(gate + at, at < n).to(tl.float32)
        result = g * tl.sigmoid(g) * tl.load(up + at, at < n).to(tl.float32)
        tl.store(out + at, (result * 64).to(tl.float8e4nv), at < n)


@triton.jit
def triton_cumsum(x, y, rows, COLS: tl.constexpr):
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        at = row * COLS + tl.arange(0, COLS)
        tl.store(y + at, tl.cumsum(tl.load(x + at), 0))


def build(name, kernel, types, constants, warps, stages):
    """Write one cubin and print what its launch needs. Arguments are taken as multiples of 16."""
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, t in enumerate(types) if "<" not in t}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    options = {"num_warps": warps, "num_stages": stages}
    done = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    Path(sys.argv[1], f"{name}.cubin").write_bytes(done.asm["cubin"])
    print(name, "shared", done.metadata.shared, done.metadata.tensordesc_meta)


def build_gemms(name, dtype, tile, warps, stages):
    """Both matrix products for one input type; `tile` is rows, columns and depth."""
    m, n, k = tile
    constants = {"BM": m, "BN": n, "BK": k}
    types = [f"*{dtype}"] * 2 + ["*bf16", "i32", "i32"]
    build(name, triton_gemm, types, constants, warps, stages)
    maps = [f"{dtype}[{m}, {k}]", f"{dtype}[{n}, {k}]", f"bf16[{m}, {n}]"]
    types = [f"tensordesc<{shape}>" for shape in maps] + ["i32"]
    build(f"{name}_tma", triton_gemm_tma, types, constants, warps, stages)


if __name__ == "__main__":
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    bf16 = ["*bf16"]
    build_gemms("triton_bf16", "bf16", (128, 256, 64), 8, 3)
    build_gemms("triton_fp8", "fp8e4nv", (128, 128, 128), 4, 3)
    tile = {"BM": 64, "BN": 64, "D": 128}
    build("triton_causal", triton_causal, bf16 * 4 + ["i32"], tile, 4, 2)
    build("triton_layernorm", triton_layernorm, bf16 * 4 + ["i32"] * 2, {"BLOCK": 4096}, 8, 1)
    types = bf16 * 2 + ["*fp8e4nv", "i32"]
    build("triton_swiglu_fp8", triton_swiglu_fp8, types, {"BLOCK": 2048}, 4, 1)
    build("triton_cumsum", triton_cumsum, ["*fp32"] * 2 + ["i32"], {"COLS": 4096}, 16, 1)
