"""Writing out a dispatch in plain Python, which may use the user's own classes and their objects.

A class is written from what it holds now, and not from its text, since a notebook keeps the source
of functions only.
"""

import ast
import dataclasses
import io
import pickle
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from textwrap import indent
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from gpuacs.policies import functions
from gpuacs.policies.writer import ModuleWriter, is_installed, undecorated

MADE_BY_PYTHON = {
    *("__module__", "__doc__", "__annotations__", "__orig_bases__", "__parameters__"),
    *("__abstractmethods__", "_abc_impl", "__slotnames__", "__match_args__"),
    *("__dataclass_fields__", "__dataclass_params__"),
}
FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "compare", "kw_only")


def is_own(value: object) -> bool:
    """Whether this is a class or a function of the user's, and not of a library."""
    if isinstance(value, type) and value.__module__ == "builtins":  # as under a bare `exec`
        return any(isinstance(each, FunctionType) for each in vars(value).values())
    return isinstance(value, type | FunctionType) and not is_installed(value.__module__)


def is_written_in(kind: type, value: object) -> bool:
    """Whether this is a function that the class's own body defines with `def`."""
    if not isinstance(value, FunctionType):
        return False
    return value.__code__.co_qualname == f"{kind.__qualname__}.{value.__code__.co_name}"


def unpickled(content: bytes, own: Sequence[Any]) -> Any:
    """Load an object whose pickle refers to the user's classes and functions by their places."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return own[place]

    return Unpickler(io.BytesIO(content)).load()


class ProgramWriter(ModuleWriter):
    """Also writes classes, with their methods, and objects of them."""

    def define_value(self, name: str, value: Any) -> None:
        if not (isinstance(value, type) and is_own(value)):
            super().define_value(name, value)
        elif issubclass(value, Enum):
            self.blocks.append((f"{name} = {super().record(value, name)}", {}))
        else:
            self.define_class(name, value)

    def expression(self, value: Any, name: str) -> str:
        """Make no name that begins with two underscores, which a class's body would change."""
        return super().expression(value, name.lstrip("_") or "value")

    def record(self, value: Any, name: str) -> str | None:
        if isinstance(value, Enum):
            return super().record(value, name)
        return self.define(value.__name__, value) if is_own(value) else None

    def pickled(self, value: Any, name: str) -> str:
        own: list[Any] = []

        class Pickler(pickle.Pickler):
            def persistent_id(self, each: Any) -> int | None:
                if is_own(each) and each not in own:
                    own.append(each)
                return own.index(each) if is_own(each) else None

        try:
            Pickler(content := io.BytesIO(), protocol=4).dump(value)
        except Exception as error:  # an object's own hooks may raise anything
            raise self.error(
                f"uses {name}, a {type(value).__name__} that cannot be stored or sent to workers "
                f"({error}). Make it in the __init__ of a class that has the method schedule."
            ) from None
        load = self.define("unpickled", unpickled)
        return f"{load}({content.getvalue()!r}, {self.expression(own, name)})"

    def define_class(self, name: str, kind: type) -> None:
        bases = [self.expression(base, name) for base in kind.__bases__ if base is not object]
        members = {key: each for key, each in vars(kind).items() if key not in MADE_BY_PYTHON}
        heading, body, later = "", list[tuple[str, dict[int, str]]](), list[str]()
        if kind.__bases__ == (tuple,) and "_fields" in members:  # a named tuple
            defaults = self.expression(tuple(members["_field_defaults"].values()), name)
            made = f"({kind.__name__!r}, {members['_fields']}, defaults={defaults})"
            bases = [f"{self.imported('collections')}.namedtuple{made}"]
            members = {
                key: each
                for key, each in members.items()
                if isinstance(each, property) or is_written_in(kind, each)
            }
        elif options := vars(kind).get("__dataclass_params__"):
            given = (f"{key}={getattr(options, key)}" for key in ("eq", "order", "frozen"))
            heading = f"@{self.imported('dataclasses')}.dataclass({', '.join(given)})\n"
            body = [(line, {}) for line in self.fields_of(kind, name)]
            members = {
                key: each
                for key, each in members.items()
                if key not in {field.name for field in dataclasses.fields(kind)}
                and (not key.startswith("__") or is_written_in(kind, each))
            }
        for key, member in members.items():
            if written := self.methods_of(kind, key, member):
                body += written
            elif isinstance(member, kind):
                later.append(key)
            elif not isinstance(member, GetSetDescriptorType | MemberDescriptorType):
                body.append((f"{key} = {self.expression(member, key)}", {}))
        text, lines = f"{heading}class {name}({', '.join(bases)}):", dict[int, str]()
        for member_text, own_lines in body or [("pass", {})]:
            lines |= {text.count("\n") + 1 + line: where for line, where in own_lines.items()}
            text += "\n" + indent(member_text, "    ")
        self.blocks.append((text, lines))
        for key, member in members.items():  # a method without source has an empty cell for super()
            if "__class__" in (cells := getattr(getattr(member, "__code__", 0), "co_freevars", ())):
                place = f"{name}.{key}.__closure__[{cells.index('__class__')}]"
                if not functions.definition_of(member, self.texts):
                    self.blocks.append((f"{place}.cell_contents = {name}", {}))
        for key in later:
            self.blocks.append((f"{name}.{key} = {self.expression(members[key], key)}", {}))

    def fields_of(self, kind: type, name: str) -> Iterator[str]:
        """Yield the lines that declare a dataclass's own fields."""
        for field in dataclasses.fields(kind):
            values = {key: getattr(field, key) for key in FIELD_OPTIONS}
            options = ", ".join(
                f"{key}={self.expression(value, name)}"
                for key, value in values.items()
                if value is not dataclasses.MISSING
            )
            if field.name in vars(kind).get("__annotations__", ()):
                yield f"{field.name}: object = dataclasses.field({options})"

    def methods_of(self, kind: type, key: str, member: Any) -> list[tuple[str, dict[int, str]]]:
        """Return the definitions that make a member, or none if it is not a method."""
        parts = [("", undecorated(member))]
        if isinstance(member, property):
            parts = [("property", member.fget), (f"{key}.setter", member.fset)]
        elif isinstance(member, staticmethod | classmethod):
            parts = [(type(member).__name__, member.__func__)]
        elif isinstance(member, cached_property):
            parts = [(f"{self.imported('functools')}.cached_property", member.func)]
        found = []
        for decorator, function in parts:
            if is_written_in(kind, function) and (node := self.definition(key, function)):
                node.decorator_list = [ast.Name(decorator)] if decorator else []
                found.append(self.written(node, function))
            elif decorator and function:
                wrapped = f"{decorator}({self.expression(function, key)})"
                found.append((f"{key} = {wrapped}", {}))
        return found
