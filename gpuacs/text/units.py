"""Parsing single values: amounts with units, numbers, booleans and ranges.

An amount becomes a whole number of the engine's unit. A fault is a ValueError with its cause.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import TypeVar

from gpuacs.errors import quoted
from gpuacs.text.yaml12 import plain_scalar

Number = TypeVar("Number", int, float)

AMOUNT = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)\s*([^\W\d].*)?")
LONGEST = 64
DECIMAL = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}


@dataclass(frozen=True, eq=False)
class Dimension:
    """A kind of amount, such as memory or time, with its units and its limit."""

    examples: str
    units: dict[str, int]  # the empty unit, if there is one, is what a bare number means
    resolution: str
    most: int
    ambiguous: dict[str, str] = field(default_factory=dict)  # a pattern of units, and what to write

    def parse(self, value: object) -> int:
        """Return an amount as the nearest whole number of the engine's unit."""
        if type(value) is int and "" in self.units and 0 <= value * self.units[""] <= self.most:
            return value * self.units[""]
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise ValueError(f"{quoted(value)} is not an amount such as {self.examples}")
        return parse_text(self, str(value).strip())

    def spell(self, amount: int) -> int | float | str:
        """Write an amount in the simplest way that parses back to it."""
        if bare := self.units.get(""):
            return amount / bare if amount % bare else amount // bare
        exact = (unit for unit, size in self.units.items() if amount % size == 0)
        unit = min(exact, key=lambda unit: amount // self.units[unit])
        return f"{amount // self.units[unit]}{unit}"

    def unit_size(self, unit: str, shown: str) -> int:
        """Return a unit's size. `shown` is the whole amount, for an error message."""
        for pattern, advice in self.ambiguous.items():
            if re.fullmatch(pattern, unit):
                raise ValueError(f"{shown} is ambiguous: {advice}")
        if not unit and unit not in self.units:
            raise ValueError(f"{shown} needs a unit, as in {self.examples}")
        for known, size in self.units.items():
            if unit in (known, known.lower()):
                return size
        raise ValueError(
            f"{shown} has an unknown unit, {quoted(unit)}. Write it like {self.examples}."
        )


@lru_cache(maxsize=4096)
def parse_text(dimension: Dimension, text: str) -> int:
    """Parse a number and its unit exactly. It is cached, since files repeat their amounts."""
    shown = quoted(text)
    if len(text) > LONGEST or not (match := AMOUNT.fullmatch(text)):
        hint = ". Use a decimal point and no thousands separator." if "," in text else ""
        raise ValueError(f"{shown} is not an amount such as {dimension.examples}{hint}")
    number, unit = Fraction(match[1]), match[2] or ""
    if number < 0:
        raise ValueError(f"{shown} is negative")
    if number == 0 and not unit:
        return 0
    amount = round(number * dimension.unit_size(unit, shown))
    if amount == 0 and number > 0:
        raise ValueError(f"{shown} is below the smallest amount, {dimension.resolution}")
    if amount > dimension.most:
        raise ValueError(f"{shown} is above the limit of {dimension.spell(dimension.most)}")
    return amount


CPU = Dimension("2, 0.5 or 500m", {"": 1000, "m": 1, "core": 1000, "cores": 1000}, "1m", 10**15)
MEMORY = Dimension(
    "512MB or 4GiB",
    {f"{prefix}B": size for prefix, size in (DECIMAL | BINARY).items()} | BINARY,
    "1B",
    10**17,
    {
        "(?i)[kmgtp]": "write GB, MB and so on for powers of 1000, or GiB, MiB for powers of 1024",
        "[KMGTP]i?b": "a small b means bits. Write bytes with a capital, as in 4GB.",
    },
)
BANDWIDTH = Dimension(
    "100Mbps or 1Gbps",
    {
        prefix + rate: size
        for rate in ("bps", "bit/s", "b/s", "bit")
        for prefix, size in DECIMAL.items()
    },
    "1bps",
    10**16,
    {"[kKMGTP]?i?B(ps|PS|/s)?": "a capital B means bytes. Write bits a second, as in 100Mbps."},
)
TIME = Dimension(
    "90, 1.5s, 90min or 2h",
    {"": 10**6, "us": 1, "ms": 10**3, "s": 10**6, "min": 60 * 10**6}
    | {"h": 3600 * 10**6, "d": 86400 * 10**6},
    "1us",
    10**17,
    {"[mM]": "write min for minutes or ms for milliseconds"},
)
TIME_WORDS = {"us": "microsecond", "ms": "msec millisecond", "s": "sec second"}
TIME_WORDS |= {"min": "min minute", "h": "hr hour", "d": "day"}
TIME_UNITS = TIME.units | {  # as tables spell them
    word + plural: TIME.units[unit]
    for unit, words in TIME_WORDS.items()
    for word in words.split()
    for plural in ("", "s")
}
TIME_UNITS["\u03bcs"] = TIME.units["us"]
MAX_GPUS = 10**6
TRUTHS = dict.fromkeys(("true", "yes", "on", "1", "1.0"), True)
TRUTHS |= dict.fromkeys(("false", "no", "off", "0", "0.0"), False)


def unquoted(value: object) -> object:
    """Return the number that a text spells, or else the value as it is."""
    number = plain_scalar(value.strip()) if isinstance(value, str) else None
    return number if isinstance(number, Real) and not isinstance(number, bool) else value


def plain_number(value: object, least: float, most: float) -> float:
    """Parse a number without a unit, which may be in quotes, and check its bounds."""
    if type(value) in (int, float) and least <= value <= most:  # type: ignore[operator]
        return float(value)  # type: ignore[arg-type]
    value = unquoted(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError(f"{quoted(value)} is not a number")
    if not least <= value <= most:  # type: ignore[operator]
        raise ValueError(f"{quoted(value)} is not between {least:,} and {most:,}")
    return float(value)


def in_unit(dimension: Dimension, unit: str, value: object) -> int:
    """Parse a bare number whose unit is known, as from the name of its key."""
    number = unquoted(value)
    if isinstance(number, bool) or not isinstance(number, Real) or str(number) in ("nan", "inf"):
        raise ValueError(f"{quoted(value)} is not a number")
    return dimension.parse(f"{number}{unit}")


def whole_number(value: object, least: int, most: int) -> int:
    """Parse a whole number, such as 3, 3.0 or "3", and check its bounds."""
    if type(value) is int and least <= value <= most:
        return value
    value = unquoted(value)
    if not isinstance(value, Real) or (not isinstance(value, Integral) and value % 1 != 0):
        raise ValueError(f"{quoted(value)} is not a whole number")
    plain_number(value, least, most)
    return int(value)  # type: ignore[call-overload, no-any-return]


def truth(value: object) -> bool:
    """Parse a boolean. Yes, no, on and off count too, though YAML 1.2 reads them as text."""
    if (known := TRUTHS.get(str(value).strip().lower())) is None:
        raise ValueError(f"{quoted(value)} is neither true nor false")
    return known


def parse_range(parse: Callable[[object], Number], value: object) -> tuple[Number, Number]:
    """Parse [low, high], or one value that stands for both ends."""
    if not isinstance(value, list | tuple):
        only = parse(value)
        return only, only
    if len(value) != 2:
        raise ValueError(f"{quoted(value)} is neither one value nor [low, high]")
    low, high = parse(value[0]), parse(value[1])
    if low > high:
        raise ValueError(f"{quoted(value)} is out of order: the low end comes first")
    return low, high


def gpu_count(value: object) -> int:
    return whole_number(value, 0, MAX_GPUS)
