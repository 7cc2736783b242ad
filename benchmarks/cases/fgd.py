"""The fill test on Alibaba's lists: FGD's speed, and what `gpu_lookahead` gains over it."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measure import ResultLine, engine_seconds, expect, in_turns, speedup, timed
from gpuacs import simulate

NODES = "openb_node_list_gpu_node"
LISTS = ("default", "cpu250", "gpuspec33", "gpushare100", "multigpu50")
SEEDS = range(42, 52)
SKIPPED = "skipped: GPUACS_TEST_DATA must name a folder with alibaba/ and fgd/"


def find(folder: str, name: str) -> Path:
    return next(Path(folder).glob(f"*/{name}.csv*"))


def in_published_order(folder: str, name: str, order: str, copy: Path) -> Path:
    """Write a list as the authors' run of `default` at seed 42 has it, with distinct names."""
    orders = pl.read_csv(find(folder, order)).filter(pl.col("workload").str.ends_with("default"))
    rows = pl.read_csv(find(folder, name))[orders.filter(seed=42)["row"]]
    rows.with_columns(pl.format("n{}", pl.row_index()).alias(rows.columns[0])).write_csv(copy)
    return copy


def fill() -> Iterator[ResultLine]:
    """Time a published FGD fill against a plain compiled scan, which must end the same."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine("An FGD fill", SKIPPED)
        return
    from benchmarks.peers import plain_fgd

    listed = find(folder, "openb_pod_list_default")
    with TemporaryDirectory() as scratch:
        nodes = in_published_order(folder, NODES, "node_order", Path(scratch, "nodes.csv"))
        pods = in_published_order(
            folder, listed.name.split(".")[0], "pod_order", Path(scratch, "pods.csv")
        )
        scenario = {
            "datacenter": {"file": nodes},
            "workload": {"trace": pods, "fill": "as_listed"},
            "scheduler": {"placement": "fgd", "typical": listed},
        }
        arrays = plain_fgd.read(nodes, *plain_fgd.NODE), plain_fgd.read(pods, *plain_fgd.POD)
        typical = plain_fgd.typical(plain_fgd.read(listed, *plain_fgd.POD))
        allocated = simulate(scenario).summary["gpu_allocation"] * arrays[0][:, 2].sum() * 1000
        expect("The GPU allocated", round(allocated), plain_fgd.fill(*arrays, *typical))
        ours, theirs = in_turns(
            5,
            lambda: engine_seconds(scenario),
            lambda: timed(lambda: plain_fgd.fill(*arrays, *typical)),
        )
    yield speedup("An FGD fill of default, against a plain compiled scan", ours, theirs, 5)


def allocation(folder: str, name: str, placement: str) -> list[float]:
    """Return the mean percentages allocated with 100% and 130% of the GPUs offered.

    Each seed shuffles the nodes, as in the paper, because FGD does worse in the file's order.
    """
    nodes, curves = pl.read_csv(find(folder, NODES)), []
    workload = {"trace": find(folder, f"openb_pod_list_{name}"), "fill": 1.3}
    with TemporaryDirectory() as scratch:
        for seed in SEEDS:
            shuffled = Path(scratch, f"nodes-{seed}.csv")
            nodes[np.random.default_rng(seed).permutation(len(nodes))].write_csv(shuffled)
            settings = {"datacenter.file": shuffled, "scheduler.placement": placement}
            curve = simulate(settings | {"workload": workload, "seed": seed}).fill["allocated"]
            curves.append([curve[100], curve[130]])
    return list(100 * np.mean(curves, axis=0))


def lookahead() -> Iterator[ResultLine]:
    """Compare `gpu_lookahead` with FGD on each list."""
    if not (folder := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine("gpu_lookahead against FGD", SKIPPED)
        return
    for name in LISTS:
        both = (allocation(folder, name, placement) for placement in ("gpu_lookahead", "fgd"))
        for offered, ours, theirs in zip((100, 130), *both, strict=True):
            what = f"gpu_lookahead against FGD, {name} at {offered}%"
            measured = f"{ours:.2f}% against {theirs:.2f}%: {ours - theirs:+.2f}"
            yield ResultLine(what, measured, "+0.3", ours - theirs >= 0.3)
