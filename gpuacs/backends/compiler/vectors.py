"""Small vectors and matrices for users' compiled functions, on a CPU and on a GPU.

Compiled code cannot allocate, so a shape is part of a type. A vector is a value that lives in
registers. A matrix is always a parameter, and points into the policy's array of those.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from gpuacs.backends.compiler import checks
from gpuacs.backends.compiler.vector_types import DOUBLE, Matrix, Vector
from gpuacs.build.plugin import Shape

WORD = ir.IntType(64)
INSTRUCTIONS = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
UNARY = ("tanh", "exp", "log", "log1p", "sqrt", "absolute", "square")
NUMBERS = types.Number, types.Boolean


def is_vector(kind: Any) -> bool:
    """Whether a type is a vector, or a tuple of numbers that can stand for one."""
    is_tuple = isinstance(kind, types.BaseTuple) and len(kind) > 0
    return isinstance(kind, Vector) or (is_tuple and all(isinstance(k, NUMBERS) for k in kind))


def packed(items: list[Any], builder: Any) -> Any:
    value = ir.ArrayType(DOUBLE, len(items))(ir.Undefined)
    for index, item in enumerate(items):
        value = builder.insert_value(value, item, index)
    return value


def items_of(context: Any, builder: Any, kind: Any, value: Any, count: int = 0) -> list[Any]:
    """Return a vector's or a tuple's items as doubles, or a number repeated `count` times."""
    if isinstance(kind, NUMBERS):
        return [context.cast(builder, value, kind, types.float64)] * count
    kinds = [types.float64] * len(kind) if isinstance(kind, Vector) else kind
    return [
        context.cast(builder, builder.extract_value(value, index), each, types.float64)
        for index, each in enumerate(kinds)
    ]


def loaded(builder: Any, pointer: Any, places: range) -> list[Any]:
    return [builder.load(builder.gep(pointer, [WORD(place)])) for place in places]


def loader(first: int, shape: Shape) -> Any:
    """Return an intrinsic that reads one array from a policy's parameters."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.gep(arguments[0], [WORD(first)])
        return start if shape[1:] else packed(loaded(builder, start, range(shape[0])), builder)

    kind = Matrix(*shape) if shape[1:] else Vector(*shape)
    return extending.intrinsic(lambda _, parameters: (kind(parameters), lower))


