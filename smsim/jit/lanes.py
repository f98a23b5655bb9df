"""`Lanes`: 32 numbers, as one value that compiles to vector instructions.

They are integers of 64 bits unless `convert` or `view` makes them something else. They have the
arithmetic and bitwise operators, with other lanes or with a plain number, and shifts by all their
bits or more leave nothing but the sign. A comparison gives an integer with a bit for each lane.
They exist only in compiled code.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 32
LESS, EQUAL, GREATER, UNORDERED = 1, 2, 4, 8
Lanes = Any

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_ELEMENTS = {types.int32: _I32, types.int64: _I64}
_ELEMENTS |= {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}


class LanesType(types.Type):
    def __init__(self, element: Any = types.int64) -> None:
        self.element, self.is_float = element, isinstance(element, types.Float)
        super().__init__(f"Lanes({element})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(_ELEMENTS[self.element], WIDTH)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


def _kind_among(given: Sequence[Any]) -> LanesType:
    return next((kind for kind in given if isinstance(kind, LanesType)), LanesType())


def repeated(builder: Any, value: Any, count: int = WIDTH) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _I32(0))
    return shuffled(builder, first, first, [0] * count)


def shuffled(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(order))(list(order)))


def call(builder: Any, name: str, *args: Any) -> Any:
    """One of LLVM's own functions, on vectors of floating-point numbers."""
    vector = args[0].type
    signature = ir.FunctionType(vector, [vector] * len(args))
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _alike(context: Any, builder: Any, given: Sequence[Any], args: Sequence[Any]) -> list[Any]:
    """The arguments, with each plain number put in all lanes."""
    kind = _kind_among(given)
    return [
        value if own == kind else repeated(builder, context.cast(builder, value, own, kind.element))
        for own, value in zip(given, args, strict=True)
    ]


def _mask(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, _I32), _I64)


# Operators


def _define(name: str, emit: Callable[..., Any], result: Any = None) -> None:
    """`emit` takes a builder, the type of the lanes, and two vectors."""

    def typer(a: Any, b: Any) -> Any:
        is_ours = isinstance(a, LanesType) or isinstance(b, LanesType)
        return (result or _kind_among((a, b))) if is_ours else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kinds = signature.args
        return emit(builder, _kind_among(kinds), *_alike(context, builder, kinds, args))

    for spelling in (f"__{name}__", f"__i{name}__")[: 1 if result else 2]:
        function = getattr(operator, spelling)
        type_callable(function)(lambda typing_context: typer)
        for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(function, *kinds)(generate)


def _arithmetic(of_integers: str, of_floats: str = "") -> Callable[..., Any]:
    return lambda builder, kind, a, b: getattr(
        builder, of_floats if kind.is_float else of_integers
    )(a, b)


def _shift(name: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: LanesType, value: Any, count: Any) -> Any:
        most = kind.vector([kind.element.bitwidth - 1] * WIDTH)
        is_far = builder.icmp_unsigned(">", count, most)
        shifted = getattr(builder, name)(value, builder.select(is_far, most, count))
        return shifted if name == "ashr" else builder.select(is_far, kind.vector(None), shifted)

    return emit


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: LanesType, a: Any, b: Any) -> Any:
        of_floats = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
        return _mask(builder, (of_floats if kind.is_float else builder.icmp_signed)(sign, a, b))

    return emit


for _name in ("add", "sub", "mul"):
    _define(_name, _arithmetic(_name, f"f{_name}"))
for _name in ("and_", "or_", "xor"):
    _define(_name.rstrip("_"), _arithmetic(_name))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "gt": ">", "ge": ">="}.items():
    _define(_name, _comparison(_sign), types.int64)
_define("truediv", _arithmetic("sdiv", "fdiv"))
_define("lshift", _shift("shl"))
_define("rshift", _shift("ashr"))


# Functions


