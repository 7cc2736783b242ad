"""Finding a function's definition, and the names that it takes from outside."""

import ast
import dis
import linecache
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any


def within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from within(constant)


def outside_values(function: FunctionType) -> dict[str, Any]:
    names = [
        instruction.argval
        for code in within(function.__code__)
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    values = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            values[name] = cell.cell_contents
    return values


def behaviour(code: CodeType) -> list[object]:
    """What it does, wherever it stands. How a module's functions are called varies with that."""
    ignored = ("PUSH_NULL", "EXTENDED_ARG", "NOP")
    return [
        (
            each.opname.replace("LOAD_METHOD", "LOAD_ATTR"),
            None
            if each.opcode in dis.hasjrel or isinstance(each.argval, CodeType)
            else each.argval,
        )
        for part in within(code)
        for each in dis.get_instructions(part)
        if each.opname not in ignored
    ]


def first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def definition(function: FunctionType, texts: Mapping[str, str]) -> ast.FunctionDef | None:
    """None if there is no source, as at Python's prompt, or the file has changed since it ran."""
    code, name = function.__code__, function.__code__.co_filename
    linecache.checkcache(name)
    text = texts.get(name) or "".join(linecache.getlines(name, function.__globals__))
    with suppress(SyntaxError, ValueError):
        tree = ast.parse(text)
        found = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and first_line(node) == code.co_firstlineno
        ]
        is_current = any(
            each.co_firstlineno == code.co_firstlineno and behaviour(each) == behaviour(code)
            for each in within(compile(tree, name, "exec", dont_inherit=True))
        )
        if len(found) == 1 and is_current:
            return as_definition(found[0])
    return None


def rename(node: ast.FunctionDef, old: str, new: str) -> bool:
    """False if an inner function has an argument of that name."""
    for each in ast.walk(node):
        if isinstance(each, ast.arg) and each.arg == old:
            return False
        if isinstance(each, ast.Name) and each.id == old:
            each.id = new
    return True


def as_definition(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """Without decorators and annotations, which have done their work."""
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
