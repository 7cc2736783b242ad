"""The prices that `gpu_lookahead` takes from the expected pods."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuacs.build.extras import numbered
from gpuacs.build.memory import blank
from gpuacs.build.pod_list import PodList
from gpuacs.build.site import Mask
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.placement.gpu.lookahead import NOTHING
from gpuacs.engine.state.gpu_scores import LookaheadTables
from gpuacs.errors import quoted, suggestion

MOST_SHAPES, MOST_LARGE_SHAPES = 128, 32  # a score's time grows with them
MOST_PREMIUM = 100


class Parameter(NamedTuple):
    default: float
    least: float
    most: float


PARAMETERS = {
    "horizon": Parameter(50, 1, 10**6),  # the pods that a partly used GPU is expected to be offered
    "scarcity": Parameter(0.4, 0, 100),  # the weight of the demand for a model
    "large_pods": Parameter(0.03, 0, 100),  # the weight of room for pods of several GPUs
}


def parameter_errors(
    placement: str, named: Iterable[tuple[str, float]], may_be_others: bool
) -> Iterable[tuple[str, str]]:
    """Yield the name of each parameter that `gpu_lookahead` cannot take, and the cause.

    `may_be_others` says that a user's function gets the parameters too.
    """
    for name, value in named if placement == "gpu_lookahead" else ():
        if known := PARAMETERS.get(name):
            if not known.least <= value <= known.most:
                yield name, f"{value:g} is not from {known.least:,} to {known.most:,}"
        elif not may_be_others:
            advice = suggestion(name, list(PARAMETERS))
            yield name, f"{quoted(name)} is not a parameter of {placement}. {advice}"


def fillable(pods: PodList, horizon: float) -> Float64s:
    """Return, for each amount free on a GPU, how much pods are expected to take of it.

    The GPU is offered random pods of one GPU or less, takes each that fits, and is offered
    `horizon` on average before they stop coming.
    """
    counts = np.bincount(pods.each[pods.gpus == 1], minlength=WHOLE_GPU)
    sizes = np.flatnonzero(counts[:WHOLE_GPU])
    chances, filled = counts[sizes] / max(1, counts.sum()), np.zeros(WHOLE_GPU)
    for free, fitting in enumerate(np.searchsorted(sizes, np.arange(WHOLE_GPU), "right").tolist()):
        size, chance = sizes[:fitting], chances[:fitting]
        taken = math.fsum(chance * (size + filled[free - size]))
        filled[free] = taken / (math.fsum(chance) + 1 / horizon)
    return filled


def by_shape(pods: PodList, chosen: Int64s, accepts: Mask, most: int) -> tuple[Int64s, Float64s]:
    """Return a pod of each shape among some, and each shape's demand that accepts each model.

    If the shapes are too many, a sample that is evenly spaced in their demand stands for them.
    """
    ranks = (np.unique(each[chosen], return_inverse=True)[1] for each in (pods.cpu, pods.ram))
    examples, shape = numbered(pods.gpus[chosen], pods.each[chosen], *ranks)
    demand = (pods.gpus * pods.each)[chosen].astype(float)
    if len(examples) > most:
        order = np.argsort(shape, kind="stable")
        marks = (np.arange(most) + 0.5) * (demand.sum() / most)
        sample = order[np.searchsorted(np.cumsum(demand[order]), marks)]
        examples, shape = numbered(shape[sample])
        chosen, demand = chosen[sample], np.full(most, demand.sum() / most)
    rows = [np.bincount(shape, demand * model[pods.set_of[chosen]]) for model in accepts.T]
    return chosen[examples], np.array(rows, float)


def pressure(pods: PodList, accepts: Mask, supply: Float64s) -> Float64s:
    """Return the demand for each GPU of each model, relative to the mean of all GPUs.

    Each pod's demand is spread evenly over the GPUs that it accepts.
    """
    demand = np.bincount(pods.set_of, pods.gpus * pods.each, len(accepts))
    per_gpu = demand / np.maximum(1, (accepts * supply).sum(axis=1))
    return np.array(
        [math.fsum(per_gpu[model]) * supply.sum() / demand.sum() for model in accepts.T]
    )


def large_shapes(
    pods: PodList, accepts: Mask, datacenter: Datacenter, model: Int64s
) -> tuple[Int64s, Float64s]:
    """Return a pod of each shape of several GPUs that some server can hold, and their weights.

    A weight goes by the square of the GPUs, since the largest pods are the first to find no room.
    """
    or_any = np.column_stack((accepts, np.ones(len(accepts), bool)))
    large, demand = by_shape(pods, np.flatnonzero(pods.gpus > 1), or_any, MOST_LARGE_SHAPES)
    fits = (demand[model] > 0) & (datacenter.gpu[:, None] >= pods.gpus[large])
    fits &= datacenter.cpu[:, None] >= pods.cpu[large]
    fits &= datacenter.ram[:, None] >= pods.ram[large]
    weight = (demand * pods.gpus[large])[:, fits.any(axis=0)]
    return large[fits.any(axis=0)], weight[:-1] / max(1, weight[-1].sum())


def lookahead_tables(
    pods: PodList,
    accepts: Mask,
    datacenter: Datacenter,
    model: Int64s,
    named: Iterable[tuple[str, float]],
) -> LookaheadTables:
    """Price GPUs. Each server has a `model`, and each set of the pods a row of `accepts`."""
    values = {name: each.default for name, each in PARAMETERS.items()} | dict(named)
    demand, supply = pods.gpus * pods.each, np.bincount(model, datacenter.gpu).astype(float)
    if not (demand.any() and supply.any()):
        return blank(LookaheadTables, fillable=np.zeros(WHOLE_GPU), premium=np.zeros(len(supply)))
    common, weight = by_shape(pods, np.flatnonzero(demand), accepts, MOST_SHAPES)
    large, large_weight = large_shapes(pods, accepts, datacenter, model)
    large_demand, wanted = int(demand[pods.gpus > 1].sum()), pressure(pods, accepts, supply)
    return LookaheadTables(
        fillable=fillable(pods, values["horizon"]),
        premium=np.clip(values["scarcity"] * (wanted - wanted[supply > 0].min()), 0, MOST_PREMIUM),
        shapes=len(common),
        gpu_per_cpu=demand[common] / np.maximum(pods.cpu[common], NOTHING),
        gpu_per_ram=demand[common] / np.maximum(pods.ram[common], NOTHING),
        weight=(weight / np.maximum(1, weight.sum(axis=1, keepdims=True))).ravel(),
        large_shapes=len(large),
        large_cpu=pods.cpu[large],
        large_ram=pods.ram[large],
        large_gpus=pods.gpus[large].astype(np.int64),
        large_weight=large_weight.ravel(),
        large_price=values["large_pods"] * math.sqrt(large_demand / demand.sum()),
    )
