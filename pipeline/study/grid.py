"""A study's grid: its axes, and what options leave of them."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gpuacs.errors import quoted
from gpuacs.scenario.layers import Key, Layer, leaves, outdates, starts_with
from gpuacs.text.document import Place, as_name, dotted
from pipeline.study.labels import Label, as_text, parts
from pipeline.study.short_names import LONGEST_VALUE

log = logging.getLogger("gpuacs")

NAMED = "named"  # the key under which an axis lists its values by name


@dataclass(frozen=True)
class Axis:
    """One dimension of a grid."""

    keys: list[Key]  # they all take each value, and the first names the axis
    points: list[tuple[Any, Layer]]  # each value or its label, and the settings that it stands for

    @classmethod
    def of(cls, keys: list[Key], values: list[tuple[Any, Place]]) -> "Axis":
        return cls(keys, [(v, [s for k in keys for s in leaves(k, v, at)]) for v, at in values])

    @property
    def name(self) -> str:
        return dotted(self.keys[0])

    @property
    def settings(self) -> Layer:
        return [setting for _, layer in self.points for setting in layer]


def named_axis(keys: list[Key], given: Any, place: Place) -> Axis:
    """Read an axis whose values have labels."""
    if not isinstance(given, Mapping) or not given:
        raise place.error("needs a mapping from labels to values, as in {small: 4, large: 8}")
    labels = []
    for name in given:
        try:
            label = as_name(name)
        except ValueError as error:
            raise place.at(str(name)).error(str(error)) from None
        if (
            len(label) > LONGEST_VALUE
            or not label.isprintable()
            or parts(f"{label}, ") != [label, ""]
        ):
            cause = f"a label is one line of up to {LONGEST_VALUE} characters, with no comma"
            raise place.at(str(name)).error(f"{cause} and no open bracket")
        labels.append(Label(label))
    axis = Axis.of(keys, [(value, place.at(str(name))) for name, value in given.items()])
    return Axis(
        keys, [(label, layer) for label, (_, layer) in zip(labels, axis.points, strict=True)]
    )


def read_axes(keys: list[Key], given: Any, place: Place) -> Iterator[Axis]:
    """Yield the axes under these keys, whose own keys may be nested, dotted or comma-joined."""
    if isinstance(given, Mapping) and list(given) == [NAMED] and keys not in ([()], [("seed",)]):
        yield named_axis(keys, given[NAMED], place.at(NAMED))
    elif isinstance(given, Mapping) and (given or keys == [()]):
        for names, inner in given.items():
            tails = [name.strip().split(".") for name in str(names).split(",")]
            longer = [(*key, *tail) for key in keys for tail in tails]
            yield from read_axes(longer, inner, place.at(str(names)))
    elif keys == [()]:
        raise place.error("needs a mapping from keys to lists, as in datacenter.k: [4, 8]")
    elif ("seed",) in keys:
        raise place.error("seeds are swept by repetitions, which counts up from the base's seed")
    elif not isinstance(given, list | tuple | range) or not given:
        advice = " To give values labels, write {named: {small: 4, large: 8}}." * (given != [])
        raise place.error(f"{quoted(given)} is not a list of one or more values.{advice}")
    else:
        text, count = Counter(map(as_text, given)).most_common(1)[0]
        if count > 1:
            raise place.error(f"lists {quoted(text)} more than once")
        yield Axis.of(keys, [(value, place.at(i)) for i, value in enumerate(given)])


def read_grid(given: Any, place: Place) -> list[Axis]:
    """Return the axes of a study's `grid`."""
    axes = list(read_axes([()], given or {}, place))
    for key, count in Counter(key for axis in axes for key in axis.keys).items():
        if count > 1:
            raise place.error(f"has {dotted(key)} twice")
    return axes


def narrowed(axes: list[Axis], options: Layer, base: Layer) -> Iterator[Axis]:
    """Yield the axes that the options leave.

    An option for an axis's key leaves it one value. An axis that has no effect any more is dropped.
    """
    inherited = base + [setting for axis in axes for setting in axis.settings]
    for axis in axes:
        settings = axis.settings
        if exact := [option for option in options if option.key == axis.keys[0]]:
            yield Axis.of(axis.keys, [(exact[-1].value, exact[-1].place)])
        elif not settings or not all(
            any(starts_with(old.key, new.key) or outdates(new, old, inherited) for new in options)
            for old in settings
        ):
            yield axis
        else:
            log.warning("--set leaves the grid's %s with no effect, so it is dropped.", axis.name)
