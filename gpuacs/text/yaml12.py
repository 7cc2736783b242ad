"""YAML 1.2 from libyaml's events.

PyYAML's own loader follows version 1.1, where `no` is false and `010` is 8; it also keeps the last
of two equal keys, and recurses without limit. Pure-Python 1.2 loaders are too slow for workloads.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from gpuacs.errors import LineError, quoted

MAX_DEPTH = 32
MAX_STREAM_DEPTH = 128  # the schemas among Kubernetes manifests go deeper than anything of ours
TOO_DEEP = "is nested deeper than the limit of {}"
MAX_ALIASED_VALUES = 10_000_000

KeyPath = tuple[str | int, ...]
Repeats = dict[KeyPath, bool]  # the keys that are given twice, and whether their values differ

WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
INTEGER = re.compile(r"[-+]?[0-9]{1,100}|0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
STRING_TAGS = ("!", "tag:yaml.org,2002:str")
SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\xa0": "A no-break space is on this line or just above it: type an ordinary one.",
    "^```": "Remove the lines of ```.",
    "^ *//": "A comment starts with #, not //.",
    r"(^|[:-] +)\{\{": "If this is a template, render it first.",
}


class YamlError(LineError):
    pass


class SpelledInt(int):
    """A number that remembers its spelling, since 007 and 1.10 may be names."""

    spelling: str


class SpelledFloat(float):
    spelling: str


def spelled(kind: type[SpelledInt | SpelledFloat], number: Any, text: str) -> Any:
    if str(number) != text:
        number = kind(number)
        number.spelling = text
    return number


def plain_scalar(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if INTEGER.fullmatch(text):
        return spelled(SpelledInt, int(text, 0 if text[1:2] in ("x", "o") else 10), text)
    return spelled(SpelledFloat, float(text), text) if FLOAT.fullmatch(text) else text


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


class Builder:
    """Builds dicts with string keys, lists and scalars, and notes each value's line if asked.

    A key that is given twice is an error, unless there are `repeats` to note it in.
    """

    def __init__(
        self,
        events: Iterator[Any],
        lines: dict[KeyPath, int] | None,
        repeats: Repeats | None,
        most: int,
    ) -> None:
        self.events, self.lines, self.repeats, self.most_depth = events, lines, repeats, most
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, its size and its height
        self.built = self.aliased = self.deepest = 0

    def value(self, event: Any, path: KeyPath) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, path)
        if event.tag and event.tag not in STRING_TAGS:
            raise YamlError(line_of(event), f"the tag {quoted(event.tag)} is not supported")
        size_before, deepest_before = self.built + self.aliased, self.deepest
        self.built, self.deepest = self.built + 1, 0
        self.reach(event, len(path))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else plain_scalar(event.value)
        else:
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self.sequence(path) if is_list else self.mapping(path)
        if event.anchor:
            size = self.built + self.aliased - size_before
            self.anchors[event.anchor] = value, size, self.deepest - len(path)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def reach(self, event: Any, depth: int) -> None:
        if depth > self.most_depth:
            raise YamlError(line_of(event), TOO_DEEP.format(self.most_depth))
        self.deepest = max(self.deepest, depth)

    def alias(self, event: Any, path: KeyPath) -> Any:
        if event.anchor not in self.anchors:
            raise YamlError(line_of(event), f"*{event.anchor} has no anchor that ends before it")
        value, size, height = self.anchors[event.anchor]
        self.reach(event, len(path) + height)
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            cause = f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise YamlError(line_of(event), cause)
        return value

    def sequence(self, path: KeyPath) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            if self.lines is not None:
                self.lines[*path, len(items)] = line_of(event)
            items.append(self.value(event, (*path, len(items))))
        return items

    def mapping(self, path: KeyPath) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise YamlError(line_of(key), "a key must be plain text")
            if key.value in entries and self.repeats is None:
                raise YamlError(line_of(key), f"the key {quoted(key.value)} is given twice")
            if self.lines is not None:
                self.lines[*path, key.value] = line_of(key)
            value = self.value(next(self.events), place := (*path, key.value))
            if self.repeats is not None and key.value in entries:
                self.repeats[place] = self.repeats.get(place) or value != entries[key.value]
            entries[key.value] = value
        if "<<" in entries:
            merged = entries.pop("<<")
            for inherited in merged if isinstance(merged, list) else [merged]:
                if not isinstance(inherited, dict):
                    raise YamlError(line_of(key), "<< takes a mapping or a list of them")
                entries = inherited | entries
        return entries

    def only_document(self) -> Any:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if found is not None:
                    raise YamlError(line_of(event), "a second document begins; a file holds one")
                found = value
        return found

    def all_documents(self) -> list[Any]:
        found: list[Any] = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if self.lines is not None:
                    self.lines[len(found),] = line_of(event)
                found.append(self.value(event, (len(found),)))
        return found


def advice(text: str, line: int, cause: str) -> str:
    """The parser may notice a fault some lines after it."""
    nearby = text.split("\n", line)[max(0, line - 3) : line]
    for mark, fix in SLIPS.items():
        if any(re.search(mark, each) for each in nearby):
            return f". {fix}"
    if "mapping values are not allowed" in cause:
        return ". Check this line's indent, and that the key above it has no stray value."
    return ""


def load(
    text: str,
    lines: dict[KeyPath, int] | None = None,
    many: bool = False,
    repeats: Repeats | None = None,
) -> Any:
    most_depth = MAX_STREAM_DEPTH if many else MAX_DEPTH
    try:
        events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        builder = Builder(events, lines, repeats, most_depth)
        return builder.all_documents() if many else builder.only_document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # the scanner looks ahead of the builder
            raise YamlError(line, TOO_DEEP.format(most_depth)) from None
        cause = f"is not valid YAML: {error.problem}"
        if error.context_mark and error.context_mark.line + 1 != line:
            cause += f" ({error.context}, from line {error.context_mark.line + 1})"
        raise YamlError(line, cause + advice(text, line, cause)) from None
    except (yaml.YAMLError, UnicodeError):
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        raise YamlError(line, "holds a control character, so it is not YAML text") from None


class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Writes lists of scalars on one line, and quotes any text that version 1.2 reads otherwise."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, SpelledInt | SpelledFloat):
            data = data.real
        if isinstance(data, list | tuple):
            flat = not any(isinstance(item, dict) for item in data)
            return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)
        if isinstance(data, str) and plain_scalar(data) != data:
            return self.represent_scalar("tag:yaml.org,2002:str", data, style="'")
        return super().represent_data(data)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**20)
