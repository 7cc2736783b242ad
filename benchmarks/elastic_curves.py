"""Draws docs/images/elastic-bandwidth.png from two sweeps of that study: generated, then SWIM."""

import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7")
DASHES = ("-", "--", "-.", ":", "-", "--")
MARKERS = "osD^vP"

AXES = {  # each key's title, and its value while another varies
    "workload.requests": ("Jobs", 1500),
    "workload.mean_vms": ("Mean VMs of a job", 25),
    "workload.max_deadline_factor": ("Greatest deadline factor", 10),
}
SHOWN = ("mean", "ci_low", "ci_high")

figure = Figure((9, 5.4), layout="constrained")
rows = figure.subplots(2, len(AXES), sharex="col", sharey=True)
for row, source, folder in zip(rows, ("Generator", "Facebook 2010"), sys.argv[1:], strict=True):
    summary = pl.read_parquet(Path(folder, "summary.parquet"))
    row[0].set_ylabel(f"{source}\nreward earned (%)")
    for axes, key in zip(row, AXES, strict=True):
        line = summary.filter(**{other: AXES[other][1] for other in AXES if other != key}).sort(key)
        for index, dispatch in enumerate(("jsa", "oktopus_edf", "oktopus", "psp")):
            points = line.filter(pl.col("scheduler.dispatch") == dispatch)
            mean, low, high = (100 * points[f"reward_ratio_{name}"] for name in SHOWN)
            look = {"color": COLOURS[index], "ls": DASHES[index], "marker": MARKERS[index]}
            axes.plot(points[key], mean, label=dispatch, ms=4, **look)
            axes.fill_between(points[key], low, high, color=COLOURS[index], alpha=0.15, lw=0)
        axes.set_xticks(line[key].unique())
        axes.grid(alpha=0.3)
for axes, (title, _) in zip(rows[-1], AXES.values(), strict=True):
    axes.set_xlabel(title)
figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
figure.savefig(Path(__file__).parent.parent / "docs/images/elastic-bandwidth.png", dpi=100)
