"""The schemas of plain values. Patterns keep to what Python and JavaScript read alike."""

from collections.abc import Iterable
from typing import Any

from gpuacs.text import units

Schema = dict[str, Any]

DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
NULL: Schema = {"type": "null"}
TEXT: Schema = {"type": "string", "minLength": 1}
NAME: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}


def alternatives(words: Iterable[str]) -> str:
    return "(?:{})".format("|".join(word.replace(".", r"\.") for word in words))


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def either(*schemas: Schema) -> Schema:
    flat = [each for one in schemas for each in (one["anyOf"] if [*one] == ["anyOf"] else [one])]
    return {"anyOf": flat} if len(flat) > 1 else flat[0]


def one_of(names: Iterable[str]) -> Schema:
    return {"enum": list(names)}


def text_like(pattern: str) -> Schema:
    return {"type": "string", "pattern": pattern}


def number(least: float, most: float) -> Schema:
    """A number in quotes is that number."""
    bounds = {"minimum": least, "maximum": most}
    return {"type": ["number", "string"], **bounds, "pattern": f"^[-+]?{DIGITS}$"}


def whole(least: int, most: int) -> Schema:
    return number(least, most) | {"type": ["integer", "string"]}


def amount(dimension: units.Dimension) -> Schema:
    spellings = dict.fromkeys(each for unit in dimension.units for each in (unit, unit.lower()))
    unit = alternatives(filter(None, spellings))
    advice = {"patternErrorMessage": f"Write it like {dimension.examples}."}  # editors show this
    if bare := dimension.units.get(""):
        return number(0, dimension.most // bare) | {"pattern": rf"^\+?{DIGITS} *{unit}?$"} | advice
    return either(text_like(rf"^(?:0|\+?{DIGITS} *{unit})$") | advice, {"const": 0})


def list_of(item: Schema, least: int = 1, most: int | None = None) -> Schema:
    limit = {} if most is None else {"maxItems": most}
    return {"type": "array", "items": item, "minItems": least} | limit


def one_or_more(item: Schema) -> Schema:
    return either(item, list_of(item))


def range_of(end: Schema) -> Schema:
    return either(end, list_of(end, 2, 2))


def mapping(properties: dict[str, Schema], *required: str) -> Schema:
    closed = {"type": "object", "properties": properties, "additionalProperties": False}
    return closed | ({"required": list(required)} if required else {})


def described(description: str, value: Schema) -> Schema:
    """Draft 7 ignores whatever stands beside a reference."""
    return {"description": description} | ({"allOf": [value]} if "$ref" in value else value)


TRUTH_WORDS = (spell(word) for word in units.TRUTHS for spell in (str, str.title, str.upper))
COMMON = {
    "cores": amount(units.CPU),
    "memory": amount(units.MEMORY),
    "bandwidth": amount(units.BANDWIDTH),
    "time": amount(units.TIME),
    "truth": whole(0, 1)
    | {"type": ["boolean", "integer", "string"]}
    | {"pattern": f"^{alternatives(dict.fromkeys(TRUTH_WORDS))}$"},
}
CORES, MEMORY, BANDWIDTH, TIME, TRUTH = map(ref, COMMON)
