"""Compiling the engine for an NVIDIA GPU. It needs no driver, and alone touches numba-cuda."""

import re
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

from cuda.core import Linker, LinkerOptions, ObjectCode
from llvmlite import ir
from numba import cuda, types
from numba.cuda import cudadecl, cudaimpl, dispatcher, extending
from numba.cuda.cudadrv import nvvm
from numba.cuda.typing import templates

from gpuacs.backends import translate
from gpuacs.backends.gpu import KERNEL
from gpuacs.backends.layout import slots
from gpuacs.engine import language, loop
from gpuacs.engine.features import Feature
from gpuacs.engine.world import World

Capability = tuple[int, int]


def special_register(name: str) -> Any:
    def read(_: Any, builder: Any, *__: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(32), [])
        function = builder.module.declare_intrinsic(
            f"llvm.nvvm.read.ptx.sreg.{name}", (), signature
        )
        return builder.zext(builder.call(function, []), translate.WORD)

    return extending.intrinsic(lambda _: (types.int64(), read))


def world_at(_: Any, tables: Any, word: Any) -> Any:
    signature = translate.numba_type(World)(tables, types.int64)
    return signature, lambda context, builder, _, arguments: builder.gep(
        arguments[0], arguments[1:]
    )


translate.teach_records(extending, templates, cudadecl.registry, cudaimpl.registry)


def kernel(features: Feature) -> Any:
    """A block for each row of the tables."""
    block = {
        language.thread_index: special_register("tid.x"),
        language.thread_count: special_register("ntid.x"),
        language.barrier: cuda.syncthreads,
        language.fetch_add: extending.intrinsic(translate.fetch_add(atomic=True)),
    }
    primitives = translate.common_primitives(extending.intrinsic) | block
    advance = translate.Translator(cuda.jit(device=True), primitives, features)(loop.advance)
    world, words = extending.intrinsic(world_at), len(slots())

    def advance_batch(tables: Any, steps: int) -> None:
        advance(world(tables, cuda.blockIdx.x * words), steps)

    return advance_batch


def ptx(capability: Capability, features: Feature) -> str:
    device = SimpleNamespace(compute_capability=capability)
    with (
        # Device functions ask a driver for the capability.
        mock.patch.object(dispatcher, "get_current_device", lambda: device),
        # A fused multiply-add rounds once where the CPU rounds twice, which would change scores.
        mock.patch.object(nvvm, "compile_ir", partial(nvvm.compile_ir, fma=False)),
    ):
        arguments = types.CPointer(types.int64), types.int64
        text: str = cuda.compile_ptx(kernel(features), arguments, cc=capability)[0]
    (entry,) = re.findall(r"\.entry (\w+)", text)
    return text.replace(entry, KERNEL)


def assemble(text: str, capability: Capability) -> bytes:
    """A cubin, which a driver loads even if it is older than the compiler."""
    options = LinkerOptions(arch="sm_{}{}".format(*capability), fma=False)
    return bytes(Linker(ObjectCode.from_ptx(text.encode()), options=options).link("cubin").code)
