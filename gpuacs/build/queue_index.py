"""The settings and the space for searching a long queue."""

import numpy as np

from gpuacs.build.cluster import PackedDatacenter
from gpuacs.engine.codes import NEVER, Dispatch
from gpuacs.engine.language import Int64s
from gpuacs.engine.model import Policy, QueueIndexSettings, Requests
from gpuacs.engine.queue.fit_bounds import CLASSES, LASTING, SUMMARY
from gpuacs.engine.world import QueueIndex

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


def pack_index_settings(
    packed: PackedDatacenter, requests: Requests, policy: Policy
) -> QueueIndexSettings:
    scale, pods = (
        packed.cluster.scale,
        (requests.cpu.pod_min, requests.ram.pod_min, requests.pod_gpu),
    )
    pressure = [
        sample(asked).sum(dtype=np.float64) / max(int(capacity.sum()), 1)
        for asked, capacity in zip(pods, packed.capacities, strict=False)
    ]
    scarce = int(np.argmax(pressure))
    long_queue = LONG_QUEUE if packed.cluster.servers > 1 else LONG_QUEUE_ON_A_POOL
    return QueueIndexSettings(
        long_queue=long_queue if policy.dispatch in (Dispatch.GREEDY, Dispatch.EASY) else NEVER,
        scarce=scarce,
        shift=(scale.cpu_shift, scale.ram_shift, scale.gpu_shift)[scarce],
        second_bounds=class_bounds(sample(pods[scarce])),
        time_bounds=class_bounds(sample(requests.walltime)),
        time_classes=CLASSES if policy.dispatch == Dispatch.EASY else 1,
    )


def empty_queue_index(index_settings: QueueIndexSettings, words: int) -> QueueIndex:
    summaries = 0 if index_settings.long_queue == NEVER else words
    return QueueIndex(
        least=np.zeros(summaries * SUMMARY, np.int64),
        tables=np.zeros(summaries * index_settings.time_classes * CLASSES, np.int32),
        free=np.zeros(2 * LASTING, np.int64),
    )
