"""What users' compiled functions see, besides the servers and the requests."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class Labels:
    """Each request's user and priority, which are 0 if its workload has none."""

    user: Int32s
    priority: Int64s


@record
class Usage:
    """Each user's size × time so far, in thousandths × microseconds."""

    is_used: int
    ended: Float64s  # in the attempts that have ended
    running: Float64s  # and in the others,
    running_at: Int64s  # which counts only if this is now
    logged: int = 0  # how many rows of the attempts' log `ended` includes
    time: int = NONE  # at which both were found
