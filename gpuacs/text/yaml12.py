"""Reading and writing YAML 1.2, with libyaml as the parser and the emitter.

Values are built straight from the parser's events. PyYAML's loaders first compose a tree of nodes,
which takes over ten times the memory, and they refuse an anchor that is defined again.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import Any

import yaml

from gpuacs import memory
from gpuacs.errors import LineError, quoted

MAX_DEPTH = 32
MAX_STREAM_DEPTH = 128  # the schemas among Kubernetes manifests go deeper than anything of ours
TOO_DEEP = "is nested deeper than the limit of {}"
MAX_ALIASED_VALUES = 10_000_000
ALIASED_VALUE_BYTES = 450  # each repeat becomes a record of its own

KeyPath = tuple[str | int, ...]
RepeatedKeys = dict[KeyPath, bool]  # each key that is given twice, and whether its values differ

CONSTANTS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
INTEGER = re.compile(r"([-+]?[0-9]{1,100}|0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100})\Z")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?\Z")
ALLOWED_TAGS = (None, "!", "tag:yaml.org,2002:str")
COMMON_MISTAKES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\xa0": "A no-break space is on this line or just above it: type an ordinary one.",
    "^```": "Remove the lines of ```.",
    "^ *//": "A comment starts with #, not //.",
    r"(^|[:-] +)\{\{": "If this is a template, render it first.",
}


class YamlError(LineError):
    """A fault in a YAML text."""


class SpelledInt(int):
    """An integer that remembers its spelling, since 007 may be a name."""

    spelling: str


class SpelledFloat(float):
    """A float that remembers its spelling, since 1.10 may be a name."""

    spelling: str


@lru_cache(maxsize=1024)
def plain_scalar(text: str) -> Any:
    """Return the value of an unquoted scalar. Unlike in YAML 1.1, `no` is text and 010 is ten."""
    number: Any
    if INTEGER.match(text):
        number = int(text, 0 if text[1:2] in ("x", "o") else 10)
    elif FLOAT.match(text):
        number = float(text)
    else:
        return CONSTANTS.get(text, text)
    if str(number) != text:
        number = SpelledInt(number) if isinstance(number, int) else SpelledFloat(number)
        number.spelling = text
    return number


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


@dataclass
class ValueBuilder:
    """Builds lists, scalars and dicts with text keys from a parser's events."""

    events: Iterator[Any]
    max_depth: int
    lines: dict[KeyPath, int] | None
    repeated: RepeatedKeys | None
    anchors: dict[str, Any] = field(default_factory=dict)
    aliased_values: int = 0
    alias_line: int = 0  # of the last
    measured: dict[int, tuple[int, int, Any]] = field(default_factory=dict)  # by the value's id

    def value(self, event: Any, path: KeyPath) -> Any:
        """Build the value that begins with this event."""
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, path)
        if event.tag not in ALLOWED_TAGS:
            raise YamlError(line_of(event), f"the tag {quoted(event.tag)} is not supported")
        if len(path) > self.max_depth:
            raise YamlError(line_of(event), TOO_DEEP.format(self.max_depth))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else plain_scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(path)
        else:
            value = self.mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def sequence(self, path: KeyPath) -> list[Any]:
        """Build a list, or the list of a stream's documents."""
        items: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            if isinstance(event, yaml.NodeEvent):
                if self.lines is not None:
                    self.lines[*path, len(items)] = line_of(event)
                items.append(self.value(event, (*path, len(items))))
        return items

    def mapping(self, path: KeyPath) -> dict[str, Any]:
        """Build a dict, with the keys that `<<` merges into it."""
        entries: dict[str, Any] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise YamlError(line_of(event), "a key must be plain text")
            key = intern(event.value)  # a large file repeats a few keys
            if key in entries and self.repeated is None:
                raise YamlError(line_of(event), f"the key {quoted(key)} is given twice")
            if self.lines is not None:
                self.lines[*path, key] = line_of(event)
            value = self.value(next(self.events), key_path := (*path, key))
            if self.repeated is not None and key in entries:
                self.repeated[key_path] = self.repeated.get(key_path) or value != entries[key]
            entries[key] = value
        if "<<" not in entries:
            return entries
        merged = entries.pop("<<")
        parents = merged if isinstance(merged, list) else [merged]
        if not all(isinstance(parent, dict) for parent in parents):
            raise YamlError(line_of(event), "<< takes a mapping or a list of them")
        return {key: value for each in (*parents[::-1], entries) for key, value in each.items()}

    def alias(self, event: Any, path: KeyPath) -> Any:
        """Return an anchor's value, which counts against the limits as if it were written out."""
        if event.anchor not in self.anchors:
            raise YamlError(line_of(event), f"*{event.anchor} has no anchor that ends before it")
        size, depth = self.measure(value := self.anchors[event.anchor])
        if len(path) + depth > self.max_depth:
            raise YamlError(line_of(event), TOO_DEEP.format(self.max_depth))
        self.aliased_values, self.alias_line = self.aliased_values + size, line_of(event)
        if self.aliased_values > MAX_ALIASED_VALUES:
            cause = f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise YamlError(line_of(event), cause)
        return value

    def measure(self, value: Any) -> tuple[int, int]:
        """Return how many values a value holds, itself included, and how deep they lie."""
        if not value or not isinstance(value, dict | list):
            return 1, 0
        if id(value) not in self.measured:
            parts = value.values() if isinstance(value, dict) else value
            sizes, depths = zip(*map(self.measure, parts), strict=True)
            # Keeping the value stops another from getting its id.
            self.measured[id(value)] = 1 + sum(sizes), 1 + max(depths), value
        return self.measured[id(value)][:2]

    def only_document(self) -> Any:
        """Build the stream's one document. Empty ones do not count."""
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if found is not None:
                    raise YamlError(line_of(event), "a second document begins; a file holds one")
                found = value
        return found


