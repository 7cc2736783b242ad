"""Sizing elastic jobs from a SWIM trace. Raises ValueErrors that begin with a setting's key."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpuacs.engine.codes import Stream
from gpuacs.engine.language import Int64s
from gpuacs.text.tally import RowTally
from gpuacs.workload.arrays import check_rows
from gpuacs.workload.elastic import JobSizes
from gpuacs.workload.generator import Random

BLOCK = 64 * 2**20  # Hadoop's block of input for one map task, when the traces were made


@dataclass(frozen=True, eq=False)
class SwimTrace:
    """The MapReduce jobs of a SWIM trace, in order of arrival."""

    name: str  # for messages
    names: list[str]
    submit: Int64s
    input: Int64s  # bytes
    shuffle: Int64s
    tally: RowTally
    digest: str

    def vms(self, block: int, most: int) -> Int64s:
        """Return each job's number of VMs: one for each block of input, from 1 to `most`."""
        return np.clip(-(-self.input // block), 1, most)


@lru_cache(maxsize=64)
def block_for(trace: SwimTrace, mean: int, most: int) -> int:
    """Return the smallest block of input at which the jobs have at most `mean` VMs on average."""
    if (reach := trace.vms(1, most).mean()) < mean:
        raise ValueError(
            f"mean_vms: with at most {most:,} VMs each, these jobs can have a mean of {reach:.4g}, "
            f"not {mean:,}. Lower it, or raise max_vms."
        )
    blocks = range(1, int(trace.input.max()) + 2)
    return blocks[bisect_left(blocks, True, key=lambda b: trace.vms(b, most).mean() <= mean)]


def job_sizes(
    trace: SwimTrace, count: int | None, mean: int | None, most: int, timed: bool, seed: int
) -> JobSizes:
    """Return the sizes of a random sample of `count` jobs, or of all, in the trace's order."""
    rows = np.arange(len(trace.names))
    if count is not None:
        if count > len(rows):
            raise ValueError(f"requests: {count:,} is more than the trace's {len(rows):,} jobs")
        lots = Random(seed).fractions(Stream.SAMPLE, len(rows))
        rows = np.flatnonzero(lots <= np.partition(lots, count - 1)[count - 1])[:count]
    vms = trace.vms(BLOCK if mean is None else block_for(trace, mean, most), most)[rows]
    check_rows("max_vms", int(vms.sum()))
    shuffle = trace.shuffle[rows]
    return JobSizes(
        [trace.names[row] for row in rows.tolist()],
        vms,
        shuffle / np.maximum(1, trace.input[rows] + shuffle),
        trace.submit[rows] if timed else None,
    )
