"""Slurm's host lists, such as n[08-11,20],login1. Bad input raises ValueError."""

import re
from itertools import product
from math import prod

from gpuacs.datacenter.arrays import MAX_SERVERS
from gpuacs.errors import quoted

MAX_NAME = 255
BALANCED = re.compile(r"(?:[^\[\]]++|\[[^\[\]]*+\])*+")
ITEM = re.compile(r"(?:[^\[\],\s]++|\[[^\]]*+\])++")
BRACKET = re.compile(r"\[([^\]]*)\]")
RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")


def ranges_of(bracket: str) -> list[tuple[range, int]]:
    """Return each range between a pair of brackets, with the width to which it is padded."""
    ranges = []
    for part in bracket.split(","):
        ends = RANGE.fullmatch(part)
        if not ends or not (numbers := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise ValueError(f"{quoted(part)} is not a number or a rising range, such as 01-12")
        ranges.append((numbers, len(ends[1])))
    return ranges


def expand(text: str, limit: int = MAX_SERVERS) -> list[str]:
    """Return the names in a host list, in its order. There may be at most `limit`.

    >>> expand("n[08-10,20] r[1-2]c[0-1]")
    ['n08', 'n09', 'n10', 'n20', 'r1c0', 'r1c1', 'r2c0', 'r2c1']
    """
    if not BALANCED.fullmatch(text):
        raise ValueError(f"the brackets of {quoted(text)} do not pair up")
    names: list[str] = []
    for item in ITEM.findall(text):
        if "=" in item:
            raise ValueError(f"{quoted(item)} is not a host's name")
        pieces = BRACKET.split(item)
        brackets = [ranges_of(each) for each in pieces[1::2]]
        if sum(map(len, pieces[::2])) + sum(max(w for _, w in b) for b in brackets) > MAX_NAME:
            raise ValueError(f"{quoted(item)} is longer than a host's name can be")
        if len(names) + prod(sum(len(r) for r, _ in each) for each in brackets) > limit:
            raise ValueError(f"{quoted(text)} names more than the limit of {limit:,} hosts")
        choices = [[piece] for piece in pieces]
        choices[1::2] = [[f"{n:0{width}}" for r, width in each for n in r] for each in brackets]
        names += map("".join, product(*choices))
    return names
