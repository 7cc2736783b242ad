"""The settings and the space for searching a long queue."""

import numpy as np

from gpuacs.engine.codes import NEVER, Dispatch
from gpuacs.engine.language import Int64s
from gpuacs.engine.model import Demand, Policy, Sieve
from gpuacs.engine.outlook import CLASSES, LASTING, SUMMARY
from gpuacs.engine.world import Backlog
from gpuacs.packing.site import PackedDatacenter

LONG_QUEUE = 16
LONG_QUEUE_ON_A_POOL = 256  # there, a failed attempt costs only a few comparisons
SAMPLE = 1024


def sample(values: Int64s) -> Int64s:
    return values[:: max(1, len(values) // SAMPLE)]


def class_bounds(values: Int64s) -> Int64s:
    """0, then even ratios from the least positive value to the greatest. The last class is open."""
    positive = values[values > 0] if values.any() else np.ones(1)
    ratios = np.geomspace(positive.min(), positive.max(), CLASSES - 1)[:-1]
    return np.array([0, *np.ceil(np.minimum(ratios, 2**62)), 2**62], np.int64)


def pack_sieve(packed: PackedDatacenter, demand: Demand, policy: Policy) -> Sieve:
    scale, pods = packed.site.scale, (demand.cpu.pod_min, demand.ram.pod_min, demand.pod_gpu)
    pressure = [
        sample(asked).sum(dtype=np.float64) / max(int(capacity.sum()), 1)
        for asked, capacity in zip(pods, packed.capacities, strict=False)
    ]
    scarce = int(np.argmax(pressure))
    long_queue = LONG_QUEUE if packed.site.servers > 1 else LONG_QUEUE_ON_A_POOL
    return Sieve(
        long_queue=long_queue if policy.dispatch in (Dispatch.GREEDY, Dispatch.EASY) else NEVER,
        scarce=scarce,
        shift=(scale.cpu_shift, scale.ram_shift, scale.gpu_shift)[scarce],
        second_bounds=class_bounds(sample(pods[scarce])),
        time_bounds=class_bounds(sample(demand.walltime)),
        time_classes=CLASSES if policy.dispatch == Dispatch.EASY else 1,
    )


def empty_backlog(sieve: Sieve, words: int) -> Backlog:
    summaries = 0 if sieve.long_queue == NEVER else words
    return Backlog(
        least=np.zeros(summaries * SUMMARY, np.int64),
        tables=np.zeros(summaries * sieve.time_classes * CLASSES, np.int32),
        free=np.zeros(2 * LASTING, np.int64),
    )
