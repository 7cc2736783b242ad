"""The values that one searched key may take: a range, a choice or shares that add up to 1.

Each kind turns the sampler's coordinates into a value. Its `sizes` has an item for each coordinate:
the number of choices, or 0 for one that runs from 0 to 1. Its `samples` are validated ahead.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from numbers import Real
from typing import Annotated, Any, Self

from pydantic import WithJsonSchema, model_validator

from gpuacs.errors import quoted
from gpuacs.scenario.fields import DIGITS, NAME, Parser, Truth, array, errors_at, setting
from gpuacs.scenario.layers import WEIGHTS, Key
from gpuacs.scenario.scheduler import Weights
from gpuacs.text import units
from gpuacs.text.document import Place, dotted
from gpuacs.text.validation import FieldError
from pipeline.study.labels import as_text, brief
from pipeline.study.settings import StudySection

AMOUNTS = (units.BANDWIDTH, units.MEMORY, units.TIME, units.CPU)
SHAPES = "[low, high], {low: 1, high: 9, step: 2, log: false}, {choice: [a, b]} or simplex"
CHOICE_ADVICE = "To choose among values, write {choice: [a, b, c]}."
LARGEST = 10**18
SHARE_DIGITS = 4

AMOUNT = {"type": ["number", "string"], "pattern": f"^[-+]?{DIGITS} *[A-Za-z/]*$"}
Amount = Annotated[Any, WithJsonSchema(AMOUNT)]  # its unit depends on the searched key


def magnitude(value: object, kind: units.Dimension | None) -> Fraction:
    """Return an amount in cores, seconds, bytes or bit/s, or a plain number as it is."""
    if kind:
        return Fraction(kind.parse(value), kind.units.get("", 1))
    return Fraction(str(units.plain_number(value, -LARGEST, LARGEST)))


def kind_of(*values: object) -> units.Dimension | None:
    """Return the kind of amount that all the values are, or None if they are plain numbers."""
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


class Span(StudySection):
    """A range of numbers or amounts."""

    low: Amount = setting(..., "The low end of the range, which is included.")
    high: Amount = setting(..., "The high end of the range, which is included.")
    step: Amount | None = setting(
        None, "Tries only the values that are a multiple of this above the low end."
    )
    log: Truth = setting(False, "Draws the values on a logarithmic scale.")

    @model_validator(mode="after")
    def is_a_range(self) -> Self:
        if self.low is None or self.high is None:
            raise ValueError(f"has no {'low' if self.low is None else 'high'} end")
        try:
            low, high = self.bounds
        except ValueError as error:
            raise ValueError(f"{error}. {CHOICE_ADVICE}") from None
        if float(low) >= float(high):
            ends = quoted(self.samples())
            raise ValueError(f"{ends} is not a range: the low end comes first, and is lower")
        if self.log and low <= 0:
            raise ValueError("a log scale needs a low end above 0")
        if self.step is not None and not 0 < self.step_size <= high - low:
            raise FieldError(("step",), "must be above 0, and no longer than the range")
        return self

    @cached_property
    def kind(self) -> units.Dimension | None:
        return kind_of(self.low, self.high, *([] if self.step is None else [self.step]))

    @property
    def step_size(self) -> Fraction:
        """The step's magnitude, or 0 if there is none."""
        return magnitude(self.step or 0, self.kind)

    def with_step(self, step: Fraction) -> Self:
        return self.model_copy(update={"step": self.spelled(step)})

    @property
    def sizes(self) -> list[int]:
        return [0]

    @property
    def bounds(self) -> list[Fraction]:
        return [magnitude(end, self.kind) for end in (self.low, self.high)]

    def samples(self) -> list[Any]:
        return [self.low, self.high]

    def __str__(self) -> str:
        steps = f", in steps of {self.spelled(self.step_size)}" if self.step else ""
        return f"{self.low} to {self.high}" + steps + ", on a log scale" * self.log

    def spelled(self, number: Fraction) -> Any:
        """Return a magnitude as a user would write it."""
        if self.kind:
            return self.kind.spell(round(number * self.kind.units.get("", 1)))
        return int(number) if number.denominator == 1 else float(number)

    def value(self, coordinates: Sequence[float]) -> Any:
        (share,), (low, high), step = coordinates, self.bounds, self.step_size
        if step:
            high -= (high - low) % step
        margin = step / 2 if step else 0  # so that the ends are as likely as the rest
        first, last = float(low - margin), float(high + margin)
        number = first + share * (last - first)
        if self.log:
            first = max(first, float(low) / 2)
            number = first * (last / first) ** share
        if step:
            rounded = low + round((number - low) / step) * step
        else:  # to about a thousandth, in figures that people would write
            scale = min(last - first, number) if self.log else last - first
            quantum = Fraction(10) ** math.floor(math.log10(scale) - 3)
            rounded = round(number / quantum) * quantum
        return self.spelled(min(max(rounded, low), high))


