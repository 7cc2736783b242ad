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
from gpuacs.backends.layout import KERNEL, WARP, LaunchStatus, table_fields, word_of
from gpuacs.build.plugin import Plugin
from gpuacs.engine import language, stages
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import Part
from gpuacs.engine.world import World

Capability = tuple[int, int]
MAX_REGISTERS = 128  # 16 one-warp runs then fit the 65,536 registers of a multiprocessor
EVERY_LANE = 2**WARP - 1
INT = ir.IntType(32)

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

    return cuda.jit(device=True)(butterfly)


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

    return cuda.jit(device=True)(one_warp if warps == 1 else many_warps)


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


def translator(capability: Capability, parts: Part, threads: int) -> translate.Translator:
    """Return a translator for these parts, on a block of so many threads."""
    device = partial(cuda.jit, device=True)
    warp_sum, warp_max = warp_reduction(operator.add), warp_reduction(max)
    if capability >= (8, 0):
        warp_max = extending.intrinsic(redux_max)
    block = {
        language.thread_index: device(lambda: np.int64(cuda.threadIdx.x & (threads - 1))),
        language.thread_count: translate.constant(extending.intrinsic, threads),
        language.barrier: cuda.syncthreads,
        language.sum_of_threads: block_reduction(warp_sum, threads, np.int64, 0),
        language.max_of_threads: block_reduction(warp_max, threads, np.int32, -(2**31)),
        language.is_halted: device(language.is_halted),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=True)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | block
    return translate.Translator(device, primitives, parts, missing_hook)


def kernel(stage: Any, threads: int) -> Any:
    """Return a stage's kernel. Each block takes one run, with its table in shared memory."""
    world, now = extending.intrinsic(as_world), extending.intrinsic(clock)
    words, reported = len(table_fields()), len(LaunchStatus)
    done, arrived, queued = word_of("done"), word_of("arrived"), word_of("queue", "length")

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
        if thread == 0:  # in the order of LaunchStatus
            status[run * reported] = now() - began
            status[run * reported + 1] = table[done]
            status[run * reported + 2] = table[arrived] - table[queued]

    return run_stage


def ptx(
    capability: Capability,
    parts: Part,
    threads: int,
    plugin: Plugin | None = None,
    stage: str = "advance",
) -> str:
    """Compile a stage with these parts of the engine, and any placement of the user's, to PTX."""
    translated = translator(capability, parts, threads)
    if plugin:
        translated.use(plugin)
    function = kernel(translated(getattr(stages, stage)), threads)
    arguments = (types.CPointer(types.int64),) * 3
    text = cuda_internals.compile_ptx(function, arguments, capability, with_inlining_hints)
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
