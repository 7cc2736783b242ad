"""Replaying the recordings of a real Slurm. `python -m tests.slurm.recorded` prints the errors."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

import gpuacs
from gpuacs.backends.cpu import Runner
from gpuacs.build.requests import pack_requests
from gpuacs.build.site import RecordedPasses
from gpuacs.build.world import new_world
from gpuacs.engine.queue.multifactor import priority_of
from gpuacs.inputs import Inputs
from gpuacs.scale import SECOND
from gpuacs.simulation.preparation import Preparer
from tests.engine.problems import result_of

OWN = Path(__file__).parent / "recordings"
LOG_STEP = SECOND // 1000  # a pass that is logged with an end does not see it
SAMPLED_AFTER = 0.6  # sprio ran so long after each second that it lists


@dataclass
class Recording:
    folder: Path

    def file(self, name):
        return next(self.folder.glob(f"{name}*"))

    @cached_property
    def origin(self):
        """The second since 1970 from which the events count."""
        return int(self.file("t0").read_text())

    @cached_property
    def jobs(self):
        """The jobs that started."""
        options = {"schema_overrides": {"JobID": pl.String}, "null_values": "Unknown"}
        table = pl.read_csv(self.file("real.sacct"), separator="|", **options)
        return table.rename({"JobID": "request"}).drop_nulls("Start")

    @cached_property
    def events(self):
        return pl.read_csv(self.file("events"), schema_overrides={"job": pl.String})

    @property
    def mean_wait(self):
        return (self.jobs["Start"] - self.jobs["Submit"]).mean()

    @property
    def scenario(self):
        case = self.folder.parent
        slurm = {"conf": str(case / "slurm.conf"), "accounts": str(case / "sacctmgr.txt")}
        if (reservations := case / "scontrol.txt").exists():
            slurm["reservations"] = str(reservations)
        return {"workload": {"trace": str(self.file("real.sacct"))}, "slurm": slurm}

    def run_freely(self):
        return gpuacs.simulate(self.scenario)

    def times_of(self, *events):
        """The time of each job's first such event."""
        rows = self.events.filter(col("event").is_in(events)).reverse()
        return dict(rows["job", "t"].rows())

    def prepared(self):
        """A run that is given the times of the passes and ticks, and each job's exact length."""
        scenario = gpuacs.Scenario(**self.scenario)
        run = Preparer(Inputs.read([scenario]))(scenario)
        site, workload = run.problem.site, run.problem.workload

        def clock(times):
            return np.round(np.array(times) * SECOND).astype(np.int64) + self.zero(site)

        def when(*events):
            return clock(self.events.filter(col("event").is_in(events))["t"])

        names = list(workload.request_names)
        submits, ends = self.times_of("submit"), self.times_of("end", "time_out", "preempted")
        starts = self.times_of("start_main", "start_backfill")
        passes = [when(kind) for kind in ("main_pass", "main_pass_full", "backfill_pass")]
        every = np.sort(np.concatenate(passes))
        start = every[np.searchsorted(every, clock([starts[n] for n in names]), "right") - 1]
        submit = clock([submits[name.partition("_")[0]] for name in names])
        runtime = clock([ends[name] for name in names]) + LOG_STEP - start
        eligible = None if workload.eligible is None else np.maximum(workload.eligible, submit)
        workload = replace(workload, submit=submit, runtime=runtime, eligible=eligible)
        site = replace(
            site,
            passes=replace(
                site.passes, recorded=RecordedPasses(*(p[p >= submit[0]] for p in passes))
            ),
            multifactor=replace(site.multifactor, ticks=when("priority_tick")),
        )
        requests = pack_requests(workload)
        run.problem = replace(run.problem, site=site, workload=workload, requests=requests)
        run.world = new_world(run.problem)
        return run

    def zero(self, site):
        """The time from which the events count, on a run's clock."""
        return self.origin * SECOND - site.epoch

    def replayed_starts(self):
        """Each job's recorded and replayed second of starting."""
        run = self.prepared()
        requests = result_of(run).requests
        second = (col("start") + run.problem.site.epoch / SECOND).floor()
        return self.jobs.join(requests.select("request", replayed=second), on="request")

    def replayed_priorities(self):
        """Each priority that sprio showed, and the engine's at that time."""
        run, pairs = self.prepared(), []
        runner, world, names = (
            Runner(run.world),
            run.world,
            list(run.problem.workload.request_names),
        )
        shown = pl.read_csv(
            self.file("sprio"), separator="|", schema_overrides={"JobId": pl.String}
        )
        for (second,), rows in shown.group_by("t", maintain_order=True):
            time = (second + SAMPLED_AFTER) * SECOND + self.zero(run.problem.site)
            while world.now <= time and not world.done:  # a step ends where the next instant begins
                known = {n: priority_of(world, names.index(n)) for n in rows["JobId"] if n in names}
                runner.advance(1)
                runner.sync()
            pairs += [
                (real, known[n]) for n, real in rows["JobId", "Priority"].rows() if n in known
            ]
        return pairs


def recordings(case):
    return [Recording(folder) for folder in sorted(case.glob("run*"))]


def right(pairs):
    return f"{sum(real == ours for real, ours in pairs)} of {len(pairs)}"


def report(case):
    """A row of the table in docs/comparisons.md."""
    runs = recordings(case)
    priorities = [pair for run in runs for pair in run.replayed_priorities()]
    starts = [pair for run in runs for pair in run.replayed_starts()["Start", "replayed"].rows()]
    real = [run.mean_wait for run in runs]
    ours = [run.run_freely().summary["mean_delay"] for run in runs]
    waits = [", ".join(f"{wait:.1f}" for wait in each) for each in (real, ours)]
    error = f"{np.mean(ours) / np.mean(real) - 1:+.1%}"
    return f"| {' | '.join([case.name, right(priorities), right(starts), *waits, error])} |"


if __name__ == "__main__":
    data = os.environ.get("GPUACS_TEST_DATA")
    for folder in [*([Path(data, "slurm-real")] if data else []), OWN]:
        for conf in sorted(folder.glob("*/slurm.conf")):
            print(report(conf.parent))
