"""Compiling the engine to an object file for this processor."""

from typing import Any

import llvmlite.binding as llvm
import numba
from numba import extending, types
from numba.core import imputils
from numba.core.typing import templates

from gpuacs.backends import translate
from gpuacs.backends.machine import ENTRY, target_machine
from gpuacs.engine import language, loop
from gpuacs.engine.features import Feature


def constant(value: int) -> Any:
    def typer(_: Any) -> Any:
        return types.int64(), lambda *_: translate.WORD(value)

    return extending.intrinsic(typer)


translate.teach_records(extending, templates, templates.builtin_registry, imputils.builtin_registry)


def translator(features: Feature) -> translate.Translator:
    jit = numba.njit(
        _nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
    )
    one_thread = {
        language.thread_index: constant(0),
        language.thread_count: constant(1),
        language.barrier: constant(0),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=False)),
    }
    return translate.Translator(
        jit, translate.common_primitives(extending.intrinsic) | one_thread, features
    )


def engine_module(features: Feature) -> Any:
    """The optimised LLVM module, whose one public function is ENTRY."""
    advance, arguments = translator(features)(loop.advance), translate.argument_types(loop.advance)
    advance.compile(arguments)
    module = llvm.parse_assembly(advance.inspect_llvm(arguments))
    module.get_function(advance.overloads[arguments].fndesc.llvm_func_name).name = ENTRY
    for function in module.functions:
        if not function.is_declaration and function.name != ENTRY:
            function.linkage = "internal"
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return module


def object_code(features: Feature) -> bytes:
    return bytes(target_machine().emit_object(engine_module(features)))
