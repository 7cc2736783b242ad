"""How an experiment opens in MLflow: sorted by the ranked metric, with a link to the report.

The view is stored as the pages' own "Share" button stores one, in a tag of the experiment.
"""

import json
import time
from dataclasses import dataclass
from typing import Any

from pipeline.tracking.messages import Ranking

REPORT = "report.html"
VIEW = "gpuacs"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
DESCRIPTION_TAG = "mlflow.note.content"
REPORT_TAG = "gpuacs.report_run"  # the id of the run that has the latest sweep's report
NAME_COLUMN, DATE_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo"
NOT_LLM = "workflowType=machine_learning"  # or the pages would open on traces of language models
LINK = "[Open the report]"
# Beside the ranked metric, these show what a good value of it may have cost.
BESIDE = ("acceptance_ratio", "work_ratio", "mean_delay", "p90_delay", "max_delay")
# In pixels. In a window of 1,280, these leave room for the ranked metric.
LETTER_WIDTH, NARROWEST_NAME, WIDEST_NAME, DATE_WIDTH, METRIC_WIDTH = 6, 190, 390, 76, 150


@dataclass(frozen=True)
class StudyLinks:
    """The pages of one experiment, as paths from a server's URL."""

    name: str
    runs: str
    report: str | None
    has_moved: bool  # away from the folder in which MLflow looks for its files

    @classmethod
    def of(cls, experiment: Any, has_moved: bool) -> "StudyLinks":
        """Return an experiment's links."""
        number, tags = experiment.experiment_id, experiment.tags
        runs = f"#/experiments/{number}/runs?{NOT_LLM}"
        runs += f"&viewStateShareKey={VIEW}" * (VIEW_TAG in tags)
        run_id = tags.get(REPORT_TAG)
        report = report_path(number, run_id) if run_id else None
        return cls(experiment.name, runs, report, has_moved)


def report_path(experiment_id: str, run_id: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/{REPORT}?{NOT_LLM}"


def saved_view(ranking: Ranking, longest_name: int) -> str:
    """Return the tag of a view that has the metric as its first column, and the best run on top."""
    metric = ranking.metric
    shown = [f"metrics.`{name}`" for name in dict.fromkeys([metric, *BESIDE])]
    width = min(max(LETTER_WIDTH * longest_name + 60, NARROWEST_NAME), WIDEST_NAME)
    widths = {NAME_COLUMN: width, DATE_COLUMN: DATE_WIDTH} | dict.fromkeys(shown, METRIC_WIDTH)
    state = {
        "orderByKey": shown[0],
        "orderByAsc": not ranking.more_is_better,
        "selectedColumns": shown,
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    now = int(time.time() * 1000)
    return json.dumps({"name": f"Best {metric}", "createdAt": now, "state": json.dumps(state)})


def show_report(
    client: Any, experiment: Any, run_id: str, ranking: Ranking, longest_name: int
) -> None:
    """Make an experiment open on this run's report. A user's own description is kept below it."""
    number = experiment.experiment_id
    client.set_experiment_tag(number, VIEW_TAG, saved_view(ranking, longest_name))
    lines = experiment.tags.get(DESCRIPTION_TAG, "").splitlines()
    own = "\n".join(line for line in lines if not line.startswith(LINK)).strip()
    link = f"{LINK}({report_path(number, run_id)}) of the study's latest results."
    client.set_experiment_tag(number, DESCRIPTION_TAG, f"{link}\n\n{own}".strip())
    client.set_experiment_tag(number, REPORT_TAG, run_id)
