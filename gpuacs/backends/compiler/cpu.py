"""Compiling a part of the engine to an object file for this processor."""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import extending, types

from gpuacs.backends import machine
from gpuacs.backends.compiler import numba_internals, translate
from gpuacs.engine import language
from gpuacs.engine.parts import Part

SHORT_LOOPS = Part.CORE | Part.EASY | Part.FAT_TREE  # over a few pods or ports: not worth unrolling
# A scan of the servers vectorises only if each function is optimised before it is inlined. These
# parts have no such scan, and are the slowest to compile.
WITHOUT_SCANS = (
    SHORT_LOOPS | Part.QUEUE_INDEX | Part.RESERVE | Part.ELASTIC_DISPATCH | Part.RETRY
) | (Part.PROGRESS | Part.HOSTS | Part.MIGRATION | Part.POD_MIGRATION)

translate.register_records(extending, numba_internals.AttributeTemplate)


def prefetch(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, integer = builder.gep(arguments[0], arguments[1:]), ir.IntType(32)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, integer, integer, integer])
        hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(hint, [address, integer(0), integer(3), integer(1)])  # to read; keep; data
        return context.get_dummy_value()

    return types.none(array, types.int64), lower


def bits_at_least(_: Any, values: Any, first: Any, least: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = ir.IntType(32)
        vector = ir.VectorType(integer, 64)
        address = builder.bitcast(builder.gep(arguments[0], arguments[1:2]), vector.as_pointer())
        alone = builder.insert_element(vector(None), arguments[2], integer(0))
        repeated = builder.shuffle_vector(alone, alone, vector(None))
        are_enough = builder.icmp_signed(">=", builder.load(address, align=4), repeated)
        return builder.bitcast(are_enough, translate.WORD)

    return types.int64(values, types.int64, types.int32), lower


def is_halted(_: Any, turns: Any) -> Any:
    """Read the halt flag, which the host sets. The load is atomic, so no loop can hoist it."""

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        if not (word := builder.module.globals.get(machine.HALT)):
            word = ir.GlobalVariable(builder.module, translate.WORD, machine.HALT)
            word.linkage, word.initializer = "weak", translate.WORD(0)
        value = builder.load_atomic(word, "monotonic", 8)
        return builder.icmp_signed("!=", value, translate.WORD(0))

    return types.boolean(turns), lower


def world_in(_: Any, world: Any, tables: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.load(builder.gep(arguments[1], arguments[2:]))
        return builder.inttoptr(address, arguments[0].type)

    return world(world, tables, types.int64), lower


def call_by_address(hook: machine.Hook) -> Any:
    """Return an intrinsic that calls another part's hook, through `world.scratch.hooks`."""

    def lower(context: Any, builder: Any, given: Any, arguments: Any) -> Any:
        wanted = translate.signature_of(hook)
        values = [builder.extract_value(arguments[0], i) for i in range(len(given.args[0]))]
        typed = zip(values, given.args[0], wanted.args, strict=True)
        values, world = [context.cast(builder, *each) for each in typed], wanted.args[0]
        scratch = translate.load_field(context, builder, world, values[0], "scratch")
        table = translate.load_field(context, builder, world.field("scratch"), scratch, "hooks")
        return numba_internals.call_from_table(context, builder, table, index, wanted, values)

    index = translate.WORD(machine.HOOK_TABLE.index(hook))
    return extending.intrinsic(translate.in_place_of(hook, lower))


def translator(part: Part) -> translate.Translator:
    """Return a translator for one part, on one thread."""
    jit = numba_internals.ir_jit(optimise=part not in WITHOUT_SCANS)
    one_thread = {
        language.thread_index: translate.constant(extending.intrinsic, 0),
        language.thread_count: translate.constant(extending.intrinsic, 1),
        language.bits_at_least: extending.intrinsic(bits_at_least),
        language.barrier: translate.constant(extending.intrinsic, 0),
        language.sum_of_threads: jit(language.sum_of_threads),
        language.max_of_threads: jit(language.max_of_threads),
        language.is_halted: extending.intrinsic(is_halted),
        language.world_in: extending.intrinsic(world_in),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=False)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | one_thread
    return translate.Translator(jit, primitives, part, call_by_address, is_cpu=True)


def optimised_module(translated: translate.Translator) -> Any:
    """Return the LLVM module of a part, whose only public functions are its hooks."""
    module, symbols = llvm.parse_assembly(""), {}
    for hook in machine.hooks_of(translated.parts):
        entry, signature = translated(hook), translate.signature_of(hook)
        entry.compile(signature)
        module.link_in(llvm.parse_assembly(entry.inspect_llvm(signature.args)))
        symbols[numba_internals.llvm_name(entry, signature)] = machine.symbol_of(hook)
    for function in module.functions:
        if function.name in symbols:
            function.name, function.linkage = symbols[function.name], "external"
        elif not function.is_declaration:
            function.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(3)
    tuning.loop_unrolling = tuning.loop_vectorization = translated.parts not in SHORT_LOOPS
    builder = llvm.create_pass_builder(machine.target_machine(), tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def object_code(part: Part) -> bytes:
    return bytes(machine.target_machine().emit_object(optimised_module(translator(part))))
