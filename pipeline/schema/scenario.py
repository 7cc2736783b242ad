"""The schema of a scenario, in which every key may be nested, dotted or some of each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from gpuacs.scenario.fields import Section
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.topologies import TOPOLOGIES, Topology
from pipeline.schema.settings import SETTINGS
from pipeline.schema.values import (
    COMMON,
    NULL,
    Schema,
    alternatives,
    described,
    either,
    mapping,
    ref,
)

ROOT = ""


def models_in(annotation: Any) -> Iterator[type[Section]]:
    """But for those in lists, whose keys cannot be dotted."""
    if annotation is Topology:
        yield from TOPOLOGIES.values()
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    elif get_origin(annotation) is not tuple:
        for each in get_args(annotation):
            yield from models_in(each)


def fields_by_key(model: type[Section] = Scenario) -> dict[str, list[FieldInfo]]:
    """A key has a field in each model that takes it."""
    found = defaultdict(list)
    for name, field in model.model_fields.items():
        found[name].append(field)
        for inner in models_in(field.annotation):
            for key, fields in fields_by_key(inner).items():
                found[f"{name}.{key}"] += fields
    return dict(found)


def keys_below(heading: str) -> dict[str, str]:
    """Each as it is written under the heading, and in full."""
    prefix = heading and f"{heading}."
    return {key.removeprefix(prefix): key for key in SETTINGS if key.startswith(prefix)}


def entries_below(heading: str) -> dict[str, Schema]:
    """Patterns of the keys that the user chooses, and what each takes."""
    prefixes = {alternatives([f"{short}."]): key for short, key in keys_below(heading).items()}
    return {
        prefix + SETTINGS[key].entry_names: entry
        for prefix, key in (prefixes | ({"": heading} if heading else {})).items()
        if (entry := SETTINGS[key].entry) is not None
    }


def is_heading(key: str) -> bool:
    return bool(keys_below(key) or entries_below(key))


def keyed(heading: str, family: str, of_entry: Callable[[Schema], Schema]) -> Schema:
    """The keys under a heading, each of which takes what its family's definition says."""
    named = {short: ref(f"{family}.{key}") for short, key in keys_below(heading).items()}
    chosen = {f"^{names}$": of_entry(entry) for names, entry in entries_below(heading).items()}
    return mapping(named) | {"patternProperties": chosen}


def default_of(fields: list[FieldInfo]) -> Schema:
    """Only a plain one, on which all the key's models agree."""
    first, *others = (field.default for field in fields)
    is_plain = isinstance(first, str | int | float | tuple)
    return {"default": first} if is_plain and all(each == first for each in others) else {}


def definition(key: str, fields: list[FieldInfo]) -> Schema:
    setting = SETTINGS[key]
    forms = [keyed(key, "scenario", dict)] if is_heading(key) else []
    forms += [setting.value] if setting.value else []
    is_section = is_heading(key) and "." not in key  # a heading with nothing under it says nothing
    if is_section or any(field.default is None for field in fields):
        forms.append(NULL)
    return described(setting.description, either(*forms)) | default_of(fields)


def definitions() -> dict[str, Schema]:
    fields = fields_by_key()
    each = {f"scenario.{key}": definition(key, fields[key]) for key in SETTINGS}
    return {"scenario": keyed(ROOT, "scenario", dict)} | each | COMMON


def schema() -> Schema:
    found = definitions()
    return {"title": "gpuacs scenario", **found.pop("scenario"), "definitions": found}
