"""Compiling a part of the engine to an object file for this processor."""

import copy
from functools import partial
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen, compiler, imputils
from numba.core.typing import templates

from gpuacs.backends import hooks, translate
from gpuacs.backends.machine import HALT, target_machine
from gpuacs.engine import language
from gpuacs.engine.parts import Part

# A scan of the servers vectorises only if each function is optimised before it is inlined. These
# parts have no such scan, and are the slowest to compile.
WITHOUT_SCANS = (
    Part.CORE | Part.QUEUE_INDEX | Part.EASY | Part.RESERVE | Part.ELASTIC_DISPATCH | Part.RETRY
) | (Part.PROGRESS | Part.HOSTS | Part.MIGRATION | Part.POD_MIGRATION)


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


def by_address(hook: hooks.Hook) -> Any:
    """A call through the table at `world.scratch.hooks`, by Numba's convention."""

    def lower(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
        wanted, convention = translate.signature_of(hook), context.call_conv
        typed = zip(
            cgutils.unpack_tuple(builder, arguments[0]), given.args[0], wanted.args, strict=True
        )
        values, world = [context.cast(builder, *each) for each in typed], wanted.args[0]
        scratch = translate.load_field(context, builder, world, values[0], "scratch")
        table = translate.load_field(context, builder, world.field("scratch"), scratch, "hooks")
        kind = convention.get_function_type(wanted.return_type, wanted.args).as_pointer()
        entry = builder.gep(builder.inttoptr(table, kind.as_pointer()), [translate.WORD(index)])
        callee = builder.load(entry)
        return convention.call_function(builder, callee, wanted.return_type, wanted.args, values)[1]

    index = hooks.TABLE.index(hook)
    return extending.intrinsic(translate.in_place_of(hook, lower))


translate.teach_records(extending, templates, templates.builtin_registry, imputils.builtin_registry)


class Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Numba would make machine code for each function and all it calls. Only the whole is run."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class PlainLibrary(Library):
    """Leaves all optimising to the pass over the whole part, which compiles in half the time."""

    def _optimize_final_module(self) -> None:
        pass


class FunctionCompiler(compiler.Compiler):  # type: ignore[misc]
    library = Library

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        generator = copy.copy(target.codegen())
        generator.set_env = lambda *_: None  # it would write into the machine code
        super().__init__(typing, target, self.library(generator, "function"), *others)


class PlainCompiler(FunctionCompiler):
    library = PlainLibrary


def translator(part: Part) -> translate.Translator:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    pipeline = PlainCompiler if part in WITHOUT_SCANS else FunctionCompiler
    jit = partial(numba.njit, _nrt=False, error_model="numpy", pipeline_class=pipeline, **options)
    one_thread = {
        language.thread_index: translate.constant(extending.intrinsic, 0),
        language.thread_count: translate.constant(extending.intrinsic, 1),
        language.barrier: translate.constant(extending.intrinsic, 0),
        language.sum_of_threads: jit(language.sum_of_threads),
        language.max_of_threads: jit(language.max_of_threads),
        language.is_halted: extending.intrinsic(is_halted),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=False)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | one_thread
    return translate.Translator(jit, primitives, part, by_address, is_cpu=True)


def optimised(translated: translate.Translator) -> Any:
    """Return the LLVM module of a part, whose only public functions are its hooks."""
    module, symbols = llvm.parse_assembly(""), {}
    for hook in hooks.hooks_of(translated.parts):
        entry, signature = translated(hook), translate.signature_of(hook)
        entry.compile(signature)
        module.link_in(llvm.parse_assembly(entry.inspect_llvm(signature.args)))
        symbols[entry.overloads[signature.args].fndesc.llvm_func_name] = hooks.symbol_of(hook)
    for function in module.functions:
        if function.name in symbols:
            function.name, function.linkage = symbols[function.name], "external"
        elif not function.is_declaration:
            function.linkage = "internal"
    builder = llvm.create_pass_builder(target_machine(), llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return module


def object_code(part: Part) -> bytes:
    return bytes(target_machine().emit_object(optimised(translator(part))))
