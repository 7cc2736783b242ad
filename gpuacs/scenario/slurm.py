"""The `slurm` section: a site's own files, and changes to what they say."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import ConfigDict, PlainSerializer, model_validator

from gpuacs.errors import quoted, suggestion
from gpuacs.formats.slurm import SlurmPaths
from gpuacs.formats.slurm.keys import OPTION_LISTS, PARAMETERS, PARTITION, Keys
from gpuacs.formats.slurm.values import as_text
from gpuacs.scenario.fields import (
    TEXT,
    Parser,
    Schema,
    Section,
    absolute_path,
    any_of,
    array,
    errors_at,
    list_of,
    named,
    setting,
)
from gpuacs.text.validation import FieldError

Value = str | int | float | bool
PATH = Parser(absolute_path, TEXT)
SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
VALUE = any_of(SCALAR, array(SCALAR, 0))


class Overrides(Mapping[str, Any]):
    """A mapping that cannot change, so that settings which hold one can be hashed."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = dict(given)

    def __getitem__(self, key: str) -> Any:
        return self._given[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    def __repr__(self) -> str:
        return repr(self._given)

    def plain(self) -> dict[str, Any]:
        return {k: v.plain() if isinstance(v, Overrides) else v for k, v in self.items()}


def plainest(value: object) -> Value:
    """Return one spelling for a whole number or a list, so that equal settings compare equal."""
    if isinstance(value, list | tuple):
        return ",".join(as_text(plainest(each)) for each in value)
    if not isinstance(value, Value):
        raise ValueError(f"{quoted(value)} is not a value of slurm.conf. Write it as text.")
    if isinstance(value, str) and value.isascii() and value.isdigit() and value[0] != "0":
        return int(value) if len(value) < 19 else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def items_of(given: object) -> list[tuple[str, Any]]:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{quoted(given)} is not a mapping")
    return [(str(key), value) for key, value in (given or {}).items()]


def overrides(given: object, *tables: Keys) -> Overrides:
    """Check each key and its value. Of two spellings the later counts, and null drops a key."""
    found: dict[str, Value | None] = {}
    for name, value in items_of(given):
        with errors_at(name):
            keys = next((each for each in tables if each.proper(name)), None)
            if keys is None:
                known = [key for each in tables for key in each.parsers]
                raise ValueError(f"unknown key. {suggestion(name, known)}")
            key = str(keys.proper(name))
            found[key] = plain = None if value is None else plainest(value)
            if plain not in (None, "") and key in keys.parsers:
                keys.parsers[key](as_text(plain))
    return Overrides({key: found[key] for key in sorted(found) if found[key] is not None})


def parameter_overrides(given: object) -> Overrides:
    return overrides(given, PARAMETERS, *OPTION_LISTS.values())


def partition_overrides(given: object) -> Overrides:
    found = {}
    for name, keys in items_of(given):
        with errors_at(name):
            if keys is not None:
                found[name] = overrides(keys, PARTITION)
    return Overrides(dict(sorted(found.items())))


def paths(given: object) -> tuple[str, ...]:
    listed = given if isinstance(given, list | tuple) else [given]
    return tuple(list_of(PATH, "paths").parse(listed))


def schema_of(*tables: Keys) -> Schema:
    """Return a schema that offers the modelled keys to an editor, and allows any other."""
    keys = [key for each in tables for key in each.modelled]
    described = {key: VALUE | {"description": f"Overrides Slurm's {key}."} for key in keys}
    return named(VALUE) | {"properties": described}


AS_DICT = PlainSerializer(Overrides.plain)
File = Annotated[str, PATH]
Files = Annotated[tuple[str, ...], Parser(paths, any_of(TEXT, array(TEXT)))]
Parameters = Annotated[
    Any, Parser(parameter_overrides, schema_of(PARAMETERS, *OPTION_LISTS.values())), AS_DICT
]
Partitions = Annotated[Any, Parser(partition_overrides, named(schema_of(PARTITION))), AS_DICT]


class SlurmSettings(Section):
    model_config = ConfigDict(validate_default=True)

    conf: File | None = setting(
        None, "The site's slurm.conf, which sets the data centre and the scheduler."
    )
    accounts: Files | None = setting(
        None, "One or more files of accounts and QOS: sacctmgr's dump, listings or commands."
    )
    reservations: File | None = setting(
        None, "The output of scontrol show reservation, or create reservation commands."
    )
    usage: File | None = setting(
        None, "The output of sshare -a -P, which gives the usage when the run begins."
    )
    parameters: Parameters = setting(
        {},
        "Overrides keys of slurm.conf, and options in SchedulerParameters or PriorityFlags.",
    )
    partitions: Partitions = setting(
        {}, "Adds or changes partitions by name, in the keys of slurm.conf."
    )

    @model_validator(mode="after")
    def names_nodes_only_with_conf(self) -> Self:
        cause = "needs slurm.conf, which defines the nodes"
        if not self.conf and self.reservations:
            raise FieldError(("reservations",), cause)
        for name, keys in self.partitions.items():
            if not self.conf and "Nodes" in keys:
                raise FieldError(("partitions", name, "Nodes"), cause)
        return self

    @property
    def files(self) -> SlurmPaths:
        return SlurmPaths(self.conf, self.accounts, self.reservations, self.usage)
