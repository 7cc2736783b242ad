"""Turning the plain-Python engine into Numba functions, for either target.

Each engine module is copied with its names rebound: compiled functions to Numba's versions,
primitives to machine instructions and enums to integers. The originals stay plain Python.
"""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import is_dataclass
from enum import IntEnum
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import types

from gpuacs.backends.compiler import rewriting
from gpuacs.backends.compiler.numba_internals import fix_argument_types, nan_on_error
from gpuacs.backends.compiler.vector_types import register_vectors
from gpuacs.backends.layout import table_fields
from gpuacs.build.memory import element_type
from gpuacs.build.plugin import OwnFunction, plain_loader
from gpuacs.engine import language
from gpuacs.engine.parts import Part
from gpuacs.policies.code import MODULE

WORD, WIDE = ir.IntType(64), ir.IntType(128)
GLOBAL, SHARED = 1, 3  # LLVM's numbers for these kinds of a GPU's memory
TABLE_SPACE = ContextVar("TABLE_SPACE", default=SHARED)  # in the kernel that is being compiled
TRANSLATED = "gpuacs.engine."


class RecordType(types.Type):  # type: ignore[misc]
    """A record of the world; compiled, a pointer to its first word in the table."""

    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(record.__name__)

    @property
    def key(self) -> Any:
        """Identify the type by its class. Numba would use the name, which two records may share."""
        return self.record

    def field(self, name: str) -> Any:
        """Return a field's Numba type, or None if there is no such field."""
        annotation = self.record.__annotations__.get(name)
        return annotation and numba_type(annotation)

    def address(self, builder: Any, table: Any, name: str) -> Any:
        index = [field.path[0] for field in table_fields(self.record)].index(name)
        return builder.gep(table, [WORD(index)], inbounds=True)


@cache
def numba_type(annotation: Any) -> Any:
    if is_dataclass(annotation):
        return RecordType(annotation)
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(part) for part in get_args(annotation)])
    if get_origin(annotation) is not None:
        return types.CPointer(numba.from_dtype(element_type(annotation)))
    if annotation is not bool and issubclass(annotation, int):
        return types.int64
    return numba.from_dtype(np.dtype(annotation))


def on_gpu(builder: Any) -> bool:
    """Return whether this code is for a GPU. numba-cuda also uses what the CPU registered."""
    return bool(builder.module.triple.startswith("nvptx"))


def load_field(context: Any, builder: Any, record: RecordType, table: Any, name: str) -> Any:
    """Load a field. On a GPU, tell NVVM where the table is, and that the arrays are global."""
    kind, address = record.field(name), record.address(builder, table, name)
    if isinstance(kind, RecordType):
        return address
    value_type, is_array = context.get_value_type(kind), isinstance(kind, types.CPointer)
    if on_gpu(builder):
        stored = value_type.pointee.as_pointer(GLOBAL) if is_array else value_type
        word = builder.load(builder.addrspacecast(address, stored.as_pointer(TABLE_SPACE.get())))
    else:
        word = builder.load(builder.bitcast(address, value_type.as_pointer()))
    is_copied = on_gpu(builder) and TABLE_SPACE.get() == SHARED  # so the kernel writes every word
    if not is_copied and (is_array or record.record.__dataclass_params__.frozen):
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # lets scans vectorise
    return builder.addrspacecast(word, value_type) if on_gpu(builder) and is_array else word


def store_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (record, given), (table, value) = signature.args, arguments
    value = context.cast(builder, value, given, record.field(name))
    address = record.address(builder, table, name)
    if on_gpu(builder):
        address = builder.addrspacecast(address, WORD.as_pointer(TABLE_SPACE.get()))
    builder.store(value, address)


def register_records(extending: Any, attribute_template: Any) -> None:
    """Register `RecordType` with Numba or numba-cuda, whichever the arguments come from."""

    @extending.register_model(RecordType)
    class RecordModel(extending.models.PrimitiveModel):  # type: ignore[misc]
        def __init__(self, manager: Any, record: RecordType) -> None:
            super().__init__(manager, record, WORD.as_pointer())

    @extending.infer_getattr
    class RecordFields(attribute_template):  # type: ignore[misc]
        key = RecordType

        def generic_resolve(self, record: RecordType, name: str) -> Any:
            return record.field(name)

    register_vectors(extending)
    extending.lower_getattr_generic(RecordType)(load_field)
    extending.lower_setattr_generic(RecordType)(store_field)


