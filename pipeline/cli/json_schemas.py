"""The JSON Schemas of scenario and study files, for editors.

pydantic generates a schema from the models. This module adds what pydantic cannot know: a key may
be nested, dotted or some of each, and under `grid` and `tune.search` it takes several values.

A file is only one layer of settings, so each key is checked by itself. Thus a section takes the
keys of all its models, and requires none.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import DictSchema

from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.fields import NULL, TEXT, Schema, alternatives, any_of, array, named
from gpuacs.scenario.layers.inheritance import NAMED, SECTIONS
from gpuacs.scenario.model import Scenario
from pipeline.study.settings import SERVERS, SearchSettings, SweepSettings
from pipeline.tuning.dimensions import AMOUNT, Choices, Simplex, Span

DRAFT = "http://json-schema.org/draft-07/schema#"  # the one that editors know best
ITEM = r"\[[0-9]+\].*"  # a search may name an item of a list, as in fanout[0]


class SchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def dict_schema(self, schema: DictSchema) -> Schema:
        """State what a mapping's keys may be, which pydantic omits if they have several forms."""
        keys = self.generate_inner(schema["keys_schema"]) if "keys_schema" in schema else {}
        return super().dict_schema(schema) | ({"propertyNames": keys} if "anyOf" in keys else {})


def generated(model: type[BaseModel]) -> Schema:
    """Return pydantic's schema of a model, with the models that it refers to written in place."""
    schema = model.model_json_schema(ref_template="{model}", schema_generator=SchemaGenerator)
    models = schema.pop("$defs", {})
    for each in (schema, *models.values()):
        del each["title"]  # the name of its class

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(inlined, node))
        if not isinstance(node, dict):
            return node
        node = models.get(node.get("$ref"), {}) | node
        return {key: inlined(each) for key, each in node.items() if key != "$ref"}

    return dict(inlined(schema))


def forms_of(schema: Schema) -> list[Schema]:
    """Return the alternatives that a field's schema allows, without its description."""
    if "anyOf" in schema:
        return [form for each in schema["anyOf"] for form in forms_of(each)]
    return [{key: value for key, value in schema.items() if key not in ("description", "default")}]


def entries_of(mapping: Schema) -> dict[str, Schema]:
    """Map each pattern of keys that users choose in a mapping to what such a key takes.

    If an entry is itself a mapping, one of its keys may follow its name after a dot.
    """
    entries = {p.strip("^$"): each for p, each in mapping.get("patternProperties", {}).items()}
    if isinstance(each := mapping.get("additionalProperties"), dict):
        entries[".+"] = each
    for form in forms_of(entries[".+"]) if ".+" in entries else ():
        inner = entries_of(form) or form.get("properties", {})
        if inner:
            dotted = {rf".+\.{name}": each for name, each in inner.items()}
            whole = f"(?!(?:{'|'.join(dotted)})$).+"
            return dotted | {whole: any_of(entries[".+"], NULL)}
    return entries


@dataclass
class ScenarioKey:
    """One dotted key, gathered from every model that has it."""

    sentences: dict[str, None] = field(default_factory=dict)
    defaults: list[Any] = field(default_factory=list)
    forms: list[Schema] = field(default_factory=list)  # other than a mapping of further keys
    entries: dict[str, Schema] = field(default_factory=dict)  # patterns of keys that users choose

    def described(self, *forms: Schema) -> Schema:
        return {"description": " ".join(self.sentences)} | any_of(*forms)

    @property
    def default(self) -> Schema:
        """Its default, if that is a plain value on which all its models agree."""
        first = self.defaults[0]
        is_plain = not isinstance(first, dict | None) and all(first == d for d in self.defaults)
        return {"default": first} if is_plain else {}


@cache
def scenario_keys() -> dict[str, ScenarioKey]:
    """Return every key of a scenario, by its dotted name."""
    keys = defaultdict[str, ScenarioKey](ScenarioKey)

    def gather(model: Schema, prefix: str) -> None:
        for name, schema in model["properties"].items():
            key = keys[prefix + name]
            key.defaults.append(schema.get("default"))
            if "description" in schema:
                key.sentences[schema["description"]] = None
            for form in forms_of(schema):
                if entries := entries_of(form):
                    key.entries |= entries
                elif "properties" in form:
                    gather(form, f"{prefix}{name}.")
                elif form not in key.forms:
                    key.forms.append(form)

    gather(generated(Scenario), "")
    return dict(keys)


def keys_below(heading: str) -> dict[str, str]:
    """Map each key under a heading, as it is written there, to its full name."""
    prefix = heading and f"{heading}."
    return {key.removeprefix(prefix): key for key in scenario_keys() if key.startswith(prefix)}


def entries_below(heading: str) -> dict[str, Schema]:
    """Map each pattern of keys that users choose under a heading to what such a key takes."""
    prefixes = {alternatives([f"{short}."]): key for short, key in keys_below(heading).items()}
    return {
        prefix + names: entry
        for prefix, key in (prefixes | ({"": heading} if heading else {})).items()
        for names, entry in scenario_keys()[key].entries.items()
    }


def ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def headings(heading: str, place: str, of_entry: Callable[[Schema], Schema]) -> list[Schema]:
    """Return the schema of the mapping under a heading, or none if it has no keys below it.

    Args:
        heading: A dotted key, or "" for the top.
        place: Where the mapping stands: in a "scenario", a "grid" or a "search".
        of_entry: Turns the schema of one value into that of what this place takes.
    """
    keys, entries = keys_below(heading), entries_below(heading)
    if not keys and not entries:
        return []
    patterns = {f"^{names}$": of_entry(entry) for names, entry in entries.items()}
    if place == "grid":  # keys that are joined by commas
        key = "|".join([alternatives(keys), *entries])
        patterns[f"^(?=.*,)(?:(?:{key})(?: *, *|$))+$"] = {"type": ["array", "object"]}
    elif place == "search":
        patterns[f"^{alternatives(keys)}{ITEM}$"] = ref("domain")
    if place != "scenario":
        keys.pop("seed", None)  # repetitions vary it
    properties = {short: ref(f"{place}.{key}") for short, key in keys.items()}
    closed = {"type": "object", "additionalProperties": False}
    return [closed | {"properties": properties, "patternProperties": patterns}]


def scenario_definitions() -> dict[str, Schema]:
    definitions = {}
    for name, key in scenario_keys().items():
        forms = [*headings(name, "scenario", dict), *key.forms]
        is_heading = tuple(name.split(".")) in (*SECTIONS, *NAMED, ("slurm", "parameters"))
        forms += [NULL] if is_heading and NULL not in forms else []  # with nothing under it
        definitions[f"scenario.{name}"] = key.described(*forms) | key.default
    return definitions


def scenario_schema() -> Schema:
    return headings("", "scenario", dict)[0] | {"definitions": scenario_definitions()}


def axis_of(value: Schema) -> Schema:
    """Return the schema of a key's values in a grid: a list, or values with labels."""
    labelled = {"properties": {"named": named(value)}, "required": ["named"]}
    return any_of(array(value), {"type": "object", "maxProperties": 1} | labelled)


def domain_of(value: Schema) -> Schema:
    """Return the schema of a searched key's range or choices, given that of one value."""
    parts = {"low": value, "high": value, "choice": {"items": value}}
    return {"allOf": [ref("domain")], "items": value, "properties": parts}


def study_definitions() -> dict[str, Schema]:
    domain = any_of(array(AMOUNT, 2, 2), generated(Span), generated(Choices), generated(Simplex))
    definitions = scenario_definitions() | {"domain": domain}
    definitions["scenario"] = headings("", "scenario", dict)[0]
    for name, key in scenario_keys().items():
        value = ref(f"scenario.{name}")
        definitions[f"grid.{name}"] = key.described(
            axis_of(value), *headings(name, "grid", axis_of)
        )
        searched = [domain_of(value), *headings(name, "search", domain_of)]
        searched += [{"const": "simplex"}] if name == "scheduler.weights" else []
        definitions[f"search.{name}"] = key.described(*searched)
    return definitions


def completed(model: Schema, **forms: list[Schema]) -> dict[str, Schema]:
    """Return a study model's keys, with these forms for some, and null for the optional ones."""
    keys = {}
    for name, schema in model["properties"].items():
        allowed = forms.get(name) or [form for form in forms_of(schema) if form != NULL]
        null = [] if name in model.get("required", ()) else [NULL]
        notes = {key: schema[key] for key in ("description", "default") if schema.get(key)}
        keys[name] = notes | any_of(*allowed, *null)
    return keys


def study_schema() -> Schema:
    sweep, search = generated(SweepSettings), generated(SearchSettings)
    varied = alternatives(key for key in scenario_keys() if key != "seed")
    searched = "|".join([f"{varied}(?:{ITEM})?", *entries_below("")])
    goal = any_of(
        {"enum": [*REPORTED, SERVERS]},
        {"type": "string", "pattern": f"^(?:{searched}|p[0-9.]+_delay)$"},
    )
    tune = search["properties"]["tune"]
    tune["properties"] = completed(
        tune,
        search=[headings("", "search", domain_of)[0] | {"minProperties": 1}],
        maximize=[goal, array(goal, 0)],
        minimize=[goal, array(goal, 0)],
    )
    keys = completed(
        sweep,
        base=[ref("scenario"), TEXT],
        variants=[{"type": "object", "additionalProperties": any_of(ref("scenario"), NULL)}],
        grid=headings("", "grid", axis_of),
    )
    sweep_only = [key for key in keys if key not in search["properties"]]
    return {
        "type": "object",
        "properties": keys | {"tune": tune},
        "additionalProperties": False,
        "dependencies": {"tune": {"properties": dict.fromkeys(sweep_only, False)}},
        "definitions": study_definitions(),
    }


SCHEMAS = {"scenario": scenario_schema, "study": study_schema}


def text_of(kind: str) -> str:
    """Return the schema of a "scenario" or a "study" as JSON."""
    if kind not in SCHEMAS:
        raise InputError(f"{quoted(kind)} is not a kind of file. {suggestion(kind, SCHEMAS)}")
    return json.dumps({"$schema": DRAFT, "title": f"gpuacs {kind}"} | SCHEMAS[kind](), indent=2)
