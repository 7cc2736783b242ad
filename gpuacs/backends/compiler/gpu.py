"""Compiling the engine to a kernel for an NVIDIA GPU. This needs no GPU and no driver."""

import operator
import re
from functools import partial
from typing import Any

import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from llvmlite import ir
from numba import types

from gpuacs.backends.compiler import cuda_internals, translate
from gpuacs.backends.compiler.cuda_internals import cuda, extending
from gpuacs.backends.compiler.gpu_inlining import with_inlining_hints
from gpuacs.backends.gpu_kernels import Capability
from gpuacs.backends.gpu_shapes import SINGLE
from gpuacs.backends.layout import KERNEL, WARP, LaunchStatus, table_fields
from gpuacs.build.plugin import Plugin
from gpuacs.engine import language, stages
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import Part
from gpuacs.engine.placement import choose
from gpuacs.engine.world import World

MAX_REGISTERS = 128  # 16 one-warp runs then fit the 65,536 registers of a multiprocessor
EVERY_LANE = 2**WARP - 1
INT = ir.IntType(32)
device = partial(cuda.jit, device=True)

translate.register_records(extending, cuda_internals.AttributeTemplate)


def clock(_: Any) -> Any:
    def read(context: Any, builder: Any, *_: Any) -> Any:
        signature = ir.FunctionType(translate.WORD, [])
        return builder.asm(signature, "mov.u64 $0, %globaltimer;", "=l", [], side_effect=True)

    return types.int64(), read


def as_world(_: Any, table: Any) -> Any:
    def first_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(table)(context, builder, arguments[0]).data

    return translate.numba_type(World)(table), first_word


def world_at(_: Any, tables: Any, word: Any) -> Any:
    def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], arguments[1:])

    return translate.numba_type(World)(tables, types.int64), address