def constant(intrinsic: Any, value: int) -> Any:
    return intrinsic(lambda _: (types.int64(), lambda *_: WORD(value)))


def common_primitives(intrinsic: Any) -> dict[object, Any]:
    """Return the primitives that are the same LLVM instruction on every target."""

    def float_bits(_: Any, value: Any) -> Any:
        return types.int32(types.float32), lambda c, b, s, args: b.bitcast(args[0], ir.IntType(32))

    def float_of(_: Any, bits: Any) -> Any:
        return types.float32(types.int32), lambda c, b, s, args: b.bitcast(args[0], ir.FloatType())

    def double_bits(_: Any, value: Any) -> Any:
        return types.int64(types.float64), lambda c, b, s, args: b.bitcast(args[0], WORD)

    def lowest_bit(_: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda c, b, s, args: b.cttz(args[0], ir.IntType(1)(0))

    def bit_count(_: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda c, b, s, args: b.ctpop(args[0])

    def same(_: Any, one: Any, other: Any) -> Any:
        return types.boolean(one, other), lambda c, b, s, args: b.icmp_unsigned("==", *args)

    def rotate_right(_: Any, word: Any, bits: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            word, bits = arguments
            wrapped = builder.shl(word, builder.and_(builder.neg(bits), WORD(63)))
            return builder.or_(builder.lshr(word, bits), wrapped)

        return types.int64(types.int64, types.int64), lower

    def multiply_add(_: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            high, low, by_high, by_low, add_high, add_low = arguments
            wide = builder.mul(builder.zext(low, WIDE), builder.zext(by_low, WIDE))
            upper = builder.trunc(builder.lshr(wide, WIDE(64)), WORD)
            bottom = builder.add(builder.mul(low, by_low), add_low)
            carry = builder.zext(builder.icmp_unsigned("<", bottom, add_low), WORD)
            for term in (builder.mul(high, by_low), builder.mul(low, by_high), add_high, carry):
                upper = builder.add(upper, term)
            return context.make_tuple(builder, signature.return_type, [upper, bottom])

        return types.UniTuple(types.int64, 2)(*[types.int64] * 6), lower

    def write_fields(_: Any, array: Any, start: Any, record: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.gep(arguments[0], [arguments[1]])
            fields: list[tuple[list[int], Any]] = []
            for index, kind in enumerate(record):
                items = enumerate(kind) if isinstance(kind, types.UniTuple) else ()
                fields += [([index, at], each) for at, each in items] or [([index], kind)]
            for index, (path, kind) in enumerate(fields):
                value = builder.extract_value(arguments[2], path)
                value = context.cast(builder, value, kind, types.float64)
                builder.store(value, builder.gep(first, [WORD(index)]))
            return context.get_dummy_value()

        return types.none(array, types.int64, record), lower

    def row_at(_: Any, array: Any, start: Any) -> Any:
        row = types.UniTuple(types.float64, language.ROW_LENGTH)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first = builder.gep(arguments[0], [arguments[1]])
            items = [builder.load(builder.gep(first, [WORD(at)])) for at in range(len(row))]
            return context.make_tuple(builder, row, items)

        return row(array, types.int64), lower

    return {
        language.row_at: intrinsic(row_at),
        language.write_fields: intrinsic(write_fields),
        language.float_bits: intrinsic(float_bits),
        language.float_of: intrinsic(float_of),
        language.double_bits: intrinsic(double_bits),
        language.lowest_bit: intrinsic(lowest_bit),
        language.bit_count: intrinsic(bit_count),
        language.rotate_right: intrinsic(rotate_right),
        language.multiply_add: intrinsic(multiply_add),
        language.same: intrinsic(same),
        nan_on_error: lambda function: intrinsic(nan_on_error(function)),
    }


def fetch_add(atomic: bool) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter, amount = builder.gep(arguments[0], [arguments[1]]), arguments[2]
        if atomic:
            return builder.atomic_rmw("add", counter, amount, "monotonic")
        before = builder.load(counter)
        builder.store(builder.add(before, amount), counter)
        return before

    return lambda _, counters, index, amount: (
        types.int32(counters, types.int64, types.int32),
        lower,
    )


def is_compiled(value: object) -> bool:
    return isinstance(value, FunctionType) and hasattr(value, "compiled")


def argument_types(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(numba_type(p.annotation) for p in inspect.signature(function).parameters.values())


def signature_of(hook: Callable[..., Any]) -> Any:
    """Return a hook's signature from its annotations, which are all that other parts know."""
    result = hook.__annotations__["return"]
    return (types.none if result is None else numba_type(result))(*argument_types(hook))


def in_place_of(hook: Callable[..., Any], lower: Callable[..., Any]) -> Callable[..., Any]:
    """Define an intrinsic that is called as the hook is. `lower` gets its arguments as a tuple."""

    def typed(_: Any, *given: Any) -> Any:
        return signature_of(hook).return_type(types.StarArgTuple.from_types(given)), lower

    return typed


def without_keyword_only(function: FunctionType) -> tuple[CodeType, tuple[Any, ...]]:
    """Return the code and defaults with no keyword-only arguments, as Numba needs them."""
    code, defaults = function.__code__, function.__kwdefaults__ or {}
    count = code.co_argcount + code.co_kwonlyargcount
    further = map(defaults.get, code.co_varnames[code.co_argcount : count])
    plain = code.replace(co_argcount=count, co_kwonlyargcount=0)
    return plain, (*(function.__defaults__ or ()), *further)


class Translator:
    """Gives the target's version of any engine function, translating what it calls as well.

    The hooks of the given parts are compiled. For any other, `external` says what to call.
    """

    def __init__(
        self,
        jit: Callable[..., Any],
        primitives: Mapping[object, Any],
        parts: Part,
        external: Callable[[FunctionType], Any],
        is_cpu: bool = False,
    ) -> None:
        self.jit, self.parts, self.external = jit, parts, external
        self.versions: dict[object, Any] = dict(primitives)
        self.is_cpu = is_cpu  # there a hook is exported, so it returns its annotated type
        self.user_options: dict[str, Any] = {}  # further options of `jit`, for a user's functions

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, FunctionType | ModuleType | type):
            return value
        if value not in self.versions:
            if isinstance(value, ModuleType) and value.__name__.startswith(TRANSLATED):
                self.copy_module(value)
            elif isinstance(value, type) and issubclass(value, IntEnum):
                self.versions[value] = ModuleType(value.__name__)
                vars(self.versions[value]).update({code.name: code.value for code in value})
            elif is_compiled(value):
                self(inspect.getmodule(value))
        return self.versions.get(value, value)

    def copy_module(self, module: ModuleType) -> None:
        """Copy an engine module, with each name bound to its translated value."""
        copy = self.versions[module] = ModuleType(module.__name__)
        for value in vars(module).values():
            is_own = is_compiled(value) and value.__module__ == module.__name__
            if is_own and value not in self.versions:  # a target may have its own version
                is_here = getattr(value, "part", self.parts) in self.parts
                self.versions[value] = (
                    self.compile_once(value, vars(copy)) if is_here else self.external(value)
                )
        vars(copy).update({name: self(value) for name, value in vars(module).items()})

    def use(self, own: OwnFunction) -> None:
        """Make the engine call a user's function. Call this before translating anything."""
        function = rewriting.namespace_of(own)[own.code.name]
        loader = rewriting.vectors().loader if own.uses_arrays else plain_loader
        wrapped = self.user_function(own.with_parameters(function, loader))
        primitive = language.own_key if own.code.is_compiled_order else language.own_score
        self.versions[primitive] = self.versions[nan_on_error](wrapped)

    def user_function(self, value: Any) -> Any:
        """Translate a user's function and its helpers. Any other value is returned as it is."""
        if not isinstance(value, FunctionType):
            return value
        if value.__globals__.get("__name__") != MODULE:
            return self.versions.get(value, value)
        if value not in self.versions:
            namespace = dict(value.__globals__)
            contents = (cell.cell_contents for cell in value.__closure__ or ())
            cells = tuple(CellType(self.user_function(each)) for each in contents)
            code, defaults = without_keyword_only(value)
            copy = FunctionType(code, namespace, None, defaults, cells)
            self.versions[value] = self.jit(copy, forceinline=True, **self.user_options)
            namespace.update({name: self.user_function(each) for name, each in namespace.items()})
        return self.versions[value]

    def compile_once(self, function: FunctionType, namespace: dict[str, Any]) -> Any:
        """Jit an engine function for its annotated types only."""
        options = {"forceinline": True} if self.is_cpu and hasattr(function, "inlined") else {}
        jitted = self.jit(FunctionType(function.__code__, namespace), **options)
        is_exported = self.is_cpu and hasattr(function, "part")
        signature = signature_of(function) if is_exported else None
        fix_argument_types(jitted, argument_types(function), signature)
        return jitted