def distinct(given: Any, what: str) -> list[Any]:
    if not isinstance(given, list | tuple | range) or len(given) < 2:
        raise ValueError(f"{quoted(given)} is not a list of two or more {what}")
    text, count = Counter(map(as_text, given)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"lists {quoted(text)} more than once")
    return list(given)


class Choices(StudySection):
    """A list of values, of any kind."""

    choice: Annotated[list[Any], Parser(partial(distinct, what="values"), array({}, 2))] = setting(
        ..., "Tries each of these values."
    )

    @property
    def sizes(self) -> list[int]:
        return [len(self.choice)]

    def samples(self) -> list[Any]:
        return self.choice

    def __str__(self) -> str:
        return f"one of {', '.join(map(brief, self.choice))}"

    def value(self, coordinates: Sequence[float]) -> Any:
        return self.choice[int(coordinates[0])]


def share_names(given: Any) -> list[str]:
    return list(map(as_text, distinct(given, "names")))


class Simplex(StudySection):
    """Shares that add up to 1, drawn so that every mixture has the same chance."""

    simplex: Annotated[list[str], Parser(share_names, array(NAME.schema, 2))] = setting(
        ..., "The names of the shares, which become keys below the searched one."
    )

    @property
    def names(self) -> list[str]:
        return self.simplex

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


FORMS = {*Span.model_fields, *Choices.model_fields, *Simplex.model_fields}


@dataclass(frozen=True)
class SearchedKey:
    """A key of the scenario, or an item of a list in it, and the values that it may take."""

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
        """The key of the setting that holds it. For an item, that is the whole list's."""
        names = [*self.path, 0]
        return tuple(map(str, names[: [type(part) for part in names].index(int)]))


def path_of(name: str) -> tuple[str | int, ...]:
    """Split a key such as datacenter.server[0].cpu into its names and indices."""
    parts = re.findall(r"\[(\d{1,6})\]|((?:(?!\[\d{1,6}\])[^.])+)", name.strip())
    return tuple(int(index) if index else word for index, word in parts)


def domain_of(path: tuple[str | int, ...], given: Any) -> Span | Choices | Simplex:
    """Validate a searched key's values with the model that their form chooses."""
    if given == "simplex":
        if path != WEIGHTS:
            raise ValueError("needs the names of its shares, as in {simplex: [near, roomy]}")
        return Simplex(simplex=list(Weights.model_fields))
    if isinstance(given, list | tuple):
        if len(given) != 2:
            raise ValueError(f"is not [low, high]. {CHOICE_ADVICE}")
        return Span(low=given[0], high=given[1])
    if not isinstance(given, Mapping):
        advice = " A fixed value goes under base." if isinstance(given, Real) else ""
        raise ValueError(f"{quoted(given)} is not {SHAPES}.{advice}")
    for key, model in (("choice", Choices), ("simplex", Simplex)):
        if key in given:
            if len(given) > 1:
                raise ValueError(f"{key} takes no other key beside it")
            return model.model_validate(given)
    return Span.model_validate(given)


def is_heading(given: Any) -> bool:
    """Tell whether it holds further keys, as `datacenter` does in datacenter: {k: [4, 8]}."""
    if not isinstance(given, Mapping) or not given or given.keys() & FORMS:
        return False
    return any(isinstance(v, Mapping | list | tuple) or v == "simplex" for v in given.values())


def read_dimensions(given: Any, place: Place, prefix: str = "") -> list[SearchedKey]:
    """Read the keys of `tune.search`, which may be nested or dotted."""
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
                with errors_at():
                    found.append(SearchedKey(path, domain_of(path, inner), at))
            except FieldError as error:
                raise at.at(*error.key).error(error.cause) from None
    return found
