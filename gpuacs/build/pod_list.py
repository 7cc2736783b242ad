"""A list of the pods that a run expects."""

from gpuacs.build.site import Mask
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class PodList:
    """A row for each pod."""

    cpu: Int64s
    ram: Int64s
    gpus: Int64s
    each: Int64s  # the thousandths of each of those GPUs
    set_of: Int32s  # sets are numbered in the order of their lists of models, as text
    sets: Mask  # a row for each: the servers that its pods may use
