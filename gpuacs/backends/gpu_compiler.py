"""Compiling the engine for an NVIDIA GPU. It needs no driver, and alone touches numba-cuda."""

import operator
import re
from collections.abc import Iterable
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from llvmlite import ir

from gpuacs.backends import translate
from gpuacs.backends.gpu_inlining import advised
from gpuacs.backends.layout import KERNEL, WARP, slots
from gpuacs.build.plugin import Plugin
from gpuacs.engine import language, loop
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import Part
from gpuacs.engine.world import World

# numba-cuda registers np.row_stack as it is imported, and NumPy 2.5 has none.
with mock.patch.object(np, "row_stack", lambda arrays: np.vstack(arrays), create=True):
    from numba import cuda, types
    from numba.cuda import cudadecl, cudaimpl, dispatcher, extending
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing import templates


Capability = tuple[int, int]
MAX_REGISTERS = 128  # 16 one-warp runs then fit the 65,536 registers of a multiprocessor
EVERY_LANE = 2**WARP - 1
INT = ir.IntType(32)


translate.teach_records(extending, templates, cudadecl.registry, cudaimpl.registry)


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


def over_warp(combine: Any) -> Any:
    def butterfly(value: Any) -> Any:
        for step in range(5):
            value = combine(value, cuda.shfl_xor_sync(EVERY_LANE, value, 1 << step))
        return value

    return cuda.jit(device=True)(butterfly)


def over_block(in_warp: Any, threads: int, kind: Any, neutral: int) -> Any:
    """Each warp combines its own values, and then the answers of all the warps."""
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


def left_out(hook: Any) -> Any:
    """A call to a part that the kernel lacks, which stops the run as `loop.missing_part` does."""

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
    device = partial(cuda.jit, device=True)
    warp_sum, warp_max = over_warp(operator.add), over_warp(max)
    if capability >= (8, 0):
        warp_max = extending.intrinsic(redux_max)
    block = {
        language.thread_index: device(lambda: np.int64(cuda.threadIdx.x & (threads - 1))),
        language.thread_count: translate.constant(extending.intrinsic, threads),
        language.barrier: cuda.syncthreads,
        language.sum_of_threads: over_block(warp_sum, threads, np.int64, 0),
        language.max_of_threads: over_block(warp_max, threads, np.int32, -(2**31)),
        language.is_halted: device(language.is_halted),
        language.prefetch: extending.intrinsic(prefetch),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=True)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | block
    return translate.Translator(device, primitives, parts, left_out)


def kernel(advance: Any, threads: int) -> Any:
    """A block for each row of the tables. It works on a copy of its row, in shared memory."""
    world, now, words = extending.intrinsic(as_world), extending.intrinsic(clock), len(slots())

    def advance_batch(tables: Any, steps: Any, nanoseconds: Any) -> None:
        run, thread, began = cuda.blockIdx.x, cuda.threadIdx.x, now()
        table = cuda.shared.array(words, np.int64)
        for word in range(thread, words, threads):
            table[word] = tables[run * words + word]
        cuda.syncthreads()
        advance(world(table), steps[run])
        cuda.syncthreads()
        for word in range(thread, words, threads):
            tables[run * words + word] = table[word]
        if thread == 0:
            nanoseconds[run] = now() - began

    return advance_batch


def ptx(capability: Capability, parts: Part, threads: int, plugin: Plugin | None = None) -> str:
    device = SimpleNamespace(compute_capability=capability)
    translated = translator(capability, parts, threads)
    if plugin:
        translated.use(plugin)
    advance, compile_ir = translated(loop.advance), nvvm.compile_ir

    def compile_exactly(modules: Iterable[str], **options: Any) -> Any:
        # A fused multiply-add rounds once where the CPU rounds twice, which would change scores.
        return compile_ir(advised(modules), **options | {"fma": False})

    with (
        # Device functions ask a driver for the capability.
        mock.patch.object(dispatcher, "get_current_device", lambda: device),
        mock.patch.object(nvvm, "compile_ir", compile_exactly),
    ):
        arguments = (types.CPointer(types.int64),) * 3
        text: str = cuda.compile_ptx(kernel(advance, threads), arguments, cc=capability)[0]
    (entry,) = re.findall(r"\.entry (\w+)", text)
    return text.replace(entry, KERNEL)


def assemble(text: str, capability: Capability) -> tuple[bytes, str]:
    """A cubin, which even a driver older than the compiler loads, and the assembler's report."""
    options = LinkerOptions(
        arch="sm_{}{}".format(*capability),
        fma=False,
        max_register_count=MAX_REGISTERS,
        verbose=True,
        no_cache=True,
    )
    linker = Linker(ObjectCode.from_ptx(text.encode()), options=options)
    return bytes(linker.link("cubin").code), str(linker.get_info_log())
