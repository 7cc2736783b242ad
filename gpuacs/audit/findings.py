"""Violations, and their wording."""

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
    """Any number of breaches of one rule, with the first few in words."""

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
    """Rules take turns to give examples, so that a common breach does not hide a rare one."""
    rules = list(found)
    turns = chain.from_iterable(zip_longest(*(rule.examples for rule in rules)))
    examples = list(islice(filter(None, turns), EXAMPLES))
    return Finding(check, claim, sum(rule.count for rule in rules), examples)


def shown(value: Any, unit: Unit | None) -> str:
    return unit.show(value) if unit and isinstance(value, int) else quoted(value)


def violations(rows: pl.DataFrame, template: str, units: dict[str, Unit] = UNITS) -> Violations:
    """One for each row. The template names columns in braces."""
    examples = [
        template.format_map({name: shown(value, units.get(name)) for name, value in row.items()})
        for row in rows.head(EXAMPLES).iter_rows(named=True)
    ]
    return Violations(rows.height, examples)


def breaches(
    table: pl.DataFrame, subject: str, rules: Mapping[str, pl.Expr], units: dict[str, Unit] = UNITS
) -> Iterator[Violations]:
    """`rules` maps the words for a breach to the condition that finds it. Null is no breach."""
    broken = table.select(rule.alias(str(index)) for index, rule in enumerate(rules.values()))
    for words, rows in zip(rules, broken.iter_columns(), strict=True):
        if rows.any():
            yield violations(table.filter(rows), f"{subject}: {words}", units)
