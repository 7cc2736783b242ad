"""The records of GPUs that pods share. Amounts are thousandths of a GPU."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Devices:
    """In a run in which some pod takes a part of a GPU, each GPU is a resource of its own.

    Every server's first GPU is one row of `Extras`, its second the next, and so on. A view's count
    of a server's free GPUs is then that of the untouched ones.
    """

    count: int  # of those rows; 0 if no pod takes a part
    first_row: int
    share: Int32s  # of each pod. One that has whole GPUs has none.
    request_gpu: Int64s  # all the thousandths of each request
    first_held: Int32s  # each pod's entries in `Allocations.device`


@record(frozen=True)
class TypicalPods:
    """The kinds of pod that are expected, commonest first."""

    count: int
    cpu: Int64s
    gpus: Int32s
    each: Int32s  # how much of each of those GPUs
    weight: Float64s  # they add up to 1
    accepts: Int8s  # a row for each kind: whether it accepts each server's model


@record
class Stranding:
    """The free GPU that the typical pods cannot use, as a weighted mean over them."""

    is_used: int
    amount: Int64s  # on each server, in 1,024ths of a thousandth
    since: Int64s
    area: Float64s  # that amount, integrated until `since`
    total: int = 0
    changes: int = NONE  # of the live view, that the amounts allow for
    allocated_when_full: int = NONE  # this and the next are as they were after the last arrival
    stranded_when_full: int = NONE


@record
class FillCurve:
    """A fill test's notes, summed by the whole percent of all GPUs that had been offered."""

    levels: int  # 0 in any other run
    notes: Int64s
    allocated: Int64s
    stranded: Int64s
    noted: int = 0  # how many requests
    offered: int = 0
