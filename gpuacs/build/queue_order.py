"""The queue orders. Most keys never change, so a run ranks its requests once, as it is set up."""

from collections.abc import Callable
from typing import NamedTuple

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import Order, Priority
from gpuacs.engine.language import Int64s
from gpuacs.workload.arrays import Workload

QueueOrder = Callable[[Workload, Datacenter], Int64s]  # a user's: the requests in queue order


class Key(NamedTuple):
    """What an order sorts by. A size is a weighted sum of maximum and minimum demands."""

    order: Order
    maximums: int = 0
    minimums: int = 0
    is_timed: bool = False  # whether the size is multiplied by the walltime


CHANGING: dict[object, Priority] = {each.name.lower(): each for each in Priority if each}
QUEUE_ORDERS = {
    "fcfs": Key(Order.ARRIVAL),
    "spf": Key(Order.WALLTIME),
    "sqf_min": Key(Order.SIZE, minimums=1),
    "sqf_max": Key(Order.SIZE, maximums=1),
    "saf_min": Key(Order.SIZE, minimums=1, is_timed=True),
    "saf_max": Key(Order.SIZE, maximums=1, is_timed=True),
    "sdaf": Key(Order.SIZE, maximums=1, minimums=-1, is_timed=True),
    "edf": Key(Order.DEADLINE),
    "reward": Key(Order.REWARD),
    "priority": Key(Order.GIVEN),
    **{str(name): Key(Order.ARRIVAL) for name in CHANGING},
}


def key_of(queue: str | QueueOrder) -> Key:
    """Return what an order sorts by. A user's own may be a function, or the name of its file."""
    return QUEUE_ORDERS.get(queue if isinstance(queue, str) else "", Key(Order.GIVEN))
