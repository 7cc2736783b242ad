"""What elastic jobs have beyond other requests: a reward, and options of bandwidth and time."""

from dataclasses import dataclass

import numpy as np

from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.scale import CORE

SLOT = CORE  # what one VM takes
MAX_VMS = 10**6  # of one job
MAX_BANDWIDTH = 10**12  # of one VM; times MAX_VMS, it stays within 2^62
MAX_REWARD = 10**15


@dataclass(frozen=True, eq=False)
class Profiles:
    """Job j has the options first_option[j] .. first_option[j + 1] - 1, by rising bandwidth.

    Every request has a row. An ordinary one has no options, a reward of 1 and a nominal of 0.
    """

    reward: Float64s
    nominal: Int32s  # the option that a fixed reservation takes, counted from the job's first
    first_option: Int32s
    bandwidth: Int64s  # of each VM
    time: Int64s  # at least 1, and never more than the option before


NO_PROFILES = Profiles(
    np.zeros(0), np.zeros(0, np.int32), np.zeros(1, np.int32), *np.zeros((2, 0), np.int64)
)