def syntax_error(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    """Word the parser's error, with advice if a common mistake is on or just above its line."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    cause = f"is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    nearby = text.split("\n", line)[max(0, line - 3) : line]
    for mistake, advice in COMMON_MISTAKES.items():
        if any(re.search(mistake, each) for each in nearby):
            return YamlError(line, f"{cause}. {advice}")
    if "mapping values are not allowed" in cause:
        cause += ". Check this line's indent, and that the key above it has no stray value."
    return YamlError(line, cause)


def load(
    text: str,
    *,
    many: bool = False,
    lines: dict[KeyPath, int] | None = None,
    repeated: RepeatedKeys | None = None,
) -> Any:
    """Parse a YAML text. Raises a YamlError.

    Args:
        text: The text.
        many: Return a list of all its documents. Otherwise it must hold only one.
        lines: Receives the line of each key and list item, as far as the text can be parsed.
        repeated: Receives the keys that are given twice, of which the last then counts.
            Without it, such a key is an error.
    """
    max_depth = MAX_STREAM_DEPTH if many else MAX_DEPTH
    try:
        builder = ValueBuilder(yaml.parse(text, yaml.CSafeLoader), max_depth, lines, repeated)
        loaded = builder.sequence(()) if many else builder.only_document()
    except yaml.MarkedYAMLError as error:
        fault = syntax_error(error, text)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has its own limit
            fault = YamlError(fault.line, TOO_DEEP.format(max_depth))
        raise fault from None
    except (yaml.YAMLError, UnicodeError):
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        raise YamlError(line, "holds a control character, so it is not YAML text") from None
    if lines is None and (cause := memory.shortage(builder.aliased_values * ALIASED_VALUE_BYTES)):
        raise YamlError(builder.alias_line, f"the values that aliases repeat {cause}")
    return loaded


class Dumper(yaml.CSafeDumper):
    """Writes no aliases, and a list without mappings on one line."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=is_flat)


Dumper.add_representer(list, Dumper.represent_list)
Dumper.add_representer(tuple, Dumper.represent_list)
Dumper.add_representer(SpelledInt, lambda dumper, number: dumper.represent_int(int(number)))
Dumper.add_representer(SpelledFloat, lambda dumper, number: dumper.represent_float(float(number)))
# These make it quote text that only YAML 1.2 takes for a number, such as 1e3.
Dumper.add_implicit_resolver("tag:yaml.org,2002:int", INTEGER, None)
Dumper.add_implicit_resolver("tag:yaml.org,2002:float", FLOAT, None)


def dump(data: Any) -> str:
    """Write data as YAML that `load` reads back unchanged."""
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**20)