@intrinsic
def shift_in_zeros(typing_context: Any, value: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shift("lshr")(builder, value, *_alike(context, builder, signature.args, args))

    return value(value, count), generate


@intrinsic
def blend(typing_context: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes of `mask` and `b` in the rest. Either can be a plain number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.bitcast(builder.trunc(args[0], _I32), ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(chosen, *_alike(context, builder, (a, b), args[1:]))

    return _kind_among((a, b))(types.int64, a, b), generate


@intrinsic
def mask_of(typing_context: Any, lanes: Any) -> Any:
    """A bit for each lane that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _mask(builder, builder.icmp_signed("!=", args[0], lanes.vector(None)))

    return types.int64(lanes), generate


@intrinsic
def first(typing_context: Any, lanes: Any) -> Any:
    """The number in lane 0."""
    return lanes.element(lanes), lambda _, builder, __, args: builder.extract_element(
        args[0], _I32(0)
    )


@intrinsic
def view(typing_context: Any, lanes: Any, dtype: Any) -> Any:
    """The same bits, as numbers of another type of the same size."""
    kind = LanesType(dtype.instance_type)
    return kind(lanes, dtype), lambda _, builder, __, args: builder.bitcast(args[0], kind.vector)


@intrinsic
def convert(typing_context: Any, lanes: Any, dtype: Any) -> Any:
    """The same numbers in another type, which must hold them. Integers widen with zeros."""
    kind = LanesType(dtype.instance_type)
    grows = kind.element.bitwidth > lanes.element.bitwidth
    if kind.is_float != lanes.is_float:
        name = "sitofp" if kind.is_float else "fptosi"
    else:
        name = ("fptrunc", "fpext")[grows] if kind.is_float else ("trunc", "zext")[grows]
    return kind(lanes, dtype), lambda _, builder, __, args: getattr(builder, name)(
        args[0], kind.vector
    )


def _of_floats(name: str) -> Any:
    @intrinsic
    def function(typing_context: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda _, builder, __, args: call(builder, name, *args)

    return function


fabs, sqrt, floor, ceil, trunc, rint = map(
    _of_floats, ("fabs", "sqrt", "floor", "ceil", "trunc", "rint")
)


@intrinsic
def fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call(builder, "fma", *_alike(context, builder, signature.args, args))

    return _kind_among((a, b, c))(a, b, c), generate


@intrinsic
def round_towards(typing_context: Any, mode: Any) -> Any:
    """Set how the processor rounds: 0 is to zero, 1 to nearest, 2 up and 3 down.

    LLVM moves arithmetic across this at will, unless its operands and result are `pinned`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.set.rounding")
        builder.call(function, [builder.trunc(args[0], _I32)])
        return context.get_dummy_value()

    return types.none(types.int64), generate


@intrinsic
def pinned(typing_context: Any, lanes: Any) -> Any:
    """The same lanes, but computed before this point, and not known until it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = cgutils.alloca_once_value(builder, args[0])
        builder.asm(ir.FunctionType(ir.VoidType(), [place.type]), "", "r,~{memory}", [place], True)
        return builder.load(place)

    return lanes(lanes), generate


def rearranging(order: Sequence[int]) -> Any:
    """A function that cuts lanes into as many equal parts as `order` names, and reorders them."""

    @intrinsic
    def function(typing_context: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            part = ir.IntType(lanes.element.bitwidth * WIDTH // len(order))
            parts = builder.bitcast(args[0], ir.VectorType(part, len(order)))
            return builder.bitcast(shuffled(builder, parts, parts, order), lanes.vector)

        return lanes(lanes), generate

    return function


# Rows


def row_pointer(context: Any, builder: Any, kind: Any, rows: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, rows).data
    return builder.gep(data, [builder.mul(index, _I64(WIDTH))])


@intrinsic
def load(typing_context: Any, rows: Any, index: Any) -> Any:
    """Row `index` of a contiguous array of 32 columns."""
    kind = LanesType(rows.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = row_pointer(context, builder, rows, *args)
        return builder.load(builder.bitcast(start, kind.vector.as_pointer()), align=4)

    return kind(rows, types.int64), generate


@intrinsic
def store(typing_context: Any, rows: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[2] if isinstance(lanes, LanesType) else repeated(builder, args[2])
        start = row_pointer(context, builder, rows, *args[:2])
        builder.store(value, builder.bitcast(start, value.type.as_pointer()), align=4)
        return context.get_dummy_value()

    given = LanesType(rows.dtype) if isinstance(lanes, LanesType) else rows.dtype
    return types.none(rows, types.int64, given), generate
