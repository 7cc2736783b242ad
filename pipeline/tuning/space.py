"""The search space: all the searched keys, over their base scenario."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import islice, permutations
from operator import getitem
from random import Random
from typing import Any

from gpuacs.errors import InputError
from gpuacs.scenario.layers import Key, Layer, leaves, resolve, starts_with
from gpuacs.scenario.model import Scenario
from gpuacs.text.document import Place, dotted
from gpuacs.text.units import CPU
from pipeline.tuning.dimensions import SearchedKey, Simplex, Span, read_dimensions

MOST_KEYS = 100
MIXTURES = 30  # of the other keys' values, with which a value is tried before it is refused

Point = list[float]  # the sampler's coordinates
Values = dict[str, Any]  # by the searched keys' names


@dataclass(frozen=True)
class Space:
    layers: list[Layer]  # the base, and the options
    dimensions: list[SearchedKey]

    @cached_property
    def base(self) -> Scenario:
        return resolve(self.layers)

    @property
    def sizes(self) -> list[int]:
        """For each coordinate, its number of choices; or 0 if it runs from 0 to 1."""
        return [size for each in self.dimensions for size in each.domain.sizes]

    def values(self, point: Sequence[float]) -> Values:
        """Turn the sampler's coordinates into a value for each searched key."""
        rest = iter(point)
        return {
            each.name: each.domain.value(list(islice(rest, len(each.domain.sizes))))
            for each in self.dimensions
        }

    def layer(self, values: Values) -> Layer:
        """Return the values as a layer of settings. A list with a searched item is set whole."""
        settings: dict[Key, tuple[Any, Place]] = {}
        for each in self.dimensions:
            value, within = values[each.name], each.path[len(each.key) :]
            if within:
                whole, _ = settings.get(each.key) or (self.list_of(each), None)
                reduce(getitem, within[:-1], whole)[within[-1]] = value
                settings[each.key] = whole, each.place
            elif isinstance(each.domain, Simplex) and isinstance(value, Mapping):
                settings |= {(*each.key, name): (v, each.place) for name, v in value.items()}
            else:
                settings[each.key] = value, each.place
        return [leaf for key, (value, at) in settings.items() for leaf in leaves(key, value, at)]

    def list_of(self, dimension: SearchedKey) -> Any:
        return deepcopy(value_at(self.base, dimension.key))

    def scenario(self, values: Values) -> Scenario:
        return resolve([*self.layers, self.layer(values)])

    def mixtures(self) -> Iterator[Values]:
        """Yield all the low ends, all the high ends, and then some random mixtures of them."""
        samples, random = {d.name: d.domain.samples() for d in self.dimensions}, Random(0)
        for end in (0, -1):
            yield {name: values[end] for name, values in samples.items()}
        for _ in range(MIXTURES if len(samples) > 1 else 0):
            yield {name: random.choice(values) for name, values in samples.items()}

    def with_value(self, dimension: SearchedKey, value: Any) -> Scenario:
        """Return some valid scenario with this value, which may suit only certain others."""
        errors = []
        for others in self.mixtures():
            try:
                return self.scenario(others | {dimension.name: value})
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def examples(self) -> list[Scenario]:
        """Return the base, and a scenario for each choice and each end of a range."""
        found = (self.with_value(d, v) for d in self.dimensions for v in d.domain.samples())
        return [self.base, *found]

    def takes(self, dimension: SearchedKey, value: Any) -> bool:
        try:
            self.with_value(dimension, value)
        except InputError:
            return False
        return True

    def stepped(self, dimension: SearchedKey) -> SearchedKey:
        """Give a step to the range of a key that takes only whole numbers, or only even ones.

        A machine's size gets whole steps too, unless an end of its range is a fraction.
        """
        if not isinstance(span := dimension.domain, Span):
            return dimension
        low, high = span.bounds
        if span.kind is CPU:  # or a step of 5m, meant as minutes, would pass for millicores
            self.with_value(dimension, f"{low * 1000}m")
        if span.step:
            self.with_value(dimension, span.spelled(low + span.step_size))
        elif low.denominator == high.denominator == 1:
            if dimension.is_hardware:
                return replace(dimension, domain=span.with_step(Fraction(1)))
            for step in (Fraction(1, 2), Fraction(1), Fraction(2)):
                if self.takes(dimension, span.spelled(low + step)):
                    return replace(dimension, domain=span.with_step(step) if step >= 1 else span)
        return dimension


def value_at(scenario: Scenario, path: Sequence[str | int]) -> Any:
    """Return the scenario's setting at a path, or None if it has none."""
    found: Any = scenario.settings()
    for part in path:
        within = dict(enumerate(found)) if isinstance(found, list) else found
        found = within.get(part) if isinstance(within, dict) else None
    return found


def read_space(given: Any, place: Place, base: Layer, options: Layer) -> Space:
    """Read `tune.search`. A key that an option sets is fixed, and so is not searched."""
    written = read_dimensions(given, place)
    if len(written) > MOST_KEYS:
        raise place.error(f"has {len(written):,} keys; the limit is {MOST_KEYS}")
    for one, other in permutations(written, 2):
        if starts_with(other.path, one.path):
            raise other.place.error(f"is searched already, as {one.name}")
    dimensions = [d for d in written if not any(starts_with(d.path, o.key) for o in options)]
    if not dimensions:
        raise place.error("--set fixes every key, and leaves nothing to search")
    space = Space([base, options], dimensions)
    for each in dimensions:
        for option in options:
            is_beside = isinstance(each.domain, Simplex) and option.key[-1] not in each.domain.names
            if starts_with(option.key, each.path) and not is_beside:
                raise option.place.error(f"is part of {each.name}, which is searched", option.key)
        if each.key != each.path and value_at(space.base, each.path) is None:
            raise each.place.error(f"is not an item that the base has in {dotted(each.key)}")
    return replace(space, dimensions=list(map(space.stepped, dimensions)))
