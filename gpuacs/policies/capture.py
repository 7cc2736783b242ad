"""Writing out a policy with the functions, constants and imports that it uses.

That source is all that is hashed, saved and sent to workers. So a run's id follows a constant
wherever it came from, and a worker never runs the rest of the user's script.
"""

import ast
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
from gpuacs.policies.code import Code
from gpuacs.policies.definitions import definition, outside_values, rename
from gpuacs.policies.signatures import arguments_of, inner, parameters_of, where

MAX_CHARACTERS = 2**22
SAFE_MARSHAL = 2  # later formats give other bytes from one process to the next


def is_installed(module: str | None) -> bool:
    """Whether a worker can be expected to import it."""
    if (top := (module or "").partition(".")[0]) in (*sys.stdlib_module_names, "gpuacs"):
        return top != "__main__"
    path = Path(getattr(sys.modules.get(top), "__file__", None) or "")
    is_in_library = path.is_relative_to(sysconfig.get_path("purelib"))
    return is_in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def importable(value: Any) -> tuple[str, str] | None:
    """The module and name of a library's function or class."""
    name = getattr(value, "__name__", None) if callable(value) else None
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    if name and module and is_installed(module):
        return (module, name) if getattr(sys.modules.get(module), name, None) is value else None
    return None


def bare(value: Any) -> Any:
    """A function without Numba's decorator, or that of a cache."""
    if type(value) is partial:
        plain = bare(value.func)
        return value if plain is value.func else partial(plain, *value.args, **value.keywords)
    is_decorated = type(value).__module__.partition(".")[0] in ("numba", "functools", "numpy")
    if not is_decorated or not callable(value) or importable(value):
        return value
    return getattr(value, "py_func", None) or getattr(value, "__wrapped__", value)


def is_function(value: Any) -> bool:
    return isinstance(inner(bare(value)), FunctionType)


