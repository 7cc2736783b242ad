"""What each table and plot of a report should show, worked out from the Parquet files alone.

A table is a dict from each row's name to its cells by heading. A plot is a list of panels, each
with the titles of its axes and the data of the marks that the browser drew.
"""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

from gpuacs.results.metrics import REPORTED

SECONDS = {"s": 1, "min": 60, "h": 3600, "days": 86400}
BY_LABEL = {metric.label: name for name, metric in REPORTED.items()}
LEVELS = {"Median": 50, "90th percentile": 90, "95th percentile": 95, "99th percentile": 99}
TAIL = [*(99 + n / 10 for n in range(1, 10)), *(99.9 + n / 100 for n in range(1, 10)), 99.999]
FIGURE = re.compile(r"([+−]?)([\d,.]+)(?: ± ([\d,.]+))? ?(s|min|h|days|%)?(?: |$)")


def reads(text, value, half_width=None, percent=False):
    """Whether a text gives a value, and any half width, to the digits that it has."""
    sign, *figures, unit = FIGURE.match(text).groups()
    size = 0.01 if percent or unit == "%" else SECONDS.get(unit, 1)
    for figure, expected in zip(
        figures, (-value if sign == "−" else value, half_width), strict=True
    ):
        assert expected is not None or figure is None, text
        if figure:  # a half width is left out if it rounds to 0 at the mean's precision
            step = 10 ** -len(figure.partition(".")[2])
        shown = float((figure or "0").replace(",", ""))
        assert abs(shown - (expected or 0) / size) <= 0.5001 * step, (text, expected)
    return True


def unit_of(title):
    """The stored size of 1 on an axis."""
    unit = re.search(r"\((s|min|h|days|%)[^)]*\)", title)
    return SECONDS.get(unit[1], 0.01) if unit else 1


def metric_of(title):
    return BY_LABEL[re.sub(r" \(.*\)|, log scale", "", title)]


def near(expected):
    return pytest.approx(expected, rel=1e-4, abs=2e-3)


def placed(panel, field, marks=None):
    """The marks' values along an axis, in stored units."""
    return [mark[field] * unit_of(panel[field]) for mark in marks or panel["marks"]]


def interval(values):
    low, high = stats.t.interval(0.95, len(values) - 1, 0, stats.sem(values) or 1e-300)
    return (high - low) / 2


def statistic(label, waits):
    if label in LEVELS:
        return np.percentile(waits, LEVELS[label])
    return {"Mean": np.mean, "Longest": np.max}[label](waits)


def in_size(group, cores):
    least, _, most = group.partition("-")
    return (cores >= int(least)) & (cores <= int(most or least))


