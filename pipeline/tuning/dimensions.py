"""What one searched key may be. Each turns the sampler's coordinates into a setting's value."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.scenario.layers import WEIGHTS, Key
from gpuacs.scenario.scheduler import Weights
from gpuacs.text import units
from gpuacs.text.document import Place, dotted
from pipeline.study.labels import as_text, brief

AMOUNTS = (units.BANDWIDTH, units.MEMORY, units.TIME, units.CPU)
FORMS = ("low", "high", "step", "log", "choice", "simplex")
SHAPES = "[low, high], {low: 1, high: 9, step: 2, log: false}, {choice: [a, b]} or simplex"
CHOICE_ADVICE = "To choose among values, write {choice: [a, b, c]}."
LARGEST = 10**18
SHARE_DIGITS = 4


def magnitude(value: object, kind: units.Dimension | None) -> Fraction:
    """In the unit of a bare number: cores or seconds, and else bytes or bit/s."""
    if kind:
        return Fraction(kind.parse(value), kind.units.get("", 1))
    return Fraction(str(units.plain_number(value, -LARGEST, LARGEST)))


def kind_of(*values: object) -> units.Dimension | None:
    """None for plain numbers. Raises a ValueError unless they are amounts of one kind."""
    for kind in (None, *AMOUNTS):
        with suppress(ValueError):
            for value in values:
                magnitude(value, kind)
            return kind
    raise ValueError(f"{quoted(values)} are not numbers, nor amounts of one kind")


def as_number(value: object) -> float | None:
    with suppress(ValueError):
        return float(magnitude(value, kind_of(value)))
    return None


@dataclass(frozen=True)
class Span:
    """One coordinate, from 0 to 1."""

    ends: tuple[Any, Any]  # as they were written
    kind: units.Dimension | None
    step: Fraction | None
    is_log: bool

    @property
    def sizes(self) -> list[int]:
        return [0]

    @property
    def bounds(self) -> list[Fraction]:
        return [magnitude(end, self.kind) for end in self.ends]

    def samples(self) -> list[Any]:
        return list(self.ends)

    def __str__(self) -> str:
        steps = f", in steps of {self.spelled(self.step)}" if self.step else ""
        return "{} to {}".format(*self.ends) + steps + ", on a log scale" * self.is_log

    def spelled(self, number: Fraction) -> Any:
        if self.kind:
            return self.kind.spell(round(number * self.kind.units.get("", 1)))
        return int(number) if number.denominator == 1 else float(number)

    def value(self, coordinates: Sequence[float]) -> Any:
        (share,), (low, high) = coordinates, self.bounds
        if self.step:
            high -= (high - low) % self.step
        margin = self.step / 2 if self.step else 0  # so that the ends are as likely as the rest
        first, last = float(low - margin), float(high + margin)
        number = first + share * (last - first)
        if self.is_log:
            first = max(first, float(low) / 2)
            number = first * (last / first) ** share
        if self.step:
            rounded = low + round((number - low) / self.step) * self.step
        else:  # to about a thousandth, in figures that people would write
            scale = min(last - first, number) if self.is_log else last - first
            quantum = Fraction(10) ** math.floor(math.log10(scale) - 3)
            rounded = round(number / quantum) * quantum
        return self.spelled(min(max(rounded, low), high))


@dataclass(frozen=True)
class Choices:
    """One coordinate, the place in the list."""

    values: list[Any]

    @property
    def sizes(self) -> list[int]:
        return [len(self.values)]

    def samples(self) -> list[Any]:
        return self.values

    def __str__(self) -> str:
        return f"one of {', '.join(map(brief, self.values))}"

    def value(self, coordinates: Sequence[float]) -> Any:
        return self.values[int(coordinates[0])]


@dataclass(frozen=True)
class Simplex:
    """Shares that add up to 1. Even coordinates from 0 to 1 give every mixture the same chance."""

    names: list[str]

    @property
    def sizes(self) -> list[int]:
        return [0] * len(self.names)

    def samples(self) -> list[Any]:
        return [self.value([0.5] * len(self.names))]

    def __str__(self) -> str:
        return f"shares of {', '.join(self.names)} that add up to 1"

    def value(self, coordinates: Sequence[float]) -> Any:
        draws = [-math.log(min(max(each, 1e-9), 1 - 1e-9)) for each in coordinates]
        shares = [round(draw / sum(draws), SHARE_DIGITS) for draw in draws]
        shares[shares.index(max(shares))] = round(max(shares) + 1 - sum(shares), SHARE_DIGITS)
        return dict(zip(self.names, shares, strict=True))


@dataclass(frozen=True)
class SearchedKey:
    path: tuple[str | int, ...]  # a number in it picks an item of a list
    domain: Span | Choices | Simplex
    place: Place

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def is_hardware(self) -> bool:
        """Whether it counts a machine's cores, GPUs or servers."""
        is_machine = self.path[0] in ("datacenter", "virtualization")
        return is_machine and self.path[-1] in ("cpu", "gpu", "count")

    @property
    def key(self) -> Key:
        """The setting that holds it: for an item, the whole list."""
        names = [*self.path, 0]
        return tuple(map(str, names[: [type(part) for part in names].index(int)]))


