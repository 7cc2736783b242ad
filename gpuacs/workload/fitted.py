"""Synthetic stand-ins for the three traces of the paper on container migrations.

Each quantity is a log-normal cut at a limit, whose two parameters are fitted so that its mean and
standard deviation are those of the paper's Table 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Float64s
from gpuacs.scale import CORE, SECOND
from gpuacs.workload.arrays import NO_DEADLINE, Workload, unlinked
from gpuacs.workload.generator import Random

DAY = 86_400
MOST_CORES, MOST_GB = 32, 256


class LogNormal(NamedTuple):
    median: float
    sigma: float

    def at(self, normal: Float64s, most: float) -> Float64s:
        """Turn standard normal values into values of this distribution, capped at `most`."""
        return np.minimum(self.median * np.exp(self.sigma * normal), most)


@dataclass(frozen=True)
class Fit:
    """One trace's number of requests, length, and distributions of runtime and size."""

    requests: int
    span: float  # in days
    days: LogNormal
    cores: LogNormal
    gb: LogNormal


FITS = {
    "azure_synthetic": Fit(
        1829, 30, LogNormal(0.056337, 3.3552), LogNormal(1.7314, 0.81462), LogNormal(2.8117, 1.2047)
    ),
    "google_synthetic": Fit(
        10**6, 2.5, LogNormal(0.014772, 1.3670), LogNormal(1, 0), LogNormal(0.11005, 0.93263)
    ),
    "bitbrains_synthetic": Fit(
        1250, 30, LogNormal(64.631, 0.89007), LogNormal(1.8066, 1.0741), LogNormal(1.9312, 2.0219)
    ),
}


def generate(fit: Fit, requests: int, seed: int) -> Workload:
    """Draw a workload from a fit.

    Values are rounded to whole seconds, cores and megabytes, so that differences in the last bits
    of maths libraries do not show.
    """
    random = Random(seed)
    radius = np.sqrt(-2 * np.log1p(-random.fractions(Stream.WALLTIME, requests)))
    angle = 2 * np.pi * random.fractions(Stream.CPU_MIN, requests)
    length, size = radius * np.cos(angle), radius * np.sin(angle)  # two independent normals
    runtime = np.maximum(1, np.rint(fit.days.at(length, fit.span) * DAY))
    submit = np.floor(random.fractions(Stream.SUBMIT, requests) * (fit.span * DAY - runtime))
    cores = np.maximum(1, np.rint(fit.cores.at(size, MOST_CORES)))
    megabytes = np.maximum(1, np.rint(fit.gb.at(size, MOST_GB) * 1000))
    rows = np.argsort(submit, kind="stable")
    return unlinked(
        np.arange(requests),
        submit=submit[rows].astype(np.int64) * SECOND,
        runtime=runtime[rows].astype(np.int64) * SECOND,
        deadline=np.full(requests, NO_DEADLINE, np.int64),
        first_container=np.arange(requests + 1, dtype=np.int32),
        cpu=cores[rows].astype(np.int64) * CORE,
        ram=megabytes[rows].astype(np.int64) * 10**6,
    )
