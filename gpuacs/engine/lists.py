"""Linked lists, sets and sorting, of numbered things."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int8s, Int32s, Int64s, compiled
from gpuacs.records import record


@record
class Chains:
    """For each holder, a linked list of its items that ends in NONE."""

    first: Int32s
    after: Int32s
    before: Int32s


@record
class Marks:
    """A set of items, such as those that must be recomputed."""

    marked: Int8s
    items: Int32s
    count: int = 0


@compiled
def link(chains: Chains, holder: int, item: int) -> None:
    """Add an item at the front of a holder's list."""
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
    """Remove and return an item. There must be one."""
    marks.count -= 1
    item = int(marks.items[marks.count])
    marks.marked[item] = 0
    return item


@compiled
def sort(items: Int32s, keys: Int64s, first: int, end: int) -> None:
    """Sort some items by their keys and then by their numbers, with Shell's method."""
    gap = end - first
    while gap > 1:
        gap = (gap + 1) // 3
        for last in range(first + gap, end):
            item, at = items[last], last
            while at >= first + gap:
                other = items[at - gap]
                if (keys[other] < keys[item]) | ((keys[other] == keys[item]) & (other < item)):
                    break
                items[at], at = other, at - gap
            items[at] = item


@compiled
def swap(order: Int32s, place: Int32s, one: int, other: int) -> None:
    """Swap the items at two places of an order, and keep each item's place."""
    item, displaced = order[one], order[other]
    order[other], place[item] = item, other
    order[one], place[displaced] = displaced, one
