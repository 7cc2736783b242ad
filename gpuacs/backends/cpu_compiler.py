"""Compiling the engine to an object file for this processor."""

import copy
from functools import partial
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, compiler, imputils
from numba.core.typing import templates

from gpuacs.backends import translate
from gpuacs.backends.machine import ENTRY, HALT, target_machine
from gpuacs.build.plugin import Plugin
from gpuacs.engine import language, loop
from gpuacs.engine.features import Feature


def prefetch(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, integer = builder.gep(arguments[0], arguments[1:]), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, integer, integer, integer])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, integer(0), integer(3), integer(1)])  # to read; keep; data
        return context.get_dummy_value()

    return types.none(array, types.int64), lower


def is_halted(_: Any, turns: Any) -> Any:
    """Read the word that the host sets. The load is atomic, so that no loop reads it only once."""

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        if not (word := builder.module.globals.get(HALT)):
            word = ir.GlobalVariable(builder.module, translate.WORD, HALT)
            word.linkage, word.initializer = "weak", translate.WORD(0)
        value = builder.load_atomic(word, "monotonic", 8)
        return builder.icmp_signed("!=", value, translate.WORD(0))

    return types.boolean(turns), lower


def plugged_in(_: Any, *given: Any) -> Any:
    """A call to the address in `world.scratch.plugin`, by Numba's convention."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        world, convention = kinds[0], context.call_conv
        values = cgutils.unpack_tuple(builder, arguments[0])
        values = [context.cast(builder, *each) for each in zip(values, given, kinds, strict=True)]
        scratch = translate.load_field(context, builder, world, values[0], "scratch")
        address = translate.load_field(context, builder, world.field("scratch"), scratch, "plugin")
        kind = convention.get_function_type(types.int64, kinds)
        callee = builder.inttoptr(address, kind.as_pointer())
        return convention.call_function(builder, callee, types.int64, kinds, values)[1]

    kinds = translate.argument_types(Plugin().choose)
    return types.int64(types.StarArgTuple.from_types(given)), lower


translate.teach_records(extending, templates, templates.builtin_registry, imputils.builtin_registry)


class Part(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Numba would make machine code for each function and all it calls. Only the whole is run."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class PartCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        generator = copy.copy(target.codegen())
        generator.set_env = lambda *_: None  # it would write into the machine code
        super().__init__(typing, target, Part(generator, "part"), *others)


def translator(features: Feature) -> translate.Translator:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    jit = partial(
        numba.njit, _nrt=False, error_model="numpy", pipeline_class=PartCompiler, **options
    )
    one_thread = {
        language.thread_index: translate.constant(extending.intrinsic, 0),
        language.thread_count: translate.constant(extending.intrinsic, 1),
        language.barrier: translate.constant(extending.intrinsic, 0),
        language.sum_of_threads: jit(language.sum_of_threads),
        language.max_of_threads: jit(language.max_of_threads),
        language.is_halted: extending.intrinsic(is_halted),
        language.plugged_in: extending.intrinsic(plugged_in),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=False)),
    }
    return translate.Translator(
        jit, translate.common_primitives(extending.intrinsic) | one_thread, features
    )


def optimised(entry: Any, arguments: tuple[Any, ...]) -> Any:
    """The LLVM module of a translated function, which is its one public function: ENTRY."""
    entry.compile(arguments)
    module = llvm.parse_assembly(entry.inspect_llvm(arguments))
    module.get_function(entry.overloads[arguments].fndesc.llvm_func_name).name = ENTRY
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return module


def object_code(features: Feature, entry: Any = loop.advance) -> bytes:
    module = optimised(translator(features)(entry), translate.argument_types(entry))
    return bytes(target_machine().emit_object(module))
