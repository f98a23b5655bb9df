"""Forms of matrix products, and of the instructions that move their fragments."""

from itertools import product

from validation.values.form import POOL_BYTES, Form, parts, vector

_FILL = f"""
shl.b32 r0, t, 4; mov.u32 r1, tile;
fill: cvt.u64.u32 q0, r0; add.u64 q0, q0, pool; add.u32 r2, r1, r0;
ld.global.v2.b64 {{q1, q2}}, [q0]; st.shared.v2.b64 [r2], {{q1, q2}};
add.u32 r0, r0, 2048; setp.lt.u32 p, r0, {POOL_BYTES}; @p bra fill;
bar.sync 0;"""
"""128 threads copy the pool to the tile, whose address is left in `r1`."""
_SWIZZLES = {16: 0, 128: 1, 64: 2, 32: 3}
_EIGHT_BITS = [("s8", "s8"), ("u8", "s8"), ("s8", "u8"), ("u8", "u8")]
_FP8 = list(product(("e4m3", "e5m2"), repeat=2))


def _word(kind):
    """The type of a register full of elements."""
    return "f64" if kind == "f64" else f"small {kind}x{32 // parts(kind)[1]}"


def _registers(kind, elements):
    return [_word(kind)] * (elements * parts(kind)[1] // (2048 if kind == "f64" else 1024))


def _pattern(kind):
    return "pattern tf32 b4x8" if kind == "tf32" else "pattern b4x8"


def mma(m, k, sums, a, b, option="", selector=None, **options):
    is_sparse = selector is not None
    left, right = _registers(a, (m * k) >> is_sparse), _registers(b, 8 * k)
    totals = _registers(sums, 8 * m)
    name = f"mma{'.sp::ordered_metadata' * is_sparse}.sync.aligned.m{m}n8k{k}.row.col"
    name += f".{sums}.{a}.{b}.{sums}{option}"
    sources = left + right + totals
    operands = [vector("d", len(totals)), vector("a", len(left))]
    operands += [vector("a", len(right), len(left)), vector("a", len(totals), len(left + right))]
    if is_sparse:
        operands += [f"a{len(sources)}", str(selector)]
        sources.append(_pattern(a))
    lines = f"{name} {', '.join(operands)};"
    name = (
        name.replace(".sync.aligned", "").replace(".row.col", "").replace("::ordered_metadata", "")
    )
    return Form(name + f" {selector}" * is_sparse, lines, totals, sources, threads=128, **options)


def warp_products():
    for sums, kind in (("f16", "f16"), ("f32", "f16"), ("f32", "bf16"), ("f32", "tf32")):
        k = 128 // parts(kind)[1]
        yield from (mma(16, depth, sums, kind, kind) for depth in (k, 2 * k))
        yield from (mma(16, 2 * k, sums, kind, kind, selector=n) for n in range(4))
        yield from (mma(16, 4 * k, sums, kind, kind, selector=n) for n in range(2))
    for a, b in [*_EIGHT_BITS, ("s4", "s4"), ("u4", "s4")]:
        k, option = 128 // parts(a)[1], ".satfinite" * (a == b)
        yield from (mma(*shape, "s32", a, b, option) for shape in ((8, k), (16, k), (16, 2 * k)))
        for depth, selector in ((2 * k, 0), (2 * k, 1), (4 * k, 0)):
            yield mma(16, depth, "s32", a, b, option, selector)
    for shape, operation in product(((8, 128), (16, 128), (16, 256)), ("and", "xor")):
        yield mma(*shape, "s32", "b1", "b1", f".{operation}.popc")
    for a, b in _FP8:
        yield from (mma(16, k, sums, a, b, since=89) for k in (16, 32) for sums in ("f32", "f16"))
        yield mma(16, 64, "f32", a, b, selector=0, since=89)
    yield from (mma(8, 4, "f64", "f64", "f64", option) for option in ("", ".rz", ".rm", ".rp"))
    yield from (mma(16, k, "f64", "f64", "f64", since=90) for k in (4, 8, 16))


def _descriptor(register, start, swizzle, base):
    """The two strides differ, and are not those of a dense matrix, so that each one shows."""
    leading, stride = 4096 if swizzle > 16 else 384, 1024
    strides = ((leading >> 4) << 16) | ((stride >> 4) << 32)
    fields = strides | (base << 49) | (_SWIZZLES[swizzle] << 62)
    return (
        f"add.u32 r0, r1, {start}; bfe.u32 r0, r0, 4, 14; cvt.u64.u32 {register}, r0;"
        f"or.b64 {register}, {register}, {fields:#x};"
    )


def wgmma(n, sums, a, b, *, swizzle=128, option="", selector=None, **choices):
    """The `choices` are `held` (A is in registers), `fresh` (the old sums are dropped), `signs`,
    `transposed`, `start` (in bytes) and `base` (the descriptors' base offset).
    """
    is_sparse, is_held = selector is not None, choices.get("held", False)
    k, totals = (256 // parts(a)[1]) << is_sparse, _registers(sums, 16 * n)
    start, base = choices.get("start", 0), choices.get("base", 0)
    operands = [vector("d", len(totals)), vector("a", 4) if is_held else "q0", "q1"]
    operands += [*["a4", str(selector)] * is_sparse, "p"]
    if sums != "s32":
        operands += map(str, choices.get("signs", (1, 1)))
    if parts(a)[1] == 16:
        operands += map(str, choices.get("transposed", (0, 0))[is_held:])
    name = f"m64n{n}k{k}.{sums}.{a}.{b}{option}"
    lines = [
        _FILL + "fence.proxy.async; bar.sync 0;",
        _descriptor("q0", start, swizzle, base),
        _descriptor("q1", start + 2048, swizzle, base),
        *(f"mov.b32 d{at}, a{5 + at};" for at in range(len(totals))),
        f"setp.{'eq' if choices.get('fresh') else 'ne'}.u64 p, pool, 0; wgmma.fence.sync.aligned;",
        f"wgmma.mma_async{'.sp' * is_sparse}.sync.aligned.{name} {', '.join(operands)};",
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
    ]
    notes = {"swizzle": swizzle, **({"selector": selector} if is_sparse else {}), **choices}
    name = " ".join([f"wgmma.{name}", *(f"{key}={value}" for key, value in notes.items())])
    sources = [*[_word(a)] * 4, _pattern(a), *totals]
    pool = _word(a if a == b or sums == "s32" else "e5m2")  # these are small in both FP8 formats
    return Form(name, "\n".join(lines), totals, sources, 90, 90, pool, 128)


def group_products():
    kinds = [("f16", "f16", "f16"), *(("f32", kind, kind) for kind in ("f16", "bf16", "tf32"))]
    kinds += [*(("f32", *pair) for pair in _FP8), ("f16", "e4m3", "e4m3")]
    kinds += [("s32", *pair) for pair in _EIGHT_BITS]
    for kind, held in product(kinds, (False, True)):
        option = ".satfinite" * (kind[1:] == ("s8", "s8"))
        yield wgmma(24, *kind, option=option, held=held)
        for selector in range(1 if parts(kind[1])[1] == 8 else 2):
            yield wgmma(16, *kind, option=option, selector=selector, held=held)
    yield from (wgmma(16, "s32", "b1", "b1", option=".and.popc", held=h) for h in (False, True))
    usual = ("f32", "f16", "f16")
    for swizzle, transposed in product(_SWIZZLES, product((0, 1), repeat=2)):
        yield wgmma(80, *usual, swizzle=swizzle, transposed=transposed)
        if transposed[0] == transposed[1]:
            yield wgmma(16, *usual, swizzle=swizzle, transposed=transposed, selector=0)
    for swizzle, start, base in ((128, 96, 0), (64, 32, 0), (128, 384, 0), (128, 384, 3),
                                 (64, 128, 1), (64, 640, 5), (32, 128, 1)):  # fmt: skip
        yield wgmma(16, *usual, swizzle=swizzle, start=start, base=base)
    for signs, held in product(((-1, 1), (1, -1), (-1, -1)), (False, True)):
        yield wgmma(8, *usual, signs=signs, held=held)
    yield wgmma(256, "f32", "bf16", "bf16", held=True, transposed=(0, 1))
    yield from (wgmma(8, *kind, fresh=True) for kind in (usual, kinds[0], kinds[-1]))


def fragments():
    rows = "mul.lo.u32 r0, t, 37; and.b32 r0, r0, 127; mad.lo.u32 r0, r0, 48, r1;"
    for count, option in product((1, 2, 4), ("", ".trans")):
        name = f"sync.aligned.m8n8.x{count}{option}.shared.b16"
        lines = f"{_FILL}{rows} ldmatrix.{name} {vector('d', count)}, [r0];"
        yield Form(f"ldmatrix.x{count}{option}", lines, ["b32"] * count, [], threads=128)
        lines = f"{_FILL}{rows} stmatrix.{name} [r0], {vector('a', count)}; bar.sync 0;"
        lines += f"mad.lo.u32 r0, t, 48, r1; ld.shared.v4.b32 {vector('d', 4)}, [r0];"
        words = ["b32"] * 4
        yield Form(f"stmatrix.x{count}{option}", lines, words, words, since=90, threads=128)
    yield Form("movmatrix", "movmatrix.sync.aligned.m8n8.trans.b16 d0, a0;", ["b32"], ["b32"])


def awkward_products():
    """One factor of each sum is any number at all, subnormal or with bits that TF32 drops."""
    for kind, k, since in (("f16", 8, 80), ("bf16", 8, 80), ("tf32", 4, 80)):
        form = mma(16, k, "f32", kind, kind, since=since)
        lone = "and.b32 r0, t, 3; setp.ne.u32 p, r0, 0; @p mov.b32 a0, 0; @p mov.b32 a1, 0;"
        lone += "".join(f"mov.b32 a{n}, 0;" for n in range(3, 7))
        lone += "and.b32 a0, a0, 0xffff; and.b32 a1, a1, 0xffff;" * (kind != "tf32")
        sources = [each.removeprefix("small ") for each in form.sources[:2]] + form.sources[2:]
        yield form._replace(name=f"{form.name} awkward", lines=lone + form.lines, sources=sources)


FORMS = [*warp_products(), *group_products(), *fragments(), *awkward_products()]
