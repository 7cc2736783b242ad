"""The state of the placements that choose a GPU. Amounts of GPU are thousandths."""

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.records import record


@record(frozen=True)
class GpuRules:
    """What the scores need to know of the servers and the pods."""

    most_cpu: int  # of any server
    most_gpu: int
    gpus: Int32s  # of each server
    model: Int32s  # of each server. Two have the same if the same expected pods accept them.
    row: Int32s  # of each pod, in `ScoreCache.score`. Row 0 is for the shapes that have none.
    classes: int  # of pods, under `gpu_clustering`. The last rows of `Extras` count them.
    class_of: Int32s  # each pod; NONE if it has no GPU


@record(frozen=True)
class FgdTables:
    """The total weight of the typical pods that can use a GPU, so that a score need not sum it.

    `weight` has a row for each model and number of `cpu_steps` that the free CPU reaches.
    """

    steps: int
    cpu_steps: Int64s  # the distinct CPUs of the typical pods
    columns: int
    weight: Float64s
    column_of_share: Int32s  # by what is free on a GPU; the weight is 0 unless it is partly used
    column_of_whole: Int32s  # by the number of untouched GPUs, up to `most_whole`
    most_whole: int
    total_weight: float
    thresholds: Float64s  # the least fall in fragmentation for each score from 1 on


@record(frozen=True)
class LookaheadTables:
    """The expected pods with GPUs, by shape, and the prices that `gpu_lookahead` gives GPUs."""

    fillable: Float64s  # by what is free on a GPU: how much of it pods are expected to take
    premium: Float64s  # of each model: what its GPUs are worth over those of the least wanted
    shapes: int
    gpu_per_cpu: Float64s  # of each shape
    gpu_per_ram: Float64s
    weight: Float64s  # a row for each model: each shape's part in the demand that accepts it
    large_shapes: int  # those of several GPUs, which the next four describe
    large_cpu: Int64s
    large_ram: Int64s
    large_gpus: Int64s
    large_weight: Float64s  # a row for each model
    large_price: float  # while large pods could use all the untouched GPUs


@record
class ServerSummaries:
    """What was free on each server at the last choice, and what the scores derive from that."""

    cpu: Int64s
    ram: Int64s
    untouched: Int32s  # GPUs
    device: Int32s  # a row for each server: what is free on each GPU, if pods share them
    gpu: Int64s  # in all
    classes: Int64s  # a bit for each class of pod on it
    worth: Float64s  # FGD's usable GPU, or `gpu_lookahead`'s shortfall
    fillable: Float64s
    large_room: Int32s  # the GPU that large pods could take
    large_credit: Int32s  # that, and some for the room that they nearly have
    total_untouched: int = 0
    total_large_room: int = 0
    changes: int = NONE  # of the live view, if that is what they summarise


@record
class ScoreCache:
    """Each server's score for each common shape of pod. Few servers change between two pods."""

    score: Int32s  # a row for each shape
    large_loss: Int32s  # likewise: the fall in `large_credit`, whose price changes with every pod
    scored_at: Int64s  # of each row, by `clock`
    changed_at: Int64s  # of each server
    older: Int32s  # a ring of the servers, by when they changed. Its head follows the last server.
    newer: Int32s
    stale: Int32s  # the servers that are to be scored now
    clock: int = 0


@record
class GpuScores:
    rules: GpuRules
    fgd: FgdTables
    lookahead: LookaheadTables
    servers: ServerSummaries
    cache: ScoreCache
