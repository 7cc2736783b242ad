"""Collecting violations, and describing them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any

import polars as pl

from gpuacs.audit.amounts import SECONDS, UNITS, Unit
from gpuacs.errors import quoted

EXAMPLES = 10  # of each check

REQUEST = "request {request}"
CONTAINER = "request {request}, container {container}"
LINK = "request {request}, link {source} to {target}"
SERVER = "server {server}"
CABLE = "physical link {source}-{target}"


@dataclass
class Violations:
    """The number of violations of one rule, with descriptions of the first few."""

    count: int = 0
    examples: list[str] = field(default_factory=list)

    def add(self, subject: str, time: int, words: str) -> None:
        self.count += 1
        if len(self.examples) < EXAMPLES:
            self.examples.append(f"{subject}, at {SECONDS.show(time)}: {words}")


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. `count` is None if it could not be made."""

    check: str
    claim: str
    count: int | None
    examples: list[str]


def finding(check: str, claim: str, found: Iterable[Violations]) -> Finding:
    """Combine a check's violations. Rules give examples in turn, so that none hides another."""
    rules = list(found)
    turns = chain.from_iterable(zip_longest(*(rule.examples for rule in rules)))
    examples = list(islice(filter(None, turns), EXAMPLES))
    return Finding(check, claim, sum(rule.count for rule in rules), examples)


def shown(value: Any, unit: Unit | None) -> str:
    return unit.show(value) if unit and isinstance(value, int) else quoted(value)


def violations(rows: pl.DataFrame, template: str, units: dict[str, Unit] = UNITS) -> Violations:
    """Count each row as a violation, described by a template that names columns in braces."""
    examples = [
        template.format_map({name: shown(value, units.get(name)) for name, value in row.items()})
        for row in rows.head(EXAMPLES).iter_rows(named=True)
    ]
    return Violations(rows.height, examples)


def check_rules(
    table: pl.DataFrame, subject: str, rules: Mapping[str, pl.Expr], units: dict[str, Unit] = UNITS
) -> Iterator[Violations]:
    """Yield the violations of each rule by a table's rows.

    `rules` maps the description of a violation to the condition that finds it. A condition that is
    null finds nothing.
    """
    broken = table.select(rule.alias(str(index)) for index, rule in enumerate(rules.values()))
    for words, rows in zip(rules, broken.iter_columns(), strict=True):
        if rows.any():
            yield violations(table.filter(rows), f"{subject}: {words}", units)
