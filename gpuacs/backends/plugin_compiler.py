"""Compiling a user's placement for this processor, and saying in their own terms what stops it."""

import builtins
import ctypes
import ctypes.util
import dis
import re
from types import FunctionType
from typing import Any

from gpuacs.backends import cpu_compiler, dialect
from gpuacs.backends.machine import target_machine
from gpuacs.build.plugin import Plugin
from gpuacs.engine.parts import Part
from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.errors import InputError, suggestion
from gpuacs.policies.code import FILE, MODULE, Code
from gpuacs.policies.definitions import within

RULE = "A placement can use arithmetic, if, loops, math and its own functions, on numbers."
COLOURS = re.compile(r"\x1b\[[\d;]*m")
PLACE = re.compile(r'File "([^"]+)", line (\d+)')
UNKNOWN = re.compile(r"Unknown attribute '(\w+)' of type (Server|Pod)")
DICT = re.compile(r"Untyped global name '(\w+)'.*<class 'dict'>")
NOISE = ("Failed in ", "Internal error at", "Pass ")


def user_functions(code: Code) -> list[FunctionType]:
    every = [
        value for value in dialect.namespace_of(code).values() if isinstance(value, FunctionType)
    ]
    return [each for each in every if each.__globals__.get("__name__") == MODULE]


def origin(code: Code, file: str, line: int | None) -> str:
    return code.origin(line) if file == FILE else f"{file}:{line}"


def fault_of(step: dis.Instruction, function: FunctionType) -> str | None:
    name = step.argval if step.opname == "LOAD_GLOBAL" else None
    if name == "print" or step.opname == "RAISE_VARARGS":
        return "it prints, raises or asserts. To debug as plain Python, set NUMBA_DISABLE_JIT=1."
    if name and name not in function.__globals__ and not hasattr(builtins, name):
        return f"{name} is not defined."
    if step.opname in ("STORE_GLOBAL", "STORE_ATTR"):
        return "it changes what is outside it, but a placement keeps no state."
    if step.opname == "IMPORT_NAME":
        return "it imports. Do that at the top of the file."
    if step.opname == "YIELD_VALUE":
        return "it has a generator. Write a for loop."
    if step.opname in ("BUILD_LIST", "BUILD_SET", "BUILD_MAP", "BUILD_CONST_KEY_MAP"):
        return f"it makes a list, set or dict. {RULE}"
    return None


def check_instructions(code: Code) -> None:
    """The faults that Numba would let through, or report without their line."""
    for function in user_functions(code):
        for part in within(function.__code__):
            for step in dis.get_instructions(part):
                if cause := fault_of(step, function):
                    line = step.positions.lineno if step.positions else None
                    where = origin(code, part.co_filename, line)
                    raise InputError(f"{where}: cannot be compiled: {cause}")


def explained(code: Code, error: Exception) -> InputError:
    text = COLOURS.sub("", str(error))
    own = {each.__code__.co_filename for each in user_functions(code)}
    places = [origin(code, file, int(line)) for file, line in PLACE.findall(text) if file in own]
    cause = next(
        (c for c in map(str.strip, text.splitlines()) if c and not c.startswith(NOISE)), ""
    )
    if unknown := UNKNOWN.search(text):
        fields = (Server if unknown[2] == "Server" else Pod)._fields
        cause = f"a {unknown[2].lower()} has no {unknown[1]}. {suggestion(unknown[1], fields)}"
    elif table := DICT.search(text):
        cause = f"{table[1]} is a dict. Use a named tuple, a dataclass or a NumPy array."
    elif "<class 'float'>" in text and not places:
        cause = "it must return a number on every path."
    else:
        if "No implementation of function" in cause and ">>> " in text:
            cause = f"there is no {text.split('>>> ')[1].splitlines()[0]}"
        cause = f"{cause[:200].rstrip('.:')}. {RULE}"
    return InputError(f"{places[0] if places else code.origin()}: cannot be compiled: {cause}")


def check_module(code: Code, module: Any) -> None:
    """Object code is loaded without Numba, so it may call only the C library's mathematics."""
    maths = ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")
    needed = [each.name for each in module.functions if each.is_declaration]
    needed += [each.name for each in module.global_variables if each.is_declaration]
    if any(not name.startswith("llvm.") and not hasattr(maths, name) for name in needed):
        raise InputError(f"{code.origin()}: cannot be compiled: it needs Python or Numba. {RULE}")


def object_code(part: Part, plugin: Plugin) -> bytes:
    translator, code = cpu_compiler.translator(part), plugin.code
    # Numba's own checks, which a GPU lacks, catch what the rewriting of the source cannot see.
    translator.users_options = {"boundscheck": True, "error_model": "python"}
    check_instructions(code)
    try:
        translator.use(plugin)
        module = cpu_compiler.optimised(translator)
    except Exception as error:  # Numba raises many kinds
        raise explained(code, error) from None
    check_module(code, module)
    return bytes(target_machine().emit_object(module))
