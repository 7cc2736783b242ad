"""The state of the placements that choose a GPU, and the tables that make FGD quick."""

import math

import numpy as np

from gpuacs.build.extras import numbered
from gpuacs.build.gpu_lookahead import lookahead_tables
from gpuacs.build.gpus import commonest, expected_pods
from gpuacs.build.memory import aligned, blank, int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.build.requests import pod_shares
from gpuacs.build.site import Mask
from gpuacs.engine.codes import NONE, WHOLE_GPU, Placement
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.engine.placement.gpu.fgd import SCORES
from gpuacs.engine.placement.gpu.summaries import MOST_OF_A_CLASS
from gpuacs.engine.state import gpu_scores as state
from gpuacs.engine.state.gpus import TypicalPods
from gpuacs.engine.state.inputs import Extras

MOST_CACHED = 2**21  # scores
MOST_CLASSES = 63  # one word has a bit for each


def shares_of(problem: Problem) -> Int64s:
    shares = pod_shares(problem.workload)[1]
    return int64s(len(problem.requests.pod_gpu)) if shares is None else shares


def pod_classes(problem: Problem) -> Int32s:
    """Return each pod's class under `gpu_clustering`: a share, or its number of GPUs."""
    has_choice = problem.packed.cluster.servers > 1
    if problem.scheduler.placement_code != Placement.GPU_CLUSTERING or not has_choice:
        return int32s(0)
    whole = problem.requests.pod_gpu
    has_gpus, classes = whole + shares_of(problem) > 0, int32s(len(whole), NONE)
    classes[has_gpus] = np.minimum(numbered(whole[has_gpus])[1], MOST_CLASSES - 1)
    return classes


def class_rows(problem: Problem) -> Extras:
    """Return resources that count the pods of each class, so that plans of the future do too."""
    classes = pod_classes(problem)
    count = int(classes.max(initial=NONE)) + 1
    if not count:
        return blank(Extras)
    capacity = int64s(count * problem.packed.cluster.servers, MOST_OF_A_CLASS)
    first = np.append(0, np.arange(count + 1)).astype(np.int32)
    resource = np.arange(count, dtype=np.int32)
    return Extras(count, capacity, classes + 1, first, resource, int64s(count), int64s(count, 1))


