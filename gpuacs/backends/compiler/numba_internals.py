"""All our uses of Numba's private parts, which may change in any of its releases.

tests/backends/compiler/test_internals.py checks each. Run it before raising the cap on Numba.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
from numba import types
from numba.core import codegen, compiler
from numba.core.typing.templates import AttributeTemplate as AttributeTemplate


class IrLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Stops at LLVM IR. Numba would make machine code for each function and all that it calls."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class UnoptimisedIrLibrary(IrLibrary):
    """Also leaves all optimising to the pass over the whole part, which halves the compile time."""

    def _optimize_final_module(self) -> None:
        pass


class IrCompiler(compiler.Compiler):  # type: ignore[misc]
    library = IrLibrary

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        generator = copy.copy(target.codegen())
        generator.set_env = lambda *_: None  # it would write into the machine code
        super().__init__(typing, target, self.library(generator, "function"), *others)


class UnoptimisedIrCompiler(IrCompiler):
    library = UnoptimisedIrLibrary


def ir_jit(optimise: bool) -> Callable[..., Any]:
    """Return an `njit` that makes only LLVM IR, with no reference counts and no Python wrapper."""
    return partial(
        numba.njit,
        pipeline_class=IrCompiler if optimise else UnoptimisedIrCompiler,
        error_model="numpy",
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )


def llvm_name(function: Any, signature: Any) -> str:
    """Return the name that a compiled function has in its LLVM module."""
    return str(function.overloads[signature.args].fndesc.llvm_func_name)


def fix_argument_types(function: Any, arguments: Sequence[Any], signature: Any = None) -> None:
    """Make every call of a jitted function use these types, so that it is compiled only once.

    Numba would compile it again for each literal argument. A `signature` fixes the result too.
    """
    template = function.get_call_template

    def get_call_template(_: Any, keywords: Any) -> Any:
        if signature:
            function.compile(signature)
        return template(arguments, keywords)

    function.get_call_template = get_call_template


def call_from_table(
    context: Any, builder: Any, table: Any, index: Any, signature: Any, values: Sequence[Any]
) -> Any:
    """Emit a call, by Numba's convention, of the function whose address is `table[index]`."""
    convention, result, arguments = context.call_conv, signature.return_type, signature.args
    pointer = convention.get_function_type(result, arguments).as_pointer()
    callee = builder.load(builder.gep(builder.inttoptr(table, pointer.as_pointer()), [index]))
    return convention.call_function(builder, callee, result, arguments, values)[1]


def nan_on_error(function: Any) -> Any:
    """Define an intrinsic that calls a jitted placement, and gives NaN if that raises."""

    def typed(typing: Any, policy: Any, server: Any, pod: Any, fits: Any) -> Any:
        given = policy, server, pod, fits
        try:
            typing.resolve_function_type(typing.resolve_value_type(function), given, {})
        except Exception as error:  # Numba would bury its own error under this call's types
            raise ValueError(str(error)) from None
        callee = function.overloads[given]

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([callee.library])
            status, score = context.call_internal_no_propagate(
                builder, callee.fndesc, callee.signature, values
            )
            score = context.cast(builder, score, callee.signature.return_type, types.float64)
            return builder.select(status.is_error, score.type(math.nan), score)

        return types.float64(*given), lower

    return typed
