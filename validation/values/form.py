"""A form is a few lines of PTX, wrapped in a kernel that gives each thread operands of its own.

The lines read the registers `a0`, `a1`, ... and write `d0`, `d1`, ... They can also use `t` (the
thread's number), `pool` (a global buffer), `tile` (shared memory), `stack` (local memory), and the
spare registers `p`, `r0` to `r3`, `q0` to `q3`, and `w0` to `w2` of 128 bits.
"""

import re
import zlib
from typing import NamedTuple

import numpy as np

POOL_BYTES = 40 << 10
FLOATS = {
    "f64": (11, 52), "f32": (8, 23), "tf32": (8, 23), "f16": (5, 10), "bf16": (8, 7),
    "e4m3": (4, 3), "e5m2": (5, 2),
}  # fmt: skip
"""Bits of exponent and of fraction."""


class Form(NamedTuple):
    name: str
    lines: str
    results: list[str]
    sources: list[str]
    """Types as in PTX, such as `f16x2`. See `operands` for some more."""
    since: int = 80
    until: int = 999
    """The first and the last architecture that have it."""
    pool: str = "b32"
    threads: int = 512
    tolerance: float = 0
    """Relative; near the zeros of a sine or a logarithm, absolute. Without one, every bit must
    agree, apart from a NaN's."""


def one(instruction, result, *sources, **options):
    """The form of a single instruction."""
    operands = ", ".join(["d0", *(f"a{n}" for n in range(len(sources)))])
    return Form(instruction, f"{instruction} {operands};", [result], list(sources), **options)


def vector(letter, count, first=0):
    return "{" + ", ".join(f"{letter}{first + n}" for n in range(count)) + "}"


def parts(kind):
    """The type of an element, its bits, and how many there are."""
    element, _, count = kind.split()[-1].partition("x")
    bits = 1 + sum(FLOATS[element]) if element in FLOATS else int(re.sub(r"\D", "", element))
    return element, bits, int(count or 1)


def _register_bits(kind):
    _, bits, count = parts(kind)
    return max(16, bits * count)


def kernel(form, name):
    def move(letter, kinds, text):
        return "\n".join(
            text.format(bits=_register_bits(kind), name=f"{letter}{n}", at=8 * form.threads * n)
            for n, kind in enumerate(kinds)
        )

    return f"""
.visible .entry {name}(.param .u64 sources, .param .u64 buffer, .param .u64 results) {{
.local .align 16 .b8 stack[128];
.reg .pred p; .reg .b32 t, r<4>; .reg .b64 from, to, pool, q<4>; .reg .b128 w<3>;
mov.u32 t, %tid.x;
ld.param.u64 from, [sources]; ld.param.u64 pool, [buffer]; ld.param.u64 to, [results];
mad.wide.u32 from, t, 8, from; mad.wide.u32 to, t, 8, to;
{move("a", form.sources, ".reg .b{bits} {name}; ld.global.b{bits} {name}, [from+{at}];")}
{move("d", form.results, ".reg .b{bits} {name}; mov.b{bits} {name}, 0;")}
{form.lines}
{move("d", form.results, "st.global.b{bits} [to+{at}], {name};")}
}}"""


def module(forms, target):
    """PTX in which the kernel `formN` is that of `forms[N]`."""
    head = f".version 9.0\n.target {target}\n.address_size 64\n"
    head += f".shared .align 1024 .b8 tile[{POOL_BYTES}];"
    return head + "".join(kernel(form, f"form{n}") for n, form in enumerate(forms))


def arguments(form):
    """The three buffers of a form's kernel."""
    random = np.random.RandomState(zlib.crc32(form.name.encode()))
    sources = [operands(kind, form.threads, random) for kind in form.sources or ["b32"]]
    pool = operands(form.pool, POOL_BYTES // 4, random).astype("u4")
    return np.concatenate(sources), pool, np.zeros(len(form.results) * form.threads, "u8")


def operands(kind, count, random):
    """Awkward numbers of a type. `small` ones are whole, so that their sums are exact, `plain`
    ones lie between 1/16 and 16 in size, and `pattern` ones say where a sparse matrix has elements.
    """
    element, bits, width = parts(kind)
    shape = (width, count)
    if kind.startswith("pattern"):
        values = random.choice([4, 14] if "tf32" in kind else [4, 8, 9, 12, 13, 14], shape)
    elif element not in FLOATS:
        values = _integers(bits, shape, random)
    elif kind.startswith("small"):
        values = _small_floats(*FLOATS[element], shape, random)
    else:
        values = _floats(*FLOATS[element], shape, random, kind.startswith("plain"))
    shifts = bits * np.arange(width, dtype="u8")[:, None]
    return np.bitwise_or.reduce(values.astype("u8") << shifts)


def _random_bits(bits, shape, random):
    return random.randint(0, 1 << bits, shape, "u8")


def _integers(bits, shape, random):
    """Of all sizes, and half of them negative."""
    shifts = random.randint(0, bits, shape) * random.randint(0, 2, shape)
    sizes = _random_bits(bits, shape, random) >> shifts.astype("u8")
    return sizes ^ (_random_bits(1, shape, random) * np.uint64((1 << bits) - 1))


def _bias(exponent_bits):
    return (1 << (exponent_bits - 1)) - 1


def _small_floats(exponent_bits, fraction_bits, shape, random):
    one, half = _bias(exponent_bits) << fraction_bits, 1 << (fraction_bits - 1)
    sizes = np.array([0, one, one + 2 * half, one + 3 * half], "u8")
    signs = _random_bits(1, shape, random) << np.uint64(exponent_bits + fraction_bits)
    return signs | random.choice(sizes, shape)


def _floats(exponent_bits, fraction_bits, shape, random, is_plain):
    """Short fractions make ties, and the extreme exponents zeros, infinities and NaNs."""
    top, bias = (1 << exponent_bits) - 1, _bias(exponent_bits)
    near, far = (bias + random.randint(*span, shape) for span in ((-4, 4), (-28, 66)))
    extreme = random.choice([0, 0, 1, top - 1, top], shape)
    choices = [near, near, far.clip(0, top), extreme, random.randint(0, top, shape)]
    exponents = near if is_plain else np.choose(random.randint(0, 5, shape), choices)
    cut = random.randint(-fraction_bits // 2, fraction_bits * 5 // 4 + 2, shape)
    cut = cut.clip(0, fraction_bits).astype("u8")
    fractions = (_random_bits(fraction_bits, shape, random) >> cut) << cut
    fractions[random.randint(0, 16, shape) == 0] = (1 << fraction_bits) - 1
    heads = (_random_bits(1, shape, random) << np.uint64(exponent_bits)) | exponents.astype("u8")
    return (heads << np.uint64(fraction_bits)) | fractions


def comparable(form, results):
    """A row for each result, in which all NaNs are alike."""
    rows = np.array(results, "u8").reshape(len(form.results), -1)
    for row, kind in zip(rows, form.results, strict=True):
        element, bits, width = parts(kind)
        for shift in range(0, bits * width, bits) if element in FLOATS and bits > 8 else ():
            size = (row >> np.uint64(shift)) & np.uint64((1 << (bits - 1)) - 1)
            infinity = ((1 << FLOATS[element][0]) - 1) << FLOATS[element][1]
            row[size > infinity] |= np.uint64(((1 << bits) - 1) << shift)
    return rows


def summary(form, results):
    """What is kept of a form's results: a checksum, or if they are approximate, the first few."""
    rows = comparable(form, results)
    return rows[0, :48].tolist() if form.tolerance else f"{zlib.crc32(rows.tobytes()):08x}"
