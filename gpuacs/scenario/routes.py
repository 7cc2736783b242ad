"""The setting `workload.route`: rules that send a trace's jobs to partitions."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from gpuacs.errors import quoted, suggestion
from gpuacs.scenario.fields import NAME, Parser, amount, any_of, array, errors_at, list_of, whole
from gpuacs.text.units import CPU, TIME
from gpuacs.text.validation import FieldError
from gpuacs.workload.reading import Route

Rule = tuple[tuple[str, Any], ...]  # its keys and values, as pairs so that it can be hashed


def names(given: Any) -> tuple[str, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    return tuple(list_of(NAME, "names").parse(listed))


NAMES = Parser(names, any_of(NAME.schema, array(NAME.schema)))
KEYS = {
    "partition": NAME,
    **dict.fromkeys(("from", "users", "accounts", "qos"), NAMES),
    "max_walltime": amount(TIME),
    "max_nodes": whole(1, 2**31 - 1),
    "max_cpu": amount(CPU),
}
MEANINGS = {
    "partition": "Where a job goes if it meets all the conditions of this rule.",
    "from": "The job was submitted to one of these partitions.",
    "users": "The job belongs to one of these users.",
    "accounts": "The job belongs to one of these accounts.",
    "qos": "The job has one of these QOS.",
    "max_walltime": "The job's walltime is no longer than this.",
    "max_nodes": "The job asks for no more nodes than this.",
    "max_cpu": "The job asks for no more cores than this.",
}


def rule(given: Any) -> Rule:
    if isinstance(given, tuple) and all(isinstance(each, tuple) for each in given):
        given = dict(given)
    if not isinstance(given, dict) or "partition" not in given:
        example = "{partition: debug, max_walltime: 30min}"
        raise ValueError(f"{quoted(given)} is not a rule with a partition, such as {example}")
    if unknown := [key for key in given if key not in KEYS]:
        raise FieldError((str(unknown[0]),), f"unknown key. {suggestion(unknown[0], KEYS)}")
    pairs = []
    for key in filter(given.__contains__, KEYS):
        with errors_at(key):
            pairs.append((key, KEYS[key].parse(given[key])))
    return tuple(pairs)


RULE_SCHEMA = {
    "type": "object",
    "properties": {key: KEYS[key].schema | {"description": MEANINGS[key]} for key in KEYS},
    "required": ["partition"],
    "additionalProperties": False,
}
RULES = list_of(Parser(rule, RULE_SCHEMA), "rules")


def spelled(rules: tuple[Rule, ...]) -> list[dict[str, Any]]:
    return [{k: list(v) if isinstance(v, tuple) else v for k, v in each} for each in rules]


Routes = Annotated[
    tuple[Rule, ...],
    PlainValidator(RULES.parse),
    PlainSerializer(spelled),
    WithJsonSchema(RULES.schema),
]


def as_route(given: Rule) -> Route:
    """Convert a rule's amounts to the engine's units."""
    units = {"max_walltime": TIME, "max_cpu": CPU}
    values = {key: units[key].parse(value) if key in units else value for key, value in given}
    return Route(str(values.pop("partition")), values)
