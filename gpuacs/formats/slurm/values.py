"""Slurm's notation for values. Times become seconds and memory megabytes; no limit is `inf`.

Bad input raises ValueError.
"""

import re
from collections.abc import Callable
from math import inf

from gpuacs.errors import quoted, suggestion

Parse = Callable[[str], object]

MOST = 2**32 - 1
UNLIMITED = {"unlimited", "infinite", "-1"}
NUMBER = r"(?:[0-9]{1,18}\.?[0-9]{0,18}|\.[0-9]{1,18})"
SPAN = re.compile(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})")
POWERS = {unit: 1024**power for power, unit in enumerate("kmgtp", 1)}
TRUTHS = dict.fromkeys(("yes", "true", "up", "1"), True)
TRUTHS |= dict.fromkeys(("no", "false", "down", "0"), False)
TRES_IDS = {"1": "cpu", "2": "mem", "3": "energy", "4": "node", "5": "billing"}


def as_text(value: object) -> str:
    """Return a scenario's value as slurm.conf would have it."""
    return ("YES" if value else "NO") if isinstance(value, bool) else str(value)


def whole(least: int = 0, most: int = MOST) -> Callable[[str], int]:
    """Return a parser of whole numbers within the bounds."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,19}", text) or not least <= int(text) <= most:
            raise ValueError(f"{quoted(text)} is not a whole number from {least:,} to {most:,}")
        return int(text)

    return parse


def decimal(text: str) -> float:
    if not re.fullmatch(rf"{NUMBER}(?:[eE][-+]?[0-9]{{1,2}})?", text):
        raise ValueError(f"{quoted(text)} is not a number such as 0.5")
    return float(text)


def scaled(text: str, unit: int = 1) -> float:
    """Read an amount such as 4 or 1.5K, in a unit that is a power of 1,024."""
    if text.lower() in UNLIMITED:
        return inf
    if not (match := re.fullmatch(rf"({NUMBER})(?:([kmgtp])b?)?", text.lower())):
        raise ValueError(f"{quoted(text)} is not an amount such as 4, 16K or UNLIMITED")
    return float(match[1]) * (POWERS[match[2]] / unit if match[2] else 1)


def megabytes(text: str) -> float:
    return scaled(text, POWERS["m"])


def span(text: str) -> float:
    """Read a length of time. A bare number is minutes, and 7-0 is a week."""
    if text.lower() in UNLIMITED:
        return inf
    if not (match := SPAN.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is not a time such as 30 (minutes), 2:00:00 or 7-0")
    parts = [int(each) for each in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(p * u for p, u in zip(parts, units, strict=False))


def minutes(text: str) -> float:
    """Read a length of time that Slurm rounds up to whole minutes."""
    seconds = span(text)
    return seconds if seconds == inf else -(-seconds // 60) * 60


def truth(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise ValueError(f"{quoted(text)} is not YES or NO")
    return TRUTHS[text.lower()]


def names(text: str) -> tuple[str, ...]:
    """Read a list with commas, in which neither order nor case matters."""
    return tuple(sorted({each.strip(" '\"").lower() for each in text.split(",")} - {""}))


def choice(*choices: str, prefix: str = "") -> Callable[[str], str]:
    """Return a parser of one of some words, which may follow the prefix."""

    def parse(text: str) -> str:
        if (word := text.lower().removeprefix(prefix)) not in choices:
            advice = suggestion(prefix + word, [prefix + each for each in choices])
            raise ValueError(f"{quoted(text)} is not known. {advice}")
        return word

    return parse


def choices(*words: str) -> Callable[[str], tuple[str, ...]]:
    """Return a parser of a list of some words."""
    return lambda text: tuple(map(choice(*words), names(text)))


def resources(text: str) -> dict[str, str]:
    """Split a list of trackable resources, such as cpu=4,mem=16G,gres/gpu=1."""
    found = {}
    for item in filter(None, map(str.strip, text.lower().split(","))):
        name, _, amount = (part.strip() for part in item.partition("="))
        if not name or not amount:
            raise ValueError(f"{quoted(item)} is not a resource and its amount, such as cpu=4")
        found[TRES_IDS.get(name, name)] = amount
    return dict(sorted(found.items()))


def amounts(text: str) -> dict[str, float]:
    return {
        name: megabytes(amount) if name == "mem" else scaled(amount)
        for name, amount in resources(text).items()
    }


def weights(text: str) -> dict[str, float]:
    """Read a weight for each resource. Mem=0.25G is a quarter for each gigabyte."""
    found = {}
    for name, weight in resources(text).items():
        unit = weight[-1] if weight[-1] in POWERS else ""
        per = POWERS[unit] / (POWERS["m"] if name == "mem" else 1) if unit else 1
        found[name] = decimal(weight.removesuffix(unit)) / per
    return found
