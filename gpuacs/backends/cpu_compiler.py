"""Compiling the engine to an object file for this processor."""

from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typing import templates

from gpuacs.backends import translate
from gpuacs.backends.machine import ENTRY, target_machine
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


translate.teach_records(extending, templates, templates.builtin_registry, imputils.builtin_registry)


def translator(features: Feature) -> translate.Translator:
    jit = numba.njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
    one_thread = {
        language.thread_index: translate.constant(extending.intrinsic, 0),
        language.thread_count: translate.constant(extending.intrinsic, 1),
        language.barrier: translate.constant(extending.intrinsic, 0),
        language.sum_of_threads: jit(language.sum_of_threads),
        language.max_of_threads: jit(language.max_of_threads),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=False)),
    }
    return translate.Translator(
        jit, translate.common_primitives(extending.intrinsic) | one_thread, features
    )


def engine_module(features: Feature, entry: Any = loop.advance) -> Any:
    """The optimised LLVM module, whose one public function is ENTRY."""
    advance, arguments = translator(features)(entry), translate.argument_types(entry)
    advance.compile(arguments)
    module = llvm.parse_assembly(advance.inspect_llvm(arguments))
    module.get_function(advance.overloads[arguments].fndesc.llvm_func_name).name = ENTRY
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return module


def object_code(features: Feature, entry: Any = loop.advance) -> bytes:
    return bytes(target_machine().emit_object(engine_module(features, entry)))