def repacked(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return packed(items_of(context, builder, signature.args[0], arguments[0]), builder)


def row_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    columns = signature.args[0].columns
    start = builder.gep(arguments[0], [builder.mul(arguments[1], WORD(columns))])
    return packed(loaded(builder, start, range(columns)), builder)


as_vector = extending.intrinsic(lambda _, items: (Vector(len(items))(items), repacked))
as_tuple = extending.intrinsic(
    lambda _, vector: (types.UniTuple(types.float64, len(vector))(vector), repacked)
)
row_of = extending.intrinsic(
    lambda _, matrix, row: (Vector(matrix.columns)(matrix, types.int64), row_at)
)


def lines_of(matrix: Matrix, is_left: bool) -> list[range]:
    """Return the places of the items in each row of a left operand, or column of a right one."""
    rows, columns = matrix.rows, matrix.columns
    if is_left:
        return [range(row * columns, (row + 1) * columns) for row in range(rows)]
    return [range(column, rows * columns, columns) for column in range(columns)]


def product(left: Any, right: Any) -> Any:
    """Implement `left @ right`, if one is a vector and the other a vector or a matrix to match."""
    is_left = isinstance(left, Matrix)
    other, vector = (left, right) if is_left else (right, left)
    if not is_vector(vector) or not (isinstance(other, Matrix) or is_vector(other)):
        return None
    lines = lines_of(other, is_left) if isinstance(other, Matrix) else []
    if len(lines[0] if lines else other) != len(vector):
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments if is_left else arguments[::-1]
        items = items_of(context, builder, vector, second)

        def dot(weights: list[Any]) -> Any:
            return reduce(builder.fadd, map(builder.fmul, weights, items))

        if not lines:
            return dot(items_of(context, builder, other, first))
        return packed([dot(loaded(builder, first, line)) for line in lines], builder)

    result = Vector(len(lines)) if lines else types.float64
    multiply = extending.intrinsic(lambda _, one, two: (result(left, right), lower))
    return lambda left, right: multiply(left, right)


def common_length(*kinds: Any) -> int | None:
    """Return the length of some vectors and numbers, if there is a vector and all are as long."""
    lengths = {len(kind) for kind in kinds if is_vector(kind)}
    are_known = all(is_vector(kind) or isinstance(kind, NUMBERS) for kind in kinds)
    has_vector = any(isinstance(kind, Vector) for kind in kinds)
    return lengths.pop() if are_known and has_vector and len(lengths) == 1 else None


def arithmetic(instruction: str) -> Callable[[Any, Any], Any]:
    def implement(left: Any, right: Any) -> Any:
        if not (length := common_length(left, right)):
            return None

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed = zip(signature.args, arguments, strict=True)
            sides = (items_of(context, builder, *each, length) for each in typed)
            return packed([*map(getattr(builder, instruction), *sides)], builder)

        combine = extending.intrinsic(lambda _, one, two: (Vector(length)(one, two), lower))
        return lambda left, right: combine(left, right)

    return implement


def item_by_item(function: Any, *kinds: Any) -> Any:
    """Implement a function of numbers for vectors, with a call for each item."""
    names = ["a", "b"][: len(kinds)]
    scope = {"function": function, "as_vector": as_vector, "as_tuple": as_tuple}
    if not (length := common_length(*kinds)):
        return eval(f"lambda {', '.join(names)}: function({', '.join(names)})", scope)
    sides = [
        f"as_tuple({name})[{{0}}]" if is_vector(kind) else name
        for name, kind in zip(names, kinds, strict=True)
    ]
    items = "".join(map(f"function({', '.join(sides)}), ".format, range(length)))
    return eval(f"lambda {', '.join(names)}: as_vector(({items}))", scope)


def unary(ufunc: Any) -> Any:
    def function(a: Any) -> Any:
        return ufunc(a)

    scalar = math.tanh if ufunc is np.tanh else checks.compilable(ufunc, {})
    checks.overload(function)(lambda a: item_by_item(scalar, a))
    return function


def binary(ufunc: Any) -> Any:
    def function(a: Any, b: Any) -> Any:
        return ufunc(a, b)

    checks.overload(function)(lambda a, b: item_by_item(ufunc, a, b))
    return function


def array(items: Any) -> Any:
    return np.array(items, float)


def dot(left: Any, right: Any) -> Any:
    return np.dot(left, right)


def total(vector: Any) -> Any:
    return np.sum(vector)


def summed(vector: Any) -> Any:
    if not isinstance(vector, Vector):
        return None
    ones = (1.0,) * len(vector)
    return lambda vector: vector @ ones


def item(table: Any, index: Any) -> Any:
    def row(table: Any, index: Any) -> Any:
        if not -len(table) <= index < len(table):
            raise IndexError
        return row_of(table, index + len(table) * (index < 0))

    if isinstance(table, Matrix) and isinstance(index, types.BaseTuple) and len(index) == 2:
        return lambda table, index: table[index[0]][index[1]]
    if not isinstance(table, Vector | Matrix) or not isinstance(index, types.Integer):
        return None
    return row if isinstance(table, Matrix) else lambda table, index: as_tuple(table)[index]


def length_of(table: Any) -> Any:
    count = len(table) if isinstance(table, Vector | Matrix) else None
    return count and (lambda table: count)


def of_items(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda v: (lambda v: function(as_tuple(v))) if isinstance(v, Vector) else None


IMPLEMENTATIONS: dict[Any, Any] = {
    **{operation: arithmetic(instruction) for operation, instruction in INSTRUCTIONS.items()},
    operator.matmul: product,
    dot: product,
    operator.getitem: item,
    operator.neg: lambda v: (lambda v: v * -1.0) if isinstance(v, Vector) else None,
    array: lambda items: (lambda items: as_vector(items)) if is_vector(items) else None,
    len: length_of,
    sum: summed,
    total: summed,
    min: of_items(min),
    max: of_items(max),
}
for operation, implementation in IMPLEMENTATIONS.items():
    checks.overload(operation)(implementation)

VERSIONS = {
    **{getattr(np, name): unary(getattr(np, name)) for name in UNARY},
    **{ufunc: binary(ufunc) for ufunc in (np.maximum, np.minimum)},
    np.array: array,
    np.dot: dot,
    np.sum: total,
}
