"""Writing entries to MLflow. Each step is safe to interrupt, and to repeat."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from gpuacs.results.folder import REPORT
from gpuacs.results.metrics import REPORTED
from pipeline.report.page import plots_in
from pipeline.store.folder import SWEEP_FILES, sweep_folder
from pipeline.store.statistics import summarise
from pipeline.tracking.experiment import Experiment
from pipeline.tracking.records import ExpectedKeys, RunRecord
from pipeline.tracking.series import Database, Point
from pipeline.tracking.store import TrackingStore

MOST_POINTS = 200  # of a series


def means(summary: Mapping[str, Any]) -> Iterator[Point]:
    """MLflow has no null, so a metric without a value is left out."""
    yield "runs_ok", summary["runs_ok"], 0
    for name in REPORTED:
        for end in ("mean", "ci_low", "ci_high"):
            if (value := summary[f"{name}_{end}"]) is not None:
                yield f"{name}_{end}".removesuffix("_mean"), value, 0


def series(runs: pl.DataFrame) -> Iterator[list[Point]]:
    for name in REPORTED:
        key, values = f"{name}_by_repetition", enumerate(runs[name].head(MOST_POINTS))
        if points := [(key, float(value), step) for step, value in values if value is not None]:
            yield points


class Logger:
    def __init__(self, client: Any, name: str, store: TrackingStore, database: Database | None):
        self.client, self.database = client, database
        self.experiment = Experiment(client, name, store)
        self.known: set[str] = set()  # to be there, without listing the experiment's runs

    def take(self, message: RunRecord | ExpectedKeys) -> None:
        if isinstance(message, ExpectedKeys):
            self.known = set(message.keys if self.experiment.ends_with(message.keys[-1]) else ())
        elif message.key not in self.known:
            self.log(message)

    def log(self, record: RunRecord) -> None:
        """What it replaces goes only once it is whole."""
        found = self.experiment.run_for(record)
        if not (found and found.is_whole):
            run = found.info if found else self.experiment.new_run(record)
            if isinstance(record.content, Path):
                self.log_files(run, record.content, record.extras)
            else:  # only MLflow's client passes over the points that a crash has left
                self.log_runs(
                    run, record.parameters, record.content, None if found else self.database
                )
        self.experiment.retire_rivals(record)

    def log_runs(
        self, run: Any, parameters: Mapping[str, str], runs: pl.DataFrame, database: Database | None
    ) -> None:
        from mlflow.entities import Metric, Param

        named = runs.select(pl.lit("").alias("configuration"), pl.all())
        summary = summarise(named.drop("run_id")).row(0, named=True)
        points, earlier = list(means(summary)), []
        for *head, last in series(runs):
            points.append(last)  # through the client, which keeps each metric's latest value
            earlier += head
        if earlier and database and database.takes_points():
            database.insert(run, earlier)
        else:
            points = earlier + points
        metrics = [Metric(name, value, run.start_time, step) for name, value, step in points]
        self.client.log_batch(run.run_id, metrics, [Param(*item) for item in parameters.items()])
        all_ok = summary["runs_ok"] == summary["runs"]
        self.client.set_terminated(run.run_id, "FINISHED" if all_ok else "FAILED")

    def log_files(self, run: Any, folder: Path, extras: tuple[str, ...]) -> None:
        for name in (*SWEEP_FILES, *extras):
            self.client.log_artifact(run.run_id, str(folder / name))
        if sweep_folder(folder).has_our_report():
            self.client.log_artifact(run.run_id, str(folder / REPORT))
            for name, svg in plots_in((folder / REPORT).read_text("utf-8")):
                self.client.log_text(run.run_id, svg, f"plots/{name}.svg")
        self.client.set_terminated(run.run_id)
