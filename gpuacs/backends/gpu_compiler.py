"""Compiling the engine for an NVIDIA GPU. It needs no driver, and alone touches numba-cuda."""

import dis
import re
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from llvmlite import ir

from gpuacs.backends import translate
from gpuacs.backends.layout import KERNEL, slots
from gpuacs.engine import language, loop
from gpuacs.engine.features import Feature
from gpuacs.engine.team import WARP
from gpuacs.engine.world import World

# numba-cuda registers np.row_stack as it is imported, and NumPy 2.5 has none.
with mock.patch.object(np, "row_stack", lambda arrays: np.vstack(arrays), create=True):
    from numba import cuda, types
    from numba.cuda import cudadecl, cudaimpl, dispatcher, extending
    from numba.cuda.cudadrv import nvvm
    from numba.cuda.typing import templates

Capability = tuple[int, int]
MAX_REGISTERS = 128  # 16 one-warp runs then fit the 65,536 registers of a multiprocessor


def special_register(name: str) -> Any:
    def read(_: Any, builder: Any, *__: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(32), [])
        function = builder.module.declare_intrinsic(
            f"llvm.nvvm.read.ptx.sreg.{name}", (), signature
        )
        return builder.zext(builder.call(function, []), translate.WORD)

    return extending.intrinsic(lambda _: (types.int64(), read))


def clock(_: Any) -> Any:
    def read(context: Any, builder: Any, *_: Any) -> Any:
        signature = ir.FunctionType(translate.WORD, [])
        return builder.asm(signature, "mov.u64 $0, %globaltimer;", "=l", [], side_effect=True)

    return types.int64(), read


def from_lane(value: int, lane: int) -> Any:
    lanes = min(WARP, cuda.blockDim.x - (cuda.threadIdx.x & -WARP))
    return cuda.shfl_sync((1 << lanes) - 1, value, lane)


def world_at(_: Any, tables: Any, word: Any) -> Any:
    signature = translate.numba_type(World)(tables, types.int64)
    return signature, lambda context, builder, _, arguments: builder.gep(
        arguments[0], arguments[1:]
    )


translate.teach_records(extending, templates, cudadecl.registry, cudaimpl.registry)


def translator(features: Feature) -> translate.Translator:
    block = {
        language.thread_index: special_register("tid.x"),
        language.thread_count: special_register("ntid.x"),
        language.barrier: cuda.syncthreads,
        language.from_lane: cuda.jit(device=True)(from_lane),
        language.prefetch: cuda.jit(device=True)(lambda array, index: None),
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=True)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | block
    return translate.Translator(cuda.jit(device=True), primitives, features)


def kernel(advance: Any) -> Any:
    """A block for each row of the tables."""
    world, words = extending.intrinsic(world_at), len(slots())
    now = extending.intrinsic(clock)

    def advance_batch(tables: Any, steps: Any, nanoseconds: Any) -> None:
        run, began = cuda.blockIdx.x, now()
        advance(world(tables, run * words), steps[run])
        if cuda.threadIdx.x == 0:
            nanoseconds[run] = now() - began

    return advance_batch


def loops(function: Any) -> bool:
    return any("BACKWARD" in step.opname for step in dis.get_instructions(function))


def with_attributes(module: str, looping: Iterable[Any]) -> str:
    """Keep NVVM from copying code.

    It would inline each loop into every caller and unroll it there, which triples the kernel. And
    unless a function is convergent, a call that leads to a barrier may be copied into both arms of
    a branch on which threads differ.
    """
    paths = ((*function.__module__.split("."), function.__name__) for function in looping)
    names = "|".join("".join(f"{len(part)}{part}" for part in path) for path in paths)
    module = re.sub(r'(?m)^(define .* @"?_ZN6gpuacs6engine.*\))', r"\1 convergent", module)
    return re.sub(rf'(?m)^(define .* @"?_ZN(?:{names})B.*\))', r"\1 noinline", module)


def ptx(capability: Capability, features: Feature) -> str:
    device, versions = SimpleNamespace(compute_capability=capability), translator(features)
    advance, compile_ir = versions(loop.advance), nvvm.compile_ir
    looping = [f for f in versions.versions if translate.is_compiled(f) and loops(f)]

    def compile_exactly(modules: Iterable[str], **options: Any) -> Any:
        # A fused multiply-add rounds once where the CPU rounds twice, which would change scores.
        return compile_ir(
            [with_attributes(str(m), looping) for m in modules], **options | {"fma": False}
        )

    with (
        # Device functions ask a driver for the capability.
        mock.patch.object(dispatcher, "get_current_device", lambda: device),
        mock.patch.object(nvvm, "compile_ir", compile_exactly),
    ):
        arguments = (types.CPointer(types.int64),) * 3
        text: str = cuda.compile_ptx(kernel(advance), arguments, cc=capability)[0]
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
