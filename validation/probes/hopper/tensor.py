"""Print the CUDA source of the mma.sync and wgmma probes: `python tensor.py > tensor.cu`."""

BITS = {"f16": 16, "bf16": 16, "tf32": 32, "s8": 8, "e4m3": 8, "f64": 64, "b1": 1}
SUMS = {"f16": ("int", "r"), "s32": ("int", "r"), "f32": ("float", "f"), "f64": ("double", "d")}
# Rows, depth, input type, sum type, sparse.
MMA = [
    (16, 16, "f16", "f32", False),
    (16, 8, "f16", "f32", False),
    (16, 16, "f16", "f16", False),
    (16, 8, "f16", "f16", False),
    (16, 16, "bf16", "f32", False),
    (16, 8, "bf16", "f32", False),
    (16, 8, "tf32", "f32", False),
    (16, 4, "tf32", "f32", False),
    (16, 32, "s8", "s32", False),
    (16, 16, "s8", "s32", False),
    (8, 16, "s8", "s32", False),
    (16, 256, "b1", "s32", False),
    (16, 32, "f16", "f32", True),
    (16, 16, "f16", "f32", True),
    (16, 32, "f16", "f16", True),
    (16, 16, "tf32", "f32", True),
    (16, 64, "s8", "s32", True),
    (8, 4, "f64", "f64", False),
    (16, 4, "f64", "f64", False),
    (16, 8, "f64", "f64", False),
    (16, 16, "f64", "f64", False),
]
# N, input type, sum type, where A is ("s" shared, "r" registers), sparse, transposed.
WGMMA = [(n, "f16", "f32", a, False, False) for a in "sr" for n in (8, 16, 32, 64, 96, 128, 256)]
WGMMA += [
    (n, kind, total, a, sparse, transposed)
    for kind, total, sparse, transposed in [
        ("f16", "f16", False, False),
        ("bf16", "f32", False, True),
        ("tf32", "f32", False, False),
        ("e4m3", "f32", False, False),
        ("s8", "s32", False, False),
        ("f16", "f32", True, False),
    ]
    for n, a in [(32, "s"), (128, "s"), (128, "r")]
]


def operands(*groups):
    """The PTX operand lists and C++ constraints of (constraint, array, count) groups."""
    lists, constraints, first = [], [], 0
    for constraint, array, count in groups:
        lists.append("{" + ",".join(f"%{first + i}" for i in range(count)) + "}")
        constraints.append(",".join(f'"{constraint}"({array}[{i}])' for i in range(count)))
        first += count
    return lists, constraints, first


def mma(index, rows, depth, kind, total, sparse):
    """Print one mma.sync wrapper and return its name."""
    word, source, letter = (2048, "double", "d") if kind == "f64" else (1024, "int", "r")
    (d, a, b), (sums, *inputs), used = operands(
        ("+" + SUMS[total][1], "d", rows // (8 if total == "f16" else 4)),
        (letter, "a", rows * depth * BITS[kind] // word // (1 + sparse)),
        (letter, "b", 8 * depth * BITS[kind] // word),
    )
    prefix = "mma.sp::ordered_metadata" if sparse else "mma"
    shape = f"m{rows}n8k{depth}.row.col.{total}.{kind}.{kind}.{total}"
    shape += ".and.popc" * (kind == "b1")
    text = f"{prefix}.sync.aligned.{shape} {d},{a},{b},{d}" + f",%{used},0" * sparse
    inputs.append('"r"(0x44444444)')
    print(f"struct M{index} {{ using In = {source}; using Sum = {SUMS[total][0]};")
    print("static __device__ void issue(Sum* d, In* a, In* b) {")
    print(f'asm volatile("{text};" : {sums} : {",".join(inputs)}); }} }};')
    return "sparse " * sparse + shape.replace(".row.col", "")


def wgmma(index, n, kind, total, source, sparse, transposed):
    """Print one wgmma wrapper and return its name."""
    count = n // (4 if total == "f16" else 2)
    (d, a), (sums, inputs), used = operands(("+" + SUMS[total][1], "d", count), ("r", "a", 4))
    shape = f"m64n{n}k{256 // BITS[kind] * (1 + sparse)}.{total}.{kind}.{kind}"
    text = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.{shape} {d},"
    text += (a if source == "r" else f"%{used}") + f",%{used + 1}" + f",%{used + 2},0" * sparse
    text += ",1" + ",1,1" * (kind != "s8")
    text += f",{transposed:d}" * (BITS[kind] == 16) * (1 + (source == "s"))
    print(f"struct W{index} {{ using Sum = {SUMS[total][0]}; static constexpr int SUMS = {count};")
    print("static __device__ void issue(Sum* d, uint32_t* a, uint64_t left, uint64_t right) {")
    inputs += ',"l"(left),"l"(right),"r"(0x44444444)'
    print(f'asm volatile("{text};" : {sums} : {inputs}); }} }};')
    return f"{shape} {source}s" + " sparse" * sparse + " transposed" * transposed


def main():
    print('#include "tensor.cuh"')
    small = [mma(i, *row) for i, row in enumerate(MMA)]
    large = [wgmma(i, *row) for i, row in enumerate(WGMMA)]
    print("void mma() {")
    for i, name in enumerate(small):
        print(f'mma_probe<M{i}>("{name}");')
    for shapes in ["1,2", "1,4", "4,1", "4,4"], ["2,4,1", "2,4,2", "2,4,4", "2,4,8"]:
        rates = ",".join(f"mma_rates<M0,{shape}>()" for shape in shapes)
        print(f'printf("{small[0]}"),{rates},puts("");')
    for i in 1, 2, 17:
        rates = ",".join(f"mma_rates<M{i},1,4,{fill}>()" for fill in (4, 8, 16))
        print(f'printf("{small[i]}"),{rates},puts("");')
    print("} void wgmma() {")
    for i, name in enumerate(large):
        print(f'wgmma_probe<W{i}>("{name}");')
    for swizzle, mode, leading, stride in (64, 2, 1, 32), (32, 3, 1, 16), (0, 0, 8, 16):
        layout = (leading << 16) | (stride << 32) | (mode << 62)
        print(f'wgmma_probe<W3>("{large[3]} swizzle {swizzle}", {layout}ull);')
    print("} void detail() {")
    print('printf("empty round: %.1f\\n", run(wgmma_empty<W0>, {4})[0] / 128.);')
    for i in 1, 3, 5, 6, 10, 12:
        print(f'wgmma_detail<W{i}>("{large[i]}");')
    groups = '{{"mma", mma}, {"wgmma", wgmma}, {"wgmma_detail", detail}}'
    print(f"}} int main(int argc, char** argv) {{ return run_group(argc, argv, {groups}); }}")


if __name__ == "__main__":
    main()
