"""Two small containers of numbered things."""

from dataclasses import dataclass

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int8s, Int32s, compiled


@dataclass
class Chains:
    """For each holder, a linked list of its items that ends in NONE."""

    first: Int32s
    after: Int32s
    before: Int32s


@dataclass
class Marks:
    """A set, which is read and emptied all at once."""

    marked: Int8s
    items: Int32s
    count: int = 0


@compiled
def link(chains: Chains, holder: int, item: int) -> None:
    head = chains.first[holder]
    chains.first[holder], chains.after[item], chains.before[item] = item, head, NONE
    if head != NONE:
        chains.before[head] = item


@compiled
def unlink(chains: Chains, holder: int, item: int) -> None:
    ahead, behind = chains.before[item], chains.after[item]
    if ahead == NONE:
        chains.first[holder] = behind
    else:
        chains.after[ahead] = behind
    if behind != NONE:
        chains.before[behind] = ahead


@compiled
def mark(marks: Marks, item: int) -> None:
    if not marks.marked[item]:
        marks.marked[item], marks.items[marks.count] = 1, item
        marks.count += 1


@compiled
def take(marks: Marks) -> int:
    """Remove an item. There must be one."""
    marks.count -= 1
    item = int(marks.items[marks.count])
    marks.marked[item] = 0
    return item
