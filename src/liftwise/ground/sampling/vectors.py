"""A value for kernels that holds one double for each chain, in the processor's vector registers.

Chains run side by side in *lanes*, so they share each step's lookups. A *mask* is an integer with
a bit for each lane. Vectors have + - * / with each other and with numbers, and < and <= give masks.
Left to itself, numba unrolls loops over so few lanes instead, which is five times slower.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
ALL = (1 << LANES) - 1
Vector: TypeAlias = Any
_DOUBLES, _WORDS, _BITS = (
    ir.VectorType(element, LANES) for element in (ir.DoubleType(), ir.IntType(64), ir.IntType(1))
)


class _VectorType(types.Type):
    pass


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)  # type: ignore[no-untyped-call]


register_model(_VectorType)(_VectorModel)
_VECTOR = _VectorType("vector")


def _converted(context: Any, builder: Any, role: str, kind: Any, value: Any) -> Any:
    if role == "mask":
        word = context.cast(builder, value, kind, types.int64)
        return builder.bitcast(builder.trunc(word, ir.IntType(LANES)), _BITS)
    if role in ("row", "index"):
        index = context.cast(builder, value, kind, types.int64)
        return builder.mul(index, index.type(LANES if role == "row" else 1))
    if role == "array":
        assert kind.layout == "C"
        return context.make_array(kind)(context, builder, value).data
    if kind == _VECTOR:
        return value
    number, zero = context.cast(builder, value, kind, types.float64), ir.IntType(32)(0)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, zero)
    return builder.shuffle_vector(first, first, ir.VectorType(zero.type, LANES)(None))


def _operation(result: Any, roles: str, emit: Callable[..., Any]) -> Any:
    """An intrinsic of one to three arguments. `emit` gets LLVM's builder and the arguments."""

    def typed(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = zip(roles.split(), signature.args, values, strict=True)
            value = emit(builder, *(_converted(context, builder, *one) for one in arguments))
            return context.get_dummy_value() if result == types.void else value

        return result(*kinds), generate

    by_count: list[Callable[..., Any]] = [
        lambda _, a: typed(a),
        lambda _, a, b: typed(a, b),
        lambda _, a, b, c: typed(a, b, c),
    ]
    return intrinsic(by_count[len(roles.split()) - 1])


def _address(builder: Any, data: Any, start: Any, kind: Any = _DOUBLES) -> Any:
    return builder.bitcast(cgutils.gep(builder, data, start), kind.as_pointer())


def _add_to(builder: Any, data: Any, start: Any, amounts: Any) -> None:
    place = _address(builder, data, start)
    builder.store(builder.fadd(builder.load(place, align=8), amounts), place, align=8)


def _prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(cgutils.gep(builder, data, index), cgutils.voidptr_t)
    options = [cgutils.int32_t(value) for value in (0, 3, 1)]  # To read, soon, as data.
    kind = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, *options])


def _words(value: int) -> Any:
    return _WORDS([value] * LANES)


def _uniform(builder: Any, data: Any) -> Any:
    """A step of xorshift128+ in each lane, made into a number between 1 and 2, at neither end."""
    places = [_address(builder, data, ir.IntType(64)(start), _WORDS) for start in (0, LANES)]
    one, other = (builder.load(place, align=8) for place in places)
    one = builder.xor(one, builder.shl(one, _words(23)))
    shifted = builder.xor(builder.lshr(one, _words(18)), builder.lshr(other, _words(5)))
    one = builder.xor(builder.xor(one, other), shifted)
    builder.store(other, places[0], align=8)
    builder.store(one, places[1], align=8)
    fraction = builder.lshr(builder.add(one, other), _words(12))
    return builder.bitcast(builder.or_(fraction, _words(0x3FF << 52 | 1)), _DOUBLES)


load = _operation(_VECTOR, "array row", lambda b, *at: b.load(_address(b, *at), align=8))
"""`load(array, row)`, from an array of doubles whose last axis is the lanes."""
store = _operation(
    types.void, "array row vector", lambda b, a, row, v: b.store(v, _address(b, a, row), align=8)
)
add_to = _operation(types.void, "array row vector", _add_to)
prefetch = _operation(types.void, "array index", _prefetch)
"""Start to bring an item of any array into the cache."""
spread = _operation(_VECTOR, "vector", lambda _, value: value)
"""A number in every lane."""
where = _operation(_VECTOR, "mask vector vector", lambda b, *values: b.select(*values))
maximum = _operation(
    _VECTOR, "vector vector", lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y)
)
minimum = _operation(
    _VECTOR, "vector vector", lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y)
)
from_one_to_two = _operation(_VECTOR, "array", _uniform)
as_exponent = _operation(
    _VECTOR, "vector", lambda b, x: b.bitcast(b.shl(b.bitcast(x, _WORDS), _words(52)), _DOUBLES)
)
"""The double whose exponent field is the last bits of another."""


def _give_operator(symbols: list[Any], result: Any, emit: Callable[..., Any]) -> None:
    operation = _operation(result, "vector vector", emit)
    for symbol in symbols:

        @overload(symbol, jit_options={"forceinline": True})
        def _(a, b):  # type: ignore[no-untyped-def]  # numba matches these with the lambda's.
            return (lambda a, b: operation(a, b)) if _VECTOR in (a, b) else None


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda b, x, y: b.zext(
        b.bitcast(b.fcmp_ordered(sign, x, y), ir.IntType(LANES)), ir.IntType(64)
    )


_give_operator([operator.add, operator.iadd], _VECTOR, ir.IRBuilder.fadd)
_give_operator([operator.sub, operator.isub], _VECTOR, ir.IRBuilder.fsub)
_give_operator([operator.mul], _VECTOR, ir.IRBuilder.fmul)
_give_operator([operator.truediv], _VECTOR, ir.IRBuilder.fdiv)
_give_operator([operator.lt], types.int64, _comparison("<"))
_give_operator([operator.le], types.int64, _comparison("<="))
