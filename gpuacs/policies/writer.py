"""Writing a policy out as one module, with the functions, constants and imports that it uses.

That module is all that is hashed, saved and sent to workers. Neither simpler way would do:

- The user's own files would have to run again on each worker, whole script and all, and their text
  misses a value that was read from a data file.
- A cloudpickle differs from one process to the next if it holds a class or a set, so sweeps would
  not resume. Nobody can read it, and it can crash another version of Python.
"""

import ast
import io
import marshal
import math
import pickle
import sys
import sysconfig
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from gpuacs.errors import InputError
from gpuacs.policies import functions

MAX_CHARACTERS = 2**22
MARSHAL_FORMAT = 2  # later formats give other bytes from one process to the next


def is_function(value: Any) -> bool:
    return isinstance(functions.without_partial(undecorated(value)), FunctionType)


def is_installed(module: str | None) -> bool:
    """Return whether a module belongs to Python or a library, so that workers can import it."""
    if (top := (module or "").partition(".")[0]) in (*sys.stdlib_module_names, "gpuacs"):
        return top != "__main__"
    path = Path(getattr(sys.modules.get(top), "__file__", None) or "")
    is_in_library = path.is_relative_to(sysconfig.get_path("purelib"))
    return is_in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def import_path(value: Any) -> tuple[str, str] | None:
    """Return the module and name of a library's function or class, and None for anything else."""
    name = getattr(value, "__name__", None) if callable(value) else None
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if name and module and is_installed(module):
        return (module, name) if getattr(sys.modules.get(module), name, None) is value else None
    return None


def undecorated(value: Any) -> Any:
    """Return the function under a decorator such as `numba.njit` or `functools.cache`."""
    if type(value) is partial:
        plain = undecorated(value.func)
        return value if plain is value.func else partial(plain, *value.args, **value.keywords)
    is_decorated = type(value).__module__.partition(".")[0] in ("numba", "functools", "numpy")
    if not is_decorated or not callable(value) or import_path(value):
        return value
    return getattr(value, "py_func", None) or getattr(value, "__wrapped__", value)


def rename(node: ast.FunctionDef, old: str, new: str) -> bool:
    """Rename a variable throughout a function. Return False if that could change its meaning."""
    variables = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
    arguments = [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]
    declared = (each.names for each in ast.walk(node) if isinstance(each, ast.Global))
    arguments += [name for names in declared for name in names]
    if old in arguments or new in (*arguments, *(each.id for each in variables)):
        return False
    for each in variables:
        each.id = new if each.id == old else each.id
    return True


