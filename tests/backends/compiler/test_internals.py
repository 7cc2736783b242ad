"""The private parts of Numba and numba-cuda still are as our compilers expect.

After an upgrade, a failure here names what to mend in `numba_internals` or `cuda_internals`.
"""

import inspect
from importlib import import_module, metadata
from pkgutil import resolve_name

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba import types

from gpuacs.backends import machine

POINTER = types.CPointer(types.int64)
# Each internal, with the arguments that it must take first.
NUMBA = {
    "numba.core.base:BaseContext.add_linking_libs": "self libs",
    "numba.core.base:BaseContext.call_internal_no_propagate": "self builder fndesc sig args",
    "numba.core.callconv:CPUCallConv.call_function": "self builder callee resty argtys args",
    "numba.core.callconv:CPUCallConv.get_function_type": "self restype argtypes",
    "numba.core.codegen:JITCPUCodegen.set_env": "self env_name env",
    "numba.core.codegen:JITCodeLibrary": "codegen name",
    "numba.core.codegen:JITCodeLibrary._finalize_final_module": "self",
    "numba.core.codegen:JITCodeLibrary._optimize_final_module": "self",
    "numba.core.compiler:Compiler": "typingctx targetctx library",
    "numba.core.cpu:CPUContext.call_conv": "",
    "numba.core.cpu:CPUTargetOptions._nrt": "",
    "numba.core.cpu:CPUTargetOptions.no_cfunc_wrapper": "",
    "numba.core.cpu:CPUTargetOptions.no_cpython_wrapper": "",
    "numba.core.dispatcher:Dispatcher.get_call_template": "self args kws",
    "numba.core.funcdesc:FunctionDescriptor.llvm_func_name": "",
    "numba.core.typing.context:BaseContext.resolve_function_type": "self func args kws",
    "numba.core.typing.context:BaseContext.resolve_value_type": "self val",
    "numba.core.typing.templates:AttributeTemplate": "context",
}
NUMBA_CUDA = {
    "numba.cuda.cudadrv.nvvm:compile_ir": "llvmir options",
    "numba.cuda.dispatcher:CUDADispatcher.get_call_template": "self args kws",
    "numba.cuda.dispatcher:get_current_device": "",
    "numba.cuda.typing.templates:AttributeTemplate": "context",
}


def check_internal(name, arguments):
    try:
        internal = resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"{name} is gone", pytrace=False)
    if wanted := arguments.split():
        taken = list(inspect.signature(internal).parameters)
        assert taken[: len(wanted)] == wanted, f"{name} takes other arguments"


@pytest.fixture
def internals():
    return import_module("gpuacs.backends.compiler.numba_internals")


@pytest.fixture
def cuda_internals():
    try:
        metadata.version("numba-cuda")
    except metadata.PackageNotFoundError:
        pytest.skip("needs the cuda12 or cuda13 extra, though not a GPU")
    return import_module("gpuacs.backends.compiler.cuda_internals")


@pytest.mark.parametrize("name", NUMBA)
def test_numba_has_the_internal(name):
    check_internal(name, NUMBA[name])


@pytest.mark.parametrize("name", NUMBA_CUDA)
def test_numba_cuda_has_the_internal(cuda_internals, name):
    check_internal(name, NUMBA_CUDA[name])


@pytest.mark.parametrize("optimise", [False, True])
def test_a_function_compiles_to_ir_that_runs_without_numba(internals, optimise):
    def store(table, steps):
        table[0] = steps

    function, signature = internals.ir_jit(optimise)(store), types.none(POINTER, types.int64)
    function.compile(signature)
    text, name = function.inspect_llvm(signature.args), internals.llvm_name(function, signature)
    assert "cpython" not in text, "the option no_cpython_wrapper has no effect"
    code = machine.NativeCode(machine.target_machine().emit_object(llvm.parse_assembly(text)))
    table = np.zeros(1, np.int64)
    machine.as_stage(code.address_of(name))(table.ctypes.data, 7)
    assert table[0] == 7, "CPUCallConv no longer matches machine.SIGNATURE"


def test_fixed_argument_types_give_one_version_of_a_function(internals):
    callee = numba.njit(lambda value: value)
    internals.fix_argument_types(callee, (types.float64,))
    numba.njit(lambda: callee(1) + callee(2.5))()
    assert callee.signatures == [(types.float64,)], "Dispatcher.get_call_template is not used"


def test_a_kernel_compiles_with_no_driver_and_no_fused_multiply_add(cuda_internals):
    multiply_add, edited = cuda_internals.cuda.jit(device=True)(lambda a, b, c: a * b + c), []

    def kernel(values):
        values[0] = multiply_add(values[1], values[2], values[3])

    def edit_ir(modules):
        edited.extend(modules)
        return edited

    ptx = cuda_internals.compile_ptx(kernel, (types.CPointer(types.float64),), (7, 5), edit_ir)
    assert edited, "numba-cuda no longer compiles through nvvm.compile_ir"
    assert "mul.rn.f64" in ptx, "nvvm.compile_ir ignores fma=False"
    assert "define linkonce_odr" in "".join(edited), "gpu_inlining would find no device functions"