class Capture:
    def __init__(self, origin: str, texts: Mapping[str, str]) -> None:
        self.origin, self.texts = origin, texts
        self.values: dict[str, Any] = {}
        self.imports: set[str] = set()
        self.parts: list[tuple[str, dict[int, str]]] = []  # text, and the origins of its lines

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")

    def module(self, name: str) -> str:
        self.imports.add(f"import {name}")
        return name

    def expression(self, value: Any, name: str) -> str:
        kind = type(value)
        if kind in (type(None), bool, int, str, bytes) or (kind is float and math.isfinite(value)):
            return repr(value)
        if kind is float:
            return f"float('{value}')"
        if kind in (tuple, list, set, frozenset):
            items = [f"{self.expression(each, name)}, " for each in value]
            inner = "".join(items if kind in (tuple, list) else sorted(items)).rstrip()
            return f"({inner})" if kind is tuple else f"{kind.__name__}([{inner}])"
        if kind is dict:
            return f"dict({self.expression(list(value.items()), name)})"
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            numbers = self.expression(value.tolist(), name)
            return f"{self.module('numpy')}.array({numbers}, '{value.dtype}')[()]"
        if is_function(value) or importable(value):
            self.bind(unused := f"_{name}_{len(self.values)}", value)
            return unused
        return self.record(value, name) or self.pickled(value, name)

    def record(self, value: Any, name: str) -> str | None:
        """A user's enum, named tuple or dataclass, without its methods."""
        kind = value if isinstance(value, type) else type(value)
        if importable(kind):
            return None
        if isinstance(value, Enum):
            return f"{self.bind_anew(kind.__name__, kind)}[{value.name!r}]"
        if issubclass(kind, Enum):
            base = "IntEnum" if issubclass(kind, int) else "Enum"
            members = self.expression({n: m.value for n, m in kind.__members__.items()}, name)
            mixin = ", type=str" * issubclass(kind, str)
            return f"{self.module('enum')}.{base}({kind.__name__!r}, {members}{mixin})"
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            names, defaults = kind._fields, tuple(getattr(kind, "_field_defaults", {}).values())
        elif is_dataclass(kind) and value is not kind:
            names, defaults = tuple(each.name for each in fields(kind)), ()
        else:
            return None
        if any(each.startswith("_") for each in names):
            return None
        made = f"{self.module('collections')}.namedtuple({kind.__name__!r}, {names}, "
        made += f"defaults={self.expression(defaults, name)})"
        if value is kind:
            return made
        return made + self.expression(tuple(getattr(value, each) for each in names), name)

    def pickled(self, value: Any, name: str) -> str:
        try:
            content = pickle.dumps(value, protocol=4)
            if is_installed(
                value.__module__ if isinstance(value, type) else type(value).__module__
            ):
                return f"{self.module('pickle')}.loads({content!r})"
        except Exception:  # an object's own hooks may raise anything
            pass
        raise self.fault(
            f"uses {name}, a {type(value).__name__} that cannot be sent to workers. Use numbers, "
            "text, tuples, lists, dicts, enums, arrays, Polars objects and functions."
        )

    def bind_anew(self, name: str, value: Any) -> str:
        """Under another name if that one is taken, as by two closures or modules."""
        value = bare(value)
        while self.values.get(name, value) is not value:
            name += "_"
        self.bind(name, value)
        return name

    def bind(self, name: str, value: Any) -> None:
        value = bare(value)
        if name in self.values:
            if self.values[name] is not value:
                raise self.fault(
                    f"its functions use two different things named {name}. Rename one."
                )
            return
        self.values[name] = value
        if isinstance(value, ModuleType):
            if not is_installed(own := value.__name__):
                raise self.fault(
                    f"uses the module {own}, which workers may lack. Import what it needs by "
                    f"name, as in: from {own} import helper"
                )
            self.imports.add(f"import {own}" + f" as {name}" * (own != name))
        elif found := importable(value):
            self.imports.add(
                "from {} import {}".format(*found) + f" as {name}" * (found[1] != name)
            )
        elif isinstance(value, FunctionType):
            self.define(name, value)
        elif is_function(value):
            self.define_partial(name, value)
        else:
            self.parts.append((f"{name} = {self.expression(value, name)}", {}))

    def define(self, name: str, function: FunctionType) -> None:
        node = definition(function, self.texts)
        for used, value in outside_values(function).items():
            if (new := self.bind_anew(used, value)) != used:
                is_free = node and not any(getattr(n, "id", "") == new for n in ast.walk(node))
                if not (node and is_free and rename(node, used, new)):
                    self.bind(used, value)  # which refuses it
        if not node:
            return self.define_by_bytecode(name, function)

        def default(value: Any) -> Any:
            return ast.parse(self.expression(value, name), mode="eval").body

        by_name, node.name = function.__kwdefaults__ or {}, name
        node.args.defaults = [default(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            default(by_name[each.arg]) if each.arg in by_name else None
            for each in node.args.kwonlyargs
        ]
        text, file = ast.unparse(node), function.__code__.co_filename
        written, original = (
            [each.lineno for each in ast.walk(tree) if isinstance(each, ast.stmt)]
            for tree in (ast.parse(text), node)
        )
        lines = zip(written, original, strict=False)
        return self.parts.append((text, {new: f"{file}:{old}" for new, old in lines}))

    def define_partial(self, name: str, given: Any) -> None:
        taken, passed = [], [self.expression(each, name) for each in given.args]
        for each in arguments_of(given):
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise self.fault(f"{name} is a partial of a function with *args or **kwargs")
            is_named = each.kind == each.KEYWORD_ONLY
            taken += ["*"] * (is_named and "*" not in taken)
            has_default = each.default is not each.empty
            taken.append(
                each.name + (f"={self.expression(each.default, name)}" if has_default else "")
            )
            passed.append(f"{each.name}={each.name}" if is_named else each.name)
        callee = self.bind_anew(f"_{name}", given.func)
        text = f"def {name}({', '.join(taken)}):\n    return {callee}({', '.join(passed)})"
        self.parts.append((ast.unparse(ast.parse(text)), {}))

    def define_by_bytecode(self, name: str, function: FunctionType) -> None:
        code, types, version = function.__code__, self.module("types"), sys.version_info[:2]
        cells = "".join(f"{types}.CellType({each}), " for each in code.co_freevars)
        text = (
            f"assert {self.module('sys')}.version_info[:2] == {version}, 'needs Python {version}'\n"
            f"{name} = {types}.FunctionType({self.module('marshal')}.loads("
            f"{marshal.dumps(code, SAFE_MARSHAL)!r}), globals(), None, "
            f"{self.expression(function.__defaults__, name)}, ({cells}))\n"
            f"{name}.__kwdefaults__ = {self.expression(function.__kwdefaults__, name)}"
        )
        self.parts.append((text, {}))

    def source(self) -> tuple[str, dict[int, str]]:
        source, origins = "".join(f"{line}\n" for line in sorted(self.imports)), {0: self.origin}
        for text, lines in self.parts:
            source += "\n" * bool(source)
            origins |= {source.count("\n") + line: origin for line, origin in lines.items()}
            source += f"{text}\n"
        if len(source) > MAX_CHARACTERS:
            raise self.fault(f"with its data, is over the limit of {MAX_CHARACTERS:,} characters")
        return source, origins


def is_expression(value: object) -> bool:
    """A Polars expression, or several. Whoever made one has imported Polars."""
    polars, parts = sys.modules.get("polars"), value if isinstance(value, list | tuple) else [value]
    return polars is not None and bool(parts) and all(isinstance(p, polars.Expr) for p in parts)


def is_policy(value: object, kind: str) -> bool:
    return is_function(value) or (kind == "queue" and is_expression(value))


def source_of(value: Any, origin: str = "", texts: Mapping[str, str] | None = None) -> Code:
    """`texts` has the files that were run, by name, where Python's own reading would not do."""
    name = "order"
    if is_function(value):
        name, origin = inner(value).__name__.replace("<lambda>", "policy"), where(value)
    taken = Capture(origin or "the expression", texts or {})
    taken.bind(name, value)
    return Code(name, *taken.source())


def capture(
    value: Any, kind: str, origin: str = "", texts: Mapping[str, str] | None = None
) -> Code:
    code = source_of(value := bare(value), origin, texts)
    if is_function(value):
        code.parameters = parameters_of(value, kind)
    return code