def path_of(name: str) -> tuple[str | int, ...]:
    parts = re.findall(r"\[(\d{1,6})\]|((?:(?!\[\d{1,6}\])[^.])+)", name.strip())
    return tuple(int(index) if index else word for index, word in parts)


def read_span(given: Mapping[str, Any], place: Place) -> Span:
    if missing := [end for end in ("low", "high") if given.get(end) is None]:
        raise ValueError(f"has no {missing[0]} end")
    ends, step = (given["low"], given["high"]), given.get("step")
    try:
        kind = kind_of(*ends, *([] if step is None else [step]))
    except ValueError as error:
        raise ValueError(f"{error}. {CHOICE_ADVICE}") from None
    try:
        is_log = units.truth(given.get("log", False))
    except ValueError as error:
        raise place.at("log").error(str(error)) from None
    span = Span(ends, kind, None if step is None else magnitude(step, kind), is_log)
    low, high = span.bounds
    if float(low) >= float(high):
        raise ValueError(f"{quoted(ends)} is not a range: the low end comes first, and is lower")
    if is_log and low <= 0:
        raise ValueError("a log scale needs a low end above 0")
    if span.step is not None and not 0 < span.step <= high - low:
        raise place.at("step").error("must be above 0, and no longer than the range")
    return span


def distinct(given: Any, what: str) -> list[Any]:
    if not isinstance(given, list | tuple | range) or len(given) < 2:
        raise ValueError(f"{quoted(given)} is not a list of two or more {what}")
    text, count = Counter(map(as_text, given)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"lists {quoted(text)} more than once")
    return list(given)


def read_domain(path: tuple[str | int, ...], given: Any, place: Place) -> Span | Choices | Simplex:
    if given == "simplex":
        if path != WEIGHTS:
            raise ValueError("needs the names of its shares, as in {simplex: [near, roomy]}")
        return Simplex(list(Weights.model_fields))
    if isinstance(given, list | tuple):
        if len(given) != 2:
            raise ValueError(f"is not [low, high]. {CHOICE_ADVICE}")
        return read_span({"low": given[0], "high": given[1]}, place)
    if not isinstance(given, Mapping):
        advice = " A fixed value goes under base." if isinstance(given, Real) else ""
        raise ValueError(f"{quoted(given)} is not {SHAPES}.{advice}")
    for key in given:
        if key not in FORMS:
            raise place.at(str(key)).error(f"unknown key. {suggestion(key, FORMS)}")
        if key in ("choice", "simplex") and len(given) > 1:
            raise ValueError(f"{key} takes no other key beside it")
    if "choice" in given:
        return Choices(distinct(given["choice"], "values"))
    if "simplex" in given:
        return Simplex(list(map(as_text, distinct(given["simplex"], "names"))))
    return read_span(given, place)


def is_heading(given: Any) -> bool:
    """Whether it holds further keys, as `datacenter` does in datacenter: {k: [4, 8]}."""
    if not isinstance(given, Mapping) or not given or given.keys() & set(FORMS):
        return False
    return any(isinstance(v, Mapping | list | tuple) or v == "simplex" for v in given.values())


def read_dimensions(given: Any, place: Place, prefix: str = "") -> list[SearchedKey]:
    if not isinstance(given, Mapping) or not given:
        raise place.error("needs a mapping from keys to ranges, as in scheduler.weights: simplex")
    found = []
    for name, inner in given.items():
        path, at = path_of(f"{prefix}.{name}"), place.at(str(name))
        if is_heading(inner):
            found += read_dimensions(inner, at, f"{prefix}.{name}")
        elif not path or isinstance(path[0], int):
            raise at.error("is not a key of a scenario")
        elif path[0] == "seed":
            raise at.error("is not searched: every trial meets the same seeds")
        else:
            try:
                found.append(SearchedKey(path, read_domain(path, inner, at), at))
            except InputError:
                raise
            except ValueError as error:
                raise at.error(str(error)) from None
    return found
