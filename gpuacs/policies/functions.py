"""Inspecting a user's function: its arguments, its definition, and the values that it uses."""

import ast
import dis
import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any, TypeVar

from gpuacs.errors import InputError
from gpuacs.policies.signatures import Signature, fixed_arguments, signature_from

Function = TypeVar("Function", bound=Callable[..., Any])


def placement(function: Function) -> Function:
    """Mark `function(server, pod)` as a placement: the server with the highest score gets the pod.

    The function is returned unchanged. It is compiled when a scenario first runs it.

    Args:
        function: Returns a server's score for a pod. Any further arguments are floats or arrays,
            which `scheduler.parameters` sets by name.
    """
    if not isinstance(without_partial(function), FunctionType):
        raise InputError(f"gpuacs.placement goes on a function, not on {type(function).__name__}")
    signature_of(function, "placement")
    return function


def without_partial(function: Any) -> Any:
    return function.func if isinstance(function, partial) else function


def location_of(function: Any) -> str:
    """Return FILE:LINE of the function's definition."""
    code = without_partial(function).__code__
    return f"{code.co_filename}:{code.co_firstlineno}"


def arguments_of(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function, follow_wrapped=False).parameters.values())
    except ValueError as error:
        raise InputError(f"{location_of(function)}: {error}") from None


def signature_of(function: Any, kind: str) -> Signature:
    """Check a policy's signature, and return it."""
    given = arguments_of(function)
    return signature_from(given, fixed_arguments(given, kind), kind, location_of(function))


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the bytecode of a function and of the functions nested in it."""
    for each in code_objects(code):
        yield from dis.get_instructions(each)


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield a code object and all that are nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def nonlocal_values(function: FunctionType) -> dict[str, Any]:
    """Return the globals and closure variables that a function uses.

    `inspect.getclosurevars` would miss the globals of nested functions and comprehensions.
    """
    code = function.__code__
    names = [i.argval for i in instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not set yet
            values[name] = cell.cell_contents
    return values


def comparable_bytecode(code: CodeType) -> list[tuple[str, object]]:
    """Return bytecode in a form that is the same whether a file or a notebook's cell compiled it.

    Python compiles `math.log(x)` differently if `import math` is compiled along with it.
    """
    return [
        (
            each.opname.replace("LOAD_METHOD", "LOAD_ATTR"),
            None
            if each.opcode in dis.hasjrel or isinstance(each.argval, CodeType)
            else each.argval,
        )
        for each in instructions(code)
        if each.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")
    ]


def first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def definition_of(function: FunctionType, texts: Mapping[str, str]) -> ast.FunctionDef | None:
    """Return a function's syntax tree, from `texts` if they have its file.

    Returns None if it has no source, as at Python's prompt, or its file has changed since it ran.
    """
    code, file = function.__code__, function.__code__.co_filename
    linecache.checkcache(file)
    text = texts.get(file) or "".join(linecache.getlines(file, function.__globals__))
    with suppress(SyntaxError, ValueError):
        tree = ast.parse(text)
        found = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and first_line(node) == code.co_firstlineno
        ]
        is_unchanged = any(
            comparable_bytecode(each) == comparable_bytecode(code)
            for each in code_objects(compile(tree, file, "exec", dont_inherit=True))
            if each.co_firstlineno == code.co_firstlineno
        )
        if len(found) == 1 and is_unchanged:
            return as_plain_def(found[0])
    return None


def as_plain_def(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """Return the function as a `def` without decorators and annotations."""
    plain: Any = ast.copy_location(ast.parse("def _(): pass").body[0], node)
    plain.args = node.args
    if isinstance(node, ast.Lambda):
        plain.body = [ast.copy_location(ast.Return(node.body), node.body)]
    else:
        plain.body = node.body
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return plain  # type: ignore[no-any-return]


def without_closure(node: ast.FunctionDef, function: FunctionType) -> ast.FunctionDef:
    """Declare `global` what a function declares `nonlocal`, since its closure is now a module."""
    closure = set(function.__code__.co_freevars)

    class Globals(ast.NodeTransformer):
        def visit_Nonlocal(self, each: ast.Nonlocal) -> ast.stmt:
            is_outer = closure.issuperset(each.names)
            return ast.copy_location(ast.Global(each.names), each) if is_outer else each

    return Globals().visit(node)  # type: ignore[no-any-return]