def prefetch(_: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.ptrtoint(builder.gep(arguments[0], arguments[1:]), translate.WORD)
        kind = ir.FunctionType(ir.VoidType(), [translate.WORD])
        builder.asm(kind, "prefetch.L2 [$0];", "l", [address], side_effect=True)
        return context.get_dummy_value()

    return types.none(array, types.int64), lower


def redux_max(_: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, code = ir.FunctionType(INT, [INT]), "redux.sync.max.s32 $0, $1, -1;"
        return builder.asm(kind, code, "=r,r", arguments, side_effect=True)

    return types.int32(types.int32), lower


def warp_reduction(combine: Any) -> Any:
    """Return a device function that combines a value from each of a warp's threads."""

    def butterfly(value: Any) -> Any:
        for step in range(5):
            value = combine(value, cuda.shfl_xor_sync(EVERY_LANE, value, 1 << step))
        return value

    return device(butterfly)


def block_reduction(in_warp: Any, threads: int, kind: Any, neutral: int) -> Any:
    """Return a device function that reduces within each warp, and then across the warps."""
    warps = threads // WARP

    def one_warp(value: Any) -> Any:
        cuda.syncthreads()
        return in_warp(value)

    def many_warps(value: Any) -> Any:
        answers, lane = cuda.shared.array(warps, kind), cuda.threadIdx.x & (WARP - 1)
        answer = in_warp(value)
        if lane == 0:
            answers[cuda.threadIdx.x // WARP] = answer
        cuda.syncthreads()
        answer = in_warp(kind(answers[lane] if lane < warps else neutral))
        cuda.syncthreads()
        return answer

    return device(one_warp if warps == 1 else many_warps)


def missing_hook(hook: Any) -> Any:
    """Return an intrinsic for a hook whose part the kernel lacks. It stops the run."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        wanted, world = translate.signature_of(hook), builder.extract_value(arguments[0], 0)
        stop = world, translate.WORD(Stop.MISSING_PART.value)
        translate.store_field(
            context, builder, types.none(wanted.args[0], types.int64), stop, "done"
        )
        if wanted.return_type == types.none:
            return context.get_dummy_value()
        return context.get_constant(wanted.return_type, 0)

    return extending.intrinsic(translate.in_place_of(hook, lower))


def block_primitives(capability: Capability, threads: int) -> dict[object, Any]:
    """Return the primitives by which the threads of a block share a run."""
    warp_sum, warp_max = warp_reduction(operator.add), warp_reduction(max)
    if capability >= (8, 0):
        warp_max = extending.intrinsic(redux_max)
    return {
        language.thread_index: device(lambda: np.int64(cuda.threadIdx.x & (threads - 1))),
        language.barrier: cuda.syncthreads,
        language.sum_of_threads: block_reduction(warp_sum, threads, np.int64, 0),
        language.max_of_threads: block_reduction(warp_max, threads, np.int32, -(2**31)),
    }


def single_primitives() -> dict[object, Any]:
    """Return those primitives for a thread that has a run to itself."""
    plain = language.barrier, language.sum_of_threads, language.max_of_threads
    return {each: device(each) for each in plain} | {
        language.thread_index: translate.constant(extending.intrinsic, 0)
    }


def translator(capability: Capability, parts: Part, threads: int) -> translate.Translator:
    """Return a translator for these parts, with so many threads for each run."""
    primitives = translate.common_primitives(extending.intrinsic) | {
        language.thread_count: translate.constant(extending.intrinsic, threads),
        choose.has_shortcuts: device(lambda world, view, limit: False),  # their code hangs NVVM
        language.is_halted: device(language.is_halted),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=threads != SINGLE)),
    }
    primitives |= (
        single_primitives() if threads == SINGLE else block_primitives(capability, threads)
    )
    return translate.Translator(device, primitives, parts, missing_hook)


def status_writer() -> Any:
    """Return a device function that writes a run's `LaunchStatus`."""
    now, reported = extending.intrinsic(clock), len(LaunchStatus)

    def write_status(status: Any, run: int, world: World, began: int) -> None:
        status[run * reported] = now() - began
        status[run * reported + 1] = world.done
        status[run * reported + 2] = world.arrived - world.queue.length

    return device(write_status)


def block_kernel(stage: Any, threads: int) -> Any:
    """Return a kernel in which each block takes one run, with its table in shared memory."""
    world, now = extending.intrinsic(as_world), extending.intrinsic(clock)
    words, write_status = len(table_fields()), status_writer()

    def run_stage(tables: Any, steps: Any, status: Any) -> None:
        run, thread, began = cuda.blockIdx.x, cuda.threadIdx.x, now()
        if steps[run] == 0:
            return
        table = cuda.shared.array(words, np.int64)
        for word in range(thread, words, threads):
            table[word] = tables[run * words + word]
        cuda.syncthreads()
        stage(world(table), steps[run])
        cuda.syncthreads()
        for word in range(thread, words, threads):
            tables[run * words + word] = table[word]
        if thread == 0:
            write_status(status, run, world(table), began)

    return run_stage


def thread_kernel(stage: Any) -> Any:
    """Return a kernel in which each thread takes one run. Its table stays in global memory.

    A block is one warp. `steps` has a 0 for each thread of the last block that has no run.
    """
    world, now = extending.intrinsic(world_at), extending.intrinsic(clock)
    words, write_status = len(table_fields()), status_writer()

    def run_stage(tables: Any, steps: Any, status: Any) -> None:
        run, began = cuda.blockIdx.x * WARP + cuda.threadIdx.x, now()
        if steps[run] != 0:
            stage(world(tables, run * words), steps[run])
            write_status(status, run, world(tables, run * words), began)

    return run_stage


def ptx(
    capability: Capability,
    parts: Part,
    threads: int,
    plugin: Plugin | None = None,
    stage: str = "advance",
) -> str:
    """Compile a stage with these parts of the engine, and any functions of the user's, to PTX."""
    translated = translator(capability, parts, threads)
    for function in filter(None, (plugin.placement, plugin.order) if plugin else ()):
        translated.use(function)
    body, arguments = translated(getattr(stages, stage)), (types.CPointer(types.int64),) * 3
    kernel = thread_kernel(body) if threads == SINGLE else block_kernel(body, threads)
    translate.TABLE_SPACE.set(translate.GLOBAL if threads == SINGLE else translate.SHARED)
    text = cuda_internals.compile_ptx(kernel, arguments, capability, with_inlining_hints)
    (entry,) = re.findall(r"\.entry (\w+)", text)
    return text.replace(entry, KERNEL)


def assemble(text: str, capability: Capability) -> tuple[bytes, str]:
    """Return a cubin and the assembler's log. Unlike PTX, a cubin loads on an older driver."""
    options = LinkerOptions(
        arch="sm_{}{}".format(*capability),
        fma=False,
        max_register_count=MAX_REGISTERS,
        verbose=True,
        no_cache=True,
    )
    linker = Linker(ObjectCode.from_ptx(text.encode()), options=options)
    return bytes(linker.link("cubin").code), str(linker.get_info_log())
