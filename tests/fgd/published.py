"""The lists, orders and curves of Weng et al. (USENIX ATC 2023)."""

from functools import cache

import numpy as np
import polars as pl

from tests.fgd.runs import Node, Pod, started, world_of

LISTS = ["default", "cpu250", "gpushare100", "gpuspec33", "multigpu50"]
NAMES = {
    "dot_product": "DotProd",
    "gpu_clustering": "GpuClustering",
    "gpu_packing": "GpuPacking",
    "gpu_best_fit": "BestFit",
    "fgd": "FGD",
}
CAPACITY = 6_212_000


def path_of(data, name):
    return next(data.glob(f"*/{name}.csv*"))


@cache
def table(data, name):
    return pl.read_csv(path_of(data, name))


@cache
def pods_of(data, name):
    rows = table(data, f"openb_pod_list_{name}").iter_rows(named=True)
    sizes = "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"
    return [Pod(*(row[size] for size in sizes), row.get("gpu_spec") or "") for row in rows]


def of_run(rows, name, seed):
    return rows.filter(pl.col("workload").str.ends_with(name), seed=seed)


def as_offered(data, name, seed):
    """The nodes and the pods of a published run, in its order."""
    nodes, pods = (of_run(table(data, f"{of}_order"), name, seed)["row"] for of in ("node", "pod"))
    listed = table(data, "openb_node_list_gpu_node")["cpu_milli", "memory_mib", "gpu", "model"]
    every = pods_of(data, name)
    return [Node(*row) for row in listed[nodes].rows()], [every[row] for row in pods]


def our_curve(data, name, seed, placement):
    """The percentage allocated at each percentage offered, averaged as the authors do."""
    nodes, pods = as_offered(data, name, seed)
    demand = np.array([pod.gpus * pod.each for pod in pods])
    is_started = started(world_of(nodes, pods, placement, pods_of(data, name)))
    offered = (demand.cumsum() / CAPACITY * 100).round()
    allocated = ((demand * is_started).cumsum() / CAPACITY * 100).round(2)
    return np.array([allocated[offered == percent].mean() for percent in range(131)])


def their_curve(data, name, seed, placement):
    rows = of_run(table(data, "analysis_allo_discrete"), name, seed)
    row = rows.filter(pl.col("sc_policy").str.ends_with(NAMES[placement]))
    return row[list(map(str, range(131)))].to_numpy()[0]