class Run:
    def __init__(self, folder):
        self.folder, self.summary = folder, pl.read_json(folder / "summary.json").row(0, named=True)
        cores = self.table("containers").group_by("request").agg(pl.col("cpu_min").sum().ceil())
        submit = pl.col("submit")
        self.jobs = (
            self.table("requests")
            .join(cores, "request")
            .with_columns(
                simulated=pl.col("start") - submit,
                recorded=pl.col("recorded_start") - submit,
                week=((submit - submit.min()) // 604_800 + 1).cast(int).cast(str),
            )
        )

    def table(self, name):
        return pl.read_parquet(self.folder / f"{name}.parquet")

    def of_group(self, by, group):
        is_in = in_size(group, pl.col("cpu_min")) if by == "Cores" else pl.col(by.lower()) == group
        return self.jobs.filter(is_in)

    def check_table(self, first, rows):
        for name, cells in rows.items():
            for heading, text in cells.items():
                if first == "Metric":
                    assert reads(text, self.summary[BY_LABEL[name]])
                elif first == "Cause":
                    share = int(cells["Share"][:-1]) / 100
                    unit = SECONDS[cells["Of the total delay"].split()[-1]]
                    seconds = float(cells["Of the total delay"].split()[0].replace(",", "")) * unit
                    assert seconds / self.jobs["simulated"].sum() == pytest.approx(share, abs=0.006)
                elif first == "Wait":
                    assert reads(text, statistic(name, self.jobs[heading.lower()].to_numpy()))
                elif first == "Setting":
                    assert name.split(".")[-1] in (self.folder / "scenario.yaml").read_text()
                elif heading == "Jobs":
                    assert reads(text, len(self.of_group(first, name)))
                else:
                    side, _, label = heading.partition(" ")
                    waits = self.of_group(first, name)[side.lower()].to_numpy()
                    assert reads(text, statistic(label.capitalize(), waits))

    def waits(self, panel):
        for mark, wait in zip(panel["marks"], placed(panel, "y"), strict=True):
            assert wait == near(np.quantile(self.jobs[mark["series"]].to_numpy(), mark["level"]))

    def waits_by_size(self, panel):
        for mark, wait in zip(panel["marks"], placed(panel, "y"), strict=True):
            assert wait == near(self.of_group("Cores", mark["x"])[mark["series"]].mean())

    def waits_by_arrival(self, panel):
        starts = np.array(placed(panel, "x"))
        span = round(np.diff(np.unique(starts)).min())
        for mark, start, wait in zip(
            panel["marks"], starts.round(), placed(panel, "y"), strict=True
        ):
            arrived = self.jobs.filter(pl.col("submit").is_between(start, start + span, "left"))
            label = panel["y"].split()[0]
            assert wait == near(statistic(label, arrived[mark["series"]].to_numpy()))

    def over_time(self, panel):
        """The steps are of equal length, so their mean is the run's."""
        timeline = self.table("timeline")
        spans = timeline["time"].diff().shift(-1)
        for series in {mark["series"] for mark in panel["marks"]}:
            column = BY_LABEL.get(series) or series.split()[-1]
            own = [mark for mark in panel["marks"] if mark["series"] == series]
            times, values = placed(panel, "x", own), placed(panel, "y", own)
            mean = np.average(values[:-1], weights=np.diff(times))
            assert mean == near((timeline[column] * spans).sum() / spans.sum())

    def gantt(self, panel):
        shown = self.jobs.filter(pl.col("request").is_in([m["request"] for m in panel["marks"]]))
        assert shown["simulated"].max() == self.jobs["simulated"].max()
        for mark in panel["marks"]:
            ends = ("submit", "start") if mark["series"] == "waiting" else ("start", "finish")
            times = np.array(shown.filter(request=mark["request"])[ends].row(0))
            drawn = np.array([mark["x"], mark["end"]]) * unit_of(panel["x"])
            assert drawn == near(times - shown["submit"].min())

    def servers(self, panel):
        held = self.table("containers").join(self.jobs, "request")
        held = held.with_columns(work=pl.col("cpu") * (pl.col("finish") - pl.col("start")))
        for (server,), own in held.group_by("server"):
            cells = [mark for mark in panel["marks"] if mark["y"] == server]
            area = sum(m["cpu"] / 100 * (m["x2"] - m["x"]) * unit_of(panel["x"]) for m in cells)
            cores = self.table("servers")["cpu"][server]
            assert area * cores == pytest.approx(own["work"].sum(), rel=0.02)

    def link_load(self, panel):
        """Every routed link of this log's jobs crosses the servers' own links twice."""
        held = self.table("links").filter(pl.col("path").list.len() > 1).join(self.jobs, "request")
        servers = len(self.table("servers"))
        volume = held["bandwidth_mbps"] * (held["finish"] - held["start"])
        load = np.zeros(servers)
        for end in (0, -1):
            load += np.bincount(held["path"].list.get(end), volume, servers)
        load *= 100 / 1000 / self.summary["makespan"]
        own = [mark for mark in panel["marks"] if mark["series"].startswith("server")]
        if "median" in own[0]:
            ends = [own[0][key] for key in ("least", "lower", "median", "upper", "most")]
            assert ends == near(np.percentile(load, [0, 25, 50, 75, 100]).tolist())
        else:
            assert np.mean([mark["y"] for mark in own[:-1]]) == near(load.mean())


class Sweep:
    def __init__(self, folder, is_exact=False):
        self.folder, self.is_exact = folder, is_exact
        self.runs, self.groups = self.table("runs"), self.table("groups")
        self.condition = ""  # of the table or plot that is being checked

    table = Run.table

    def named(self, table, policy):
        parts = {*policy.split(", "), *filter(None, [self.condition])}
        (name,) = {name for name in table["configuration"] if parts <= {*name.split(", ")}}
        return table.filter(configuration=name)

    def values(self, name, metric):
        return self.named(self.runs, name)[metric].to_numpy()

    def check_ranking(self, rows):
        (baseline,) = (name for name, cells in rows.items() if cells["Real?"] == "baseline")
        metric = metric_of([*rows[baseline]][1])
        for name, cells in rows.items():
            for heading, text in cells.items():
                if heading in ("Rank", "Real?") or not text:
                    continue
                is_gap = heading.startswith("From the baseline")
                values = self.values(name, metric if is_gap else metric_of(heading))
                values = values - self.values(baseline, metric) if is_gap else values
                half = None if self.is_exact else interval(values)
                assert reads(text, values.mean(), half, percent=heading.endswith(("%)", "points)")))
        means = [self.values(name, metric).mean() for name in rows]
        assert means == sorted(means, reverse=REPORTED[metric].more_is_better)

    def group(self, name, by, group):
        by = {"Cores": "size"}.get(by, by.lower())
        return self.named(self.groups, name).filter(by=by, group=group).row(0, named=True)

    def check_groups(self, first, rows, before, after):
        for name, cells in rows.items():
            old, new = self.group(before, first, name), self.group(after, first, name)
            expected = {
                "Jobs": old["requests"],
                "Mean before": old["mean_delay"],
                "Mean after": new["mean_delay"],
                "Change": abs(new["mean_delay"] - old["mean_delay"]),
                "Longest before": old["max_delay"],
                "Longest after": new["max_delay"],
                "Recorded mean": old["recorded_mean_delay"],
                "Simulated mean": old["mean_delay"],
                "Recorded 95th percentile": old["recorded_p95_delay"],
                "Simulated 95th percentile": old["p95_delay"],
            }
            assert all(t == "about the same" or reads(t, expected[h]) for h, t in cells.items())

    def points(self, panel):
        """Any plot whose marks are configurations, which their tips name."""
        for mark in panel["marks"]:
            runs = self.runs.filter(configuration=mark["tip"].partition("\n")[0])
            for field in (field for field in "xy" if field in panel):
                column = panel[field] if panel[field] in runs else metric_of(panel[field])
                assert placed(panel, field, [mark]) == near([runs[column].mean()])
                if f"{field}_low" in mark and mark[f"{field}_low"] > mark[field] / 9:
                    below = (mark[field] - mark[f"{field}_low"]) * unit_of(panel[field])
                    assert below == near(interval(runs[column].to_numpy()))
                assert "text" not in mark or reads(mark["text"], runs[column].mean())

    bars = lines = mean_and_tail = trade_off = points

    def curve(self, policy, quantity):
        return self.named(self.table("distributions"), policy)[quantity].to_numpy().mean(axis=0)

    def waits(self, panel):
        for series in {mark["series"] for mark in panel["marks"]}:
            stored = dict(enumerate(self.curve(series, "delay")))
            stored |= zip(np.round(TAIL, 3), self.curve(series, "delay_tail"), strict=True)
            own = [mark for mark in panel["marks"] if mark["series"] == series]
            assert placed(panel, "y", own) == near(
                [stored[round(100 * m["level"], 3)] for m in own]
            )

    def use(self, panel):
        for series in {mark["series"] for mark in panel["marks"]}:
            own = [mark for mark in panel["marks"] if mark["series"] == series]
            assert placed(panel, "x", own) == near(
                self.curve(series, metric_of(panel["x"])).tolist()
            )

    def waits_by_size(self, panel):
        for mark, wait in zip(panel["marks"], placed(panel, "y"), strict=True):
            assert wait == near(self.group(mark["series"], "size", mark["x"])["mean_delay"])


class Tuning(Sweep):
    def trial(self, text):
        number = int(re.search(r"trial (\d+)", text)[1])
        return self.table("trials").filter(trial=number).row(0, named=True)

    def check_trials(self, rows):
        assert len(rows) == len(self.table("trials"))
        for name, cells in rows.items():
            trial = self.trial(name)
            assert reads(cells["scheduler.weights.cpu"], trial["scheduler.weights.cpu"])
            assert cells["scheduler.placement"] == trial["scheduler.placement"]
            assert reads(cells["Acceptance"], trial["acceptance_ratio_mean"])
            assert reads(cells["Utility"], trial["utility_mean"])

    def check_values(self, rows):
        winner = self.trial(self.runs["configuration"][0])
        assert reads(rows["scheduler.weights.cpu"]["Tuned"], winner["scheduler.weights.cpu"])
        assert rows["scheduler.placement"]["Tuned"] == winner["scheduler.placement"]

    def trials(self, panel):
        assert len(panel["marks"]) == len(self.table("trials"))
        for mark in panel["marks"]:
            trial = self.trial(mark["tip"]) | {"Trial": self.trial(mark["tip"])["trial"]}
            for field, title in ((field, panel[field]) for field in "xy"):
                stored = trial[title] if title in trial else trial[f"{metric_of(title)}_mean"]
                assert mark[field] == (
                    stored if isinstance(stored, str) else near(stored / unit_of(title))
                )

    search = searched_values = goals = trials
