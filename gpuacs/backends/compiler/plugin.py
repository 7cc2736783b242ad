"""Compiling a user's function for the CPU, and explaining its errors by their file and line."""

import builtins
import ctypes
import ctypes.util
import dis
import math
import re
from types import FunctionType
from typing import Any

import numpy as np

from gpuacs.backends.compiler import cpu, rewriting
from gpuacs.backends.machine import target_machine
from gpuacs.build.plugin import OwnFunction, Plugin, as_python
from gpuacs.engine.codes import Stop
from gpuacs.engine.parts import Part
from gpuacs.engine.placement.own.views import SERVER_FIELDS, Pod, Server
from gpuacs.engine.queue.own import REQUEST_FIELDS, Request
from gpuacs.engine.world import World
from gpuacs.errors import InputError, suggestion
from gpuacs.policies.code import FILE, MODULE, PolicyCode, cause_of
from gpuacs.policies.functions import code_objects

RULE = "It can use arithmetic, if, loops, math and its own functions, on numbers."
OF_VECTORS = "Lengths must agree, and a matrix must be a parameter, as in def f(..., weights=W)."
VIEWS: dict[str, Any] = {"Server": Server, "Pod": Pod, "Request": Request}
COLOURS = re.compile(r"\x1b\[[\d;]*m")
FILE_AND_LINE = re.compile(r'File "([^"]+)", line (\d+)')
UNKNOWN_FIELD = re.compile(r"Unknown attribute '(\w+)' of type (Server|Pod|Request)")
GLOBAL_DICT = re.compile(r"Untyped global name '(\w+)'.*<class 'dict'>")
NOISE = ("Failed in ", "Internal error at", "Pass ")
GAVE_NAN = "the function gave NaN. Every server with room needs a score; -math.inf passes one over"
DIFFERS = (
    "the function fails when compiled, though not as Python. "
    "Look for a negative power where an integer is needed, or a division of NumPy's numbers by 0"
)


def user_functions(own: OwnFunction) -> list[FunctionType]:
    values = rewriting.namespace_of(own).values()
    every = [value for value in values if isinstance(value, FunctionType)]
    return [each for each in every if each.__globals__.get("__name__") == MODULE]


def location(code: PolicyCode, file: str, line: int | None) -> str:
    return code.location(line) if file == FILE else f"{file}:{line}"


def why_unsupported(instruction: dis.Instruction, function: FunctionType) -> str | None:
    """Return why a placement cannot have this instruction, or None if it can."""
    name = instruction.argval if instruction.opname == "LOAD_GLOBAL" else None
    if name == "print" or instruction.opname == "RAISE_VARARGS":
        return "it prints, raises or asserts. To debug as plain Python, set NUMBA_DISABLE_JIT=1."
    if name and name not in function.__globals__ and not hasattr(builtins, name):
        return f"{name} is not defined."
    if instruction.opname in ("STORE_GLOBAL", "STORE_ATTR"):
        return "it changes what is outside it, but a compiled function keeps no state."
    if instruction.opname == "IMPORT_NAME":
        return "it imports. Do that at the top of the file."
    if instruction.opname == "YIELD_VALUE":
        return "it has a generator. Write a for loop."
    if instruction.opname in ("BUILD_LIST", "BUILD_SET", "BUILD_MAP", "BUILD_CONST_KEY_MAP"):
        return f"it makes a list, set or dict. {RULE}"
    return None


def check_instructions(own: OwnFunction) -> None:
    """Refuse what Numba would let through, or would report without its line."""
    for function in user_functions(own):
        for part in code_objects(function.__code__):
            for instruction in dis.get_instructions(part):
                if cause := why_unsupported(instruction, function):
                    line = instruction.positions.lineno if instruction.positions else None
                    where = location(own.code, part.co_filename, line)
                    raise InputError(f"{where}: cannot be compiled: {cause}")


def compile_error(function: OwnFunction, error: Exception) -> InputError:
    """Turn Numba's error into a short one with the user's file and line."""
    code, text = function.code, COLOURS.sub("", str(error))
    own = {each.__code__.co_filename for each in user_functions(function)}
    mentioned = FILE_AND_LINE.findall(text)
    places = [location(code, file, int(line)) for file, line in mentioned if file in own]
    cause = next(
        (c for c in map(str.strip, text.splitlines()) if c and not c.startswith(NOISE)), ""
    )
    if unknown := UNKNOWN_FIELD.search(text):
        fields = VIEWS[unknown[2]]._fields
        cause = f"a {unknown[2].lower()} has no {unknown[1]}. {suggestion(unknown[1], fields)}"
    elif table := GLOBAL_DICT.search(text):
        cause = f"{table[1]} is a dict. Use a named tuple, a dataclass or a NumPy array."
    elif "<class 'float'>" in text and not places:
        cause = "it must return a number on every path."
    else:
        if "No implementation of function" in cause and ">>> " in text:
            cause = f"there is no {text.split('>>> ')[1].splitlines()[0]}"
        rule = OF_VECTORS if any(map(cause.__contains__, ("vector of", "matmul"))) else RULE
        cause = f"{cause[:200].rstrip('.:')}. {rule}"
    return InputError(f"{places[0] if places else code.location()}: cannot be compiled: {cause}")


def check_symbols(code: PolicyCode, module: Any) -> None:
    """Refuse calls of anything but C's mathematics, since the code is loaded without Numba."""
    maths = ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")
    needed = [each.name for each in module.functions if each.is_declaration]
    needed += [each.name for each in module.global_variables if each.is_declaration]
    if any(not name.startswith("llvm.") and not hasattr(maths, name) for name in needed):
        raise InputError(f"{code.location()}: cannot be compiled: it needs Python or Numba. {RULE}")


def object_code(part: Part, function: OwnFunction) -> bytes:
    """Compile a user's function into a part of the engine. A faulty one raises InputError."""
    translator, code = cpu.translator(part), function.code
    # Numba's own checks, which a GPU lacks, catch what the rewriting of the source cannot see.
    translator.user_options = {"boundscheck": True, "error_model": "python"}
    check_instructions(function)
    try:
        translator.use(function)
        module = cpu.optimised_module(translator)
    except Exception as error:  # Numba raises many kinds
        raise compile_error(function, error) from None
    check_symbols(code, module)
    return bytes(target_machine().emit_object(module))


def run_time_error(world: World) -> InputError:
    """Explain why a compiled function failed, by repeating the call as plain Python."""
    plugin: Plugin = world.policy.plugin
    values = world.failed_call.tolist()
    if world.done == Stop.ORDER_FAILED:
        function, request = plugin.functions[Part.OWN_ORDER], as_python(Request, values)
        arguments, gave_nan = (request, *values[REQUEST_FIELDS:][:2]), "the function gave NaN"
        doing = f"ordering request number {request.number}"
    else:
        server, pod = as_python(Server, values), as_python(Pod, values[SERVER_FIELDS:])
        function, arguments, gave_nan = plugin.functions[Part.OWN], (server, pod, True), GAVE_NAN
        doing = f"scoring server {server.number} for pod {pod.number}"
    code, where = function.code, function.code.location()
    checked = function.with_parameters(rewriting.namespace_of(function)[code.name])
    try:
        with np.errstate(all="ignore"):
            cause = gave_nan if math.isnan(checked(world.policy, *arguments)) else DIFFERS
    except Exception as error:  # the user's code may raise anything
        where, cause = code.location_of(error), cause_of(error)
    return InputError(f"{where}: {cause} ({doing})")
