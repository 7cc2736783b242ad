"""Object code for this processor: its target, its symbols, and loading it without Numba."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any

from gpuacs.engine import stages as stages  # importing it registers every hook
from gpuacs.engine.parts import HOOKS, Part

Hook = Callable[..., Any]
HALT = "gpuacs_halt"  # the symbol of a flag that stops the loops of a user's function

# Numba's calling convention: places for the result and for an exception, then the arguments.
SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
)


def symbol_of(hook: Hook) -> str:
    return f"{hook.__module__}.{hook.__name__}".replace(".", "_")


HOOK_TABLE = sorted(HOOKS, key=symbol_of)  # in their order in the table of addresses


def hooks_of(part: Part) -> list[Hook]:
    return [hook for hook in HOOK_TABLE if vars(hook)["part"] == part]


def binding() -> Any:
    """Return LLVM. It takes 40 MB, which a process that loads no code does without."""
    return import_module("llvmlite.binding")


@cache
def processor() -> tuple[str, str]:
    """Return the processor's name and features."""
    llvm = binding()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some platforms; the name then implies them
        features = ""
    return llvm.get_host_cpu_name(), features


def fingerprint() -> str:
    """Return all that decides whether object code can run here."""
    version = import_module("llvmlite").__version__
    return " ".join((version, binding().get_process_triple(), *processor()))


def target_machine() -> Any:
    name, features = processor()
    target = binding().Target.from_triple(binding().get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


class NativeCode:
    """A part of the engine, loaded into this process."""

    def __init__(self, object_code: bytes) -> None:
        llvm = binding()
        self.linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self.linker.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self.linker.finalize_object()
        halt = self.linker.get_global_value_address(HALT)
        self.halt = ctypes.c_int64.from_address(halt) if halt else None

    def address_of(self, symbol: str) -> int:
        return int(self.linker.get_function_address(symbol))


def as_stage(address: int) -> Callable[[int, int], None]:
    """Wrap a stage of the engine, which takes a table's address and steps. It releases the GIL."""
    entry = SIGNATURE(address)

    def stage(table_address: int, steps: int) -> None:
        result, exception = ctypes.c_void_p(), ctypes.c_void_p()
        entry(ctypes.byref(result), ctypes.byref(exception), table_address, steps)

    return stage


def bound_stage(address: int, table_address: int) -> Callable[[int], object]:
    """Wrap a stage for one table, with its other arguments converted once and for all."""
    result, exception = (ctypes.byref(ctypes.c_void_p()) for _ in range(2))
    table = ctypes.c_void_p.from_param(table_address)
    return partial(SIGNATURE(address), result, exception, table)