class LibraryPickler(pickle.Pickler):
    """Refuses the user's own classes and functions, of which a pickle would hold only the names."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and not is_installed(value.__module__):
            raise pickle.PicklingError
        return NotImplemented


class ModuleWriter:
    """Collects imports and definitions, each after those that it uses."""

    def __init__(self, location: str, texts: Mapping[str, str]) -> None:
        self.location, self.texts = location, texts
        self.defined: dict[str, Any] = {}
        self.imports: set[str] = set()
        self.blocks: list[tuple[str, dict[int, str]]] = []  # text, and the locations of its lines

    def source(self) -> tuple[str, dict[int, str]]:
        """Return the module's text, and the user's FILE:LINE for its lines."""
        source = "".join(f"{line}\n" for line in sorted(self.imports))
        locations = {0: self.location}
        for text, lines in self.blocks:
            source += "\n" if source else ""
            locations |= {source.count("\n") + line: where for line, where in lines.items()}
            source += f"{text}\n"
        if len(source) > MAX_CHARACTERS:
            raise self.error(f"with its data, is over the limit of {MAX_CHARACTERS:,} characters")
        return source, locations

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.location}: {cause}")

    def imported(self, module: str) -> str:
        self.imports.add(f"import {module}")
        return module

    def define(self, name: str, value: Any) -> str:
        """Define a value and return its name, with underscores added if another value has it."""
        value = undecorated(value)
        while self.defined.get(name, value) is not value:
            name += "_"
        if name in self.defined:
            return name
        self.defined[name] = value
        if isinstance(value, ModuleType):
            if not is_installed(module := value.__name__):
                raise self.error(
                    f"uses the module {module}, which workers may lack. Import what it needs by "
                    f"name, as in: from {module} import helper"
                )
            self.imports.add(f"import {module}" + f" as {name}" * (module != name))
        elif path := import_path(value):
            self.imports.add(f"from {path[0]} import {path[1]}" + f" as {name}" * (path[1] != name))
        elif isinstance(value, FunctionType):
            self.define_function(name, value)
        elif is_function(value):
            self.define_partial(name, value)
        else:
            self.define_value(name, value)
        return name

    def define_value(self, name: str, value: Any) -> None:
        self.blocks.append((f"{name} = {self.expression(value, name)}", {}))

    def define_function(self, name: str, function: FunctionType) -> None:
        if node := self.definition(name, function):
            self.blocks.append(self.written(node, function))
        else:
            self.define_from_bytecode(name, function)

    def definition(self, name: str, function: FunctionType) -> ast.FunctionDef | None:
        """Define all that a function uses, and return its own syntax tree if it has source."""
        node = functions.definition_of(function, self.texts)
        for used, value in functions.nonlocal_values(function).items():
            if used == "__class__":  # for super(); the class's body gives it again
                continue
            if (new := self.define(used, value)) != used and not (node and rename(node, used, new)):
                raise self.error(
                    f"its functions use two different things named {used}. Rename one."
                )
        if not node:
            return None

        def default(value: Any) -> ast.expr:
            return ast.parse(self.expression(value, name), mode="eval").body

        by_name, node.name = function.__kwdefaults__ or {}, name
        node.args.defaults = [default(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            default(by_name[each.arg]) if each.arg in by_name else None
            for each in node.args.kwonlyargs
        ]
        return functions.without_closure(node, function)

    def written(self, node: ast.FunctionDef, function: FunctionType) -> tuple[str, dict[int, str]]:
        """Return a definition's text, and the user's FILE:LINE for each of its statements."""
        text, file = ast.unparse(node), function.__code__.co_filename
        written, original = (
            [each.lineno for each in ast.walk(tree) if isinstance(each, ast.stmt)]
            for tree in (ast.parse(text), node)
        )
        lines = zip(written, original, strict=False)
        return text, {new: f"{file}:{old}" for new, old in lines}

    def define_from_bytecode(self, name: str, function: FunctionType) -> None:
        """Define a function that has no source. Another version of Python refuses to load it."""
        code, types, version = function.__code__, self.imported("types"), sys.version_info[:2]
        contents = ("" if each == "__class__" else each for each in code.co_freevars)
        cells = "".join(f"{types}.CellType({each}), " for each in contents)
        text = (
            f"assert {self.imported('sys')}.version_info[:2] == {version}, "
            f"'needs Python {version}'\n"
            f"{name} = {types}.FunctionType({self.imported('marshal')}.loads("
            f"{marshal.dumps(code, MARSHAL_FORMAT)!r}), globals(), None, "
            f"{self.expression(function.__defaults__, name)}, ({cells}))\n"
            f"{name}.__kwdefaults__ = {self.expression(function.__kwdefaults__, name)}"
        )
        self.blocks.append((text, {}))

    def define_partial(self, name: str, given: Any) -> None:
        """Define a `functools.partial` as an ordinary function, which Numba can compile."""
        taken, passed = [], [self.expression(each, name) for each in given.args]
        for each in functions.arguments_of(given):
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise self.error(f"{name} is a partial of a function with *args or **kwargs")
            is_named = each.kind == each.KEYWORD_ONLY
            if is_named and "*" not in taken:
                taken.append("*")
            has_default = each.default is not each.empty
            taken.append(
                f"{each.name}={self.expression(each.default, name)}" if has_default else each.name
            )
            passed.append(f"{each.name}={each.name}" if is_named else each.name)
        callee = self.define(f"_{name}", given.func)
        text = f"def {name}({', '.join(taken)}):\n    return {callee}({', '.join(passed)})"
        self.blocks.append((text, {}))

    def expression(self, value: Any, name: str) -> str:
        """Return source that gives the value, which is or belongs to the variable `name`."""
        kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind in (type(None), bool, int, float, str, bytes):
            return repr(value)
        if kind in (tuple, list, set, frozenset):
            items = [f"{self.expression(each, name)}, " for each in value]
            text = "".join(items if kind in (tuple, list) else sorted(items)).rstrip()
            return f"({text})" if kind is tuple else f"{kind.__name__}([{text}])"
        if kind is dict:
            return f"dict({self.expression(list(value.items()), name)})"
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            numbers = self.expression(value.tolist(), name)
            return f"{self.imported('numpy')}.array({numbers}, '{value.dtype}')[()]"
        if is_function(value) or import_path(value):
            return self.define(f"_{name}_{len(self.defined)}", value)
        return self.record(value, name) or self.pickled(value, name)

    def record(self, value: Any, name: str) -> str | None:
        """Return source for a user's enum, named tuple or dataclass, without its methods.

        A dataclass becomes a named tuple, which Numba can compile.
        """
        kind = value if isinstance(value, type) else type(value)
        if import_path(kind):
            return None
        if isinstance(value, Enum):
            return f"{self.define(kind.__name__, kind)}[{value.name!r}]"
        if issubclass(kind, Enum):
            base = "IntEnum" if issubclass(kind, int) else "Enum"
            members = self.expression({n: m.value for n, m in kind.__members__.items()}, name)
            mixin = ", type=str" if issubclass(kind, str) else ""
            return f"{self.imported('enum')}.{base}({kind.__name__!r}, {members}{mixin})"
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            names, defaults = kind._fields, tuple(getattr(kind, "_field_defaults", {}).values())
        elif is_dataclass(kind) and value is not kind:
            names, defaults = tuple(each.name for each in fields(kind)), ()
        else:
            return None
        if any(each.startswith("_") for each in names):
            return None
        made = f"{self.imported('collections')}.namedtuple({kind.__name__!r}, {names}, "
        made += f"defaults={self.expression(defaults, name)})"
        if value is kind:
            return made
        return made + self.expression(tuple(getattr(value, each) for each in names), name)

    def pickled(self, value: Any, name: str) -> str:
        """Return source that unpickles a library's object, such as a Polars expression."""
        try:
            LibraryPickler(content := io.BytesIO(), protocol=4).dump(value)
        except Exception:  # an object's own hooks may raise anything
            raise self.error(
                f"uses {name}, a {type(value).__name__} that cannot be sent to workers. Use "
                "numbers, text, tuples, lists, dicts, enums, arrays, Polars objects and functions."
            ) from None
        return f"{self.imported('pickle')}.loads({content.getvalue()!r})"