def cache_rows(problem: Problem) -> Int32s:
    """Return each pod's row of scores. The commonest shapes have their own, and the rest have 0."""
    requests = problem.requests
    amounts = requests.cpu.pod_min, requests.ram.pod_min
    ranks = (np.unique(each, return_inverse=True)[1] for each in amounts)
    shape = numbered(*ranks, requests.pod_gpu, shares_of(problem))[1]
    counts = np.bincount(shape)
    most = min(MOST_CACHED // int(problem.packed.cluster.servers), int((counts > 1).sum()))
    rows = int32s(len(counts))
    rows[np.argsort(-counts, kind="stable")[:most]] = np.arange(1, most + 1)
    return rows[shape]


def models_of(accepts: Mask) -> tuple[Int64s, Int64s]:
    """Group the servers by the rows that accept them. Return one of each, and each one's group."""
    return numbered(int64s(accepts.shape[1]), *np.packbits(accepts, axis=0).astype(np.int64))


def score_thresholds() -> Float64s:
    """Return the least fall in fragmentation for which 100 / (1 + e^(-fall / 1000)) is each score.

    In doubles that formula gives 50 a little below 0 too, and the published runs depend on it.
    """
    falls = [WHOLE_GPU * math.log(score / (100 - score)) for score in range(1, SCORES + 1)]
    return np.array([round(fall, 9) or -WHOLE_GPU * 1.5 * 2**-52 for fall in falls])


def fgd_tables(typical: TypicalPods, accepts: Mask, most_gpus: int) -> state.FgdTables:
    """Sum the typical pods' weights. `accepts` has a row for each of them, with each model."""
    wants = typical.gpus > 0
    is_share = wants & (typical.each < WHOLE_GPU)
    cpus, shares = np.unique(typical.cpu[wants]), np.unique(typical.each[is_share])
    counts = np.unique(typical.gpus[wants])
    of_shares = is_share & (typical.each <= np.append(0, shares)[:, None])
    of_whole = wants & (typical.gpus <= np.append(0, counts)[:, None])
    columns = np.concatenate((of_shares, of_whole))
    weight = np.zeros((accepts.shape[1], len(cpus) + 1, len(columns)))
    for kind in np.flatnonzero(wants):
        step = np.searchsorted(cpus, typical.cpu[kind], "right")
        weight[:, step] += np.outer(accepts[kind] * typical.weight[kind], columns[:, kind])
    most_whole = min(most_gpus, int(counts.max(initial=0)))
    by_share = np.searchsorted(shares, np.arange(WHOLE_GPU + 1) % WHOLE_GPU, "right")
    by_whole = len(of_shares) + np.searchsorted(counts, np.arange(most_whole + 1), "right")
    return state.FgdTables(
        steps=len(cpus),
        cpu_steps=cpus,
        columns=len(columns),
        weight=weight.cumsum(axis=1).ravel(),
        column_of_share=by_share.astype(np.int32),
        column_of_whole=by_whole.astype(np.int32),
        most_whole=most_whole,
        total_weight=math.fsum(typical.weight),
        thresholds=aligned(score_thresholds()),
    )


def unknown_servers(servers: int, devices: int) -> state.ServerSummaries:
    """Make summaries that no server has, so that the first choice scores them all."""
    return state.ServerSummaries(
        cpu=int64s(servers),
        ram=int64s(servers),
        untouched=int32s(servers),
        device=int32s(servers * devices),
        gpu=int64s(servers),
        classes=int64s(servers, NONE),
        worth=np.zeros(servers),
        fillable=np.zeros(servers),
        large_room=int32s(servers),
        large_credit=int32s(servers),
    )


def empty_cache(servers: int, rows: int, has_large_pods: bool) -> state.ScoreCache:
    ring = np.arange(servers + 1, dtype=np.int32)
    return state.ScoreCache(
        score=int32s(rows * servers),
        large_loss=int32s(rows * servers * has_large_pods),
        scored_at=int64s(rows),
        changed_at=int64s(servers + 1),
        older=np.roll(ring, 1),
        newer=np.roll(ring, -1),
        stale=int32s(servers),
    )


def new_gpu_scores(problem: Problem) -> state.GpuScores:
    datacenter, placement = problem.packed.datacenter, problem.scheduler.placement_code
    servers, most_gpus = datacenter.servers, max(1, int(datacenter.gpu.max()))
    fgd, lookahead, model = blank(state.FgdTables), blank(state.LookaheadTables), int64s(0)
    if placement == Placement.FGD:
        typical = commonest(expected_pods(problem))
        accepts = typical.accepts.reshape(-1, servers).astype(bool)
        examples, model = models_of(accepts)
        fgd = fgd_tables(typical, accepts[:, examples], most_gpus)
    elif placement == Placement.GPU_LOOKAHEAD:
        pods = expected_pods(problem)
        examples, model = models_of(pods.sets)
        accepts, named = pods.sets[:, examples], problem.scheduler.named
        lookahead = lookahead_tables(pods, accepts, datacenter, model, named)
    rows, classes = cache_rows(problem), pod_classes(problem)
    rules = state.GpuRules(
        most_cpu=max(1, int(datacenter.cpu.max())),
        most_gpu=most_gpus * WHOLE_GPU,
        gpus=datacenter.gpu.astype(np.int32),
        model=model.astype(np.int32),
        row=rows,
        classes=int(classes.max(initial=NONE)) + 1,
        class_of=classes,
    )
    summaries = unknown_servers(servers, most_gpus * problem.has_shares)
    cache = empty_cache(servers, int(rows.max(initial=0)) + 1, lookahead.large_shapes > 0)
    return state.GpuScores(rules, fgd, lookahead, summaries, cache)
