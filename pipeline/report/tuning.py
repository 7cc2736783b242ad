"""The parts of a tuning's report: the tuned values, and the course of the search."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.report import charts
from pipeline.report.charts import MOST_SERIES, Axis
from pipeline.report.formatting import NO_VALUE, amount, counted, heading, in_a_row
from pipeline.report.page import Cell, Plot, ReportSection, ReportTable, Spec, name
from pipeline.report.stored import StoredTuning

MOST_POINTS, MOST_PANELS, MOST_ROWS, MOST_NAMED = 600, 6, 500, 6


def as_text(value: Any) -> str:
    return NO_VALUE if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def value_cell(value: Any) -> Cell:
    return Cell(as_text(value), value=value if isinstance(value, int | float) else None)


def column_of(goal: str) -> str:
    """Return the column of the trials that holds a goal: a metric, the servers or a setting."""
    return f"{goal}_mean" if goal in REPORTED else goal


def goal_text(goal: str, value: Any) -> str:
    return amount(goal, value) if goal in REPORTED else as_text(value)


def goal_title(goal: str) -> str:
    return heading(goal) if goal in REPORTED else goal


def goal_axis(goal: str, values: list[float]) -> Axis:
    return Axis.of_metric(goal, values) if goal in REPORTED else Axis.of_numbers(goal, values)


def finding(tuning: StoredTuning) -> str:
    """State the tuned values, and then what the confirmation says of them."""
    trials, manifest = counted(len(tuning.trials), "trial"), tuning.manifest
    if not (winner := tuning.winner):
        return f"None of the {trials} met the constraints."
    values = [f"{key} = {as_text(winner[key])}" for key in tuning.searched]
    if len(values) > MOST_NAMED:
        values[MOST_NAMED - 1 :] = [counted(len(values) - MOST_NAMED + 1, "other value")]
    which = "best" if manifest.best_trial else "closest"
    text = f"The {which} of {trials} is trial {winner['trial']}, with {in_a_row(values)}."
    return " ".join([text, *manifest.sentences])


def values_section(tuning: StoredTuning) -> ReportSection:
    if not (winner := tuning.winner):
        return ReportSection("")
    base, rows = tuning.manifest.base_values, []
    for key in tuning.searched:
        tried = tuning.trials[key].drop_nulls()
        span = f"{as_text(tried.min())} to {as_text(tried.max())}"
        if not tried.dtype.is_numeric():
            span = ", ".join(tried.unique(maintain_order=True).head(MOST_SERIES))
        own = [Cell(base.get(key) or NO_VALUE)] * any(key in base for key in tuning.searched)
        rows.append([name(key), value_cell(winner[key]), *own, Cell(span, "label")])
    head = [name("Setting"), Cell("Tuned"), *[Cell("Base")] * len(own), Cell("Tried", "label")]
    text = "best.yaml has the whole scenario with these values." * bool(tuning.manifest.best_trial)
    return ReportSection("The tuned values", text, [ReportTable("", head, rows)])


def trial_rows(tuning: StoredTuning, goal: str) -> list[Spec]:
    """Return the trials that have a value for a goal, each with its kind and its tip."""
    known = tuning.trials.drop_nulls(column_of(goal)).rows(named=True)
    winner = tuning.winner["trial"] if tuning.winner else None
    shown = {row["trial"] for row in charts.evenly_spaced(known, MOST_POINTS)} | {winner}
    rows = []
    for row in (row for row in known if row["trial"] in shown):
        kind = "trial" if row["feasible"] else "breaks a constraint"
        lines = [f"trial {row['trial']}: {goal_text(goal, row[column_of(goal)])}"]
        lines += [f"{key} = {as_text(row[key])}" for key in tuning.searched[:MOST_NAMED]]
        kind = "winner" if row["trial"] == winner else kind
        rows.append({"trial": row, "series": kind, "tip": "\n".join(lines)})
    return sorted(rows, key=lambda row: row["series"] == "winner")  # it is drawn on top


def against(rows: list[Spec], column: str, x: Axis | None, goal: str) -> tuple[list[Spec], Spec]:
    """Return the trials' points of a goal against a column, and the channels that place them."""
    y = goal_axis(goal, [row["trial"][column_of(goal)] for row in rows])
    points = [
        {"series": row["series"], "tip": row["tip"], "y": y.at(row["trial"][column_of(goal)])}
        | {"x": x.at(value) if x else charts.clean(str(value))}
        for row in rows
        if (value := row["trial"][column]) is not None
    ]
    axis = {"title": charts.clean(column), "labelAngle": 0, "labelOverlap": False}
    across = x.on("x") if x else {"field": "x", "type": "nominal", "axis": axis}
    return points, {"x": across, "y": y.on("y")}


def progress(tuning: StoredTuning, goal: str, sign: int, series: list[str]) -> Spec:
    """Return a panel of each trial's score, with the best so far of those that are feasible."""
    rows, column = trial_rows(tuning, goal), pl.col(column_of(goal))
    x = Axis("Trial", 1, {"zero": False}, {"tickMinStep": 1, "format": ",d"})
    points, channels = against(rows, "trial", x, goal)
    y = goal_axis(goal, [row["trial"][column_of(goal)] for row in rows])
    best = tuning.trials.filter("feasible").select("trial", best=sign * (sign * column).cum_max())
    steps = best.drop_nulls().unique("best", keep="first", maintain_order=True).rows()
    steps += [(len(tuning.trials), value) for _, value in steps[-1:]]
    points += [{"series": "best so far", "x": at, "y": y.at(value)} for at, value in steps]
    line = charts.layer("line", charts.by_series(series), "!datum.tip", interpolate="step-after")
    return charts.panel(points, [line, charts.points(series, "datum.tip", size=50)], **channels)


def plots(tuning: StoredTuning) -> Iterator[Plot]:
    """Plot the scores trial by trial, against each searched value, and against each other."""
    trials, manifest = tuning.trials, tuning.manifest
    aims = dict.fromkeys(manifest.maximize, 1) | dict.fromkeys(manifest.minimize, -1)
    if not (goals := [goal for goal in aims if trials[column_of(goal)].count()]):
        return
    series = ["trial", "winner", *["breaks a constraint"] * (not trials["feasible"].all())]
    with_best = [*series, "best so far"]
    panels = [progress(tuning, goal, aims[goal], with_best) for goal in goals[:MOST_PANELS]]
    caption = "Each trial's score in the search. A line that still improves asks for more trials."
    yield Plot("search", "The course of the search", caption, panels, with_best)
    rows, panels = trial_rows(tuning, goals[0]), []
    for key in [key for key in tuning.searched if key != goals[0]][:MOST_PANELS]:
        x = Axis.of_numbers(key, trials[key].to_list()) if trials[key].dtype.is_numeric() else None
        points, channels = against(rows, key, x, goals[0])
        panels.append(charts.panel(points, [charts.points(series, size=50)], 190, **channels))
    if panels:
        title = f"{goal_title(goals[0])} against each searched value"
        caption = "A point for each trial. The other values differ from point to point too."
        yield Plot("searched-values", title, caption, panels, series)
    if others := [*goals[1:], *(goal for goal in manifest.constraints if goal not in aims)]:
        x = goal_axis(others[0], trials[column_of(others[0])].drop_nulls().to_list())
        points, channels = against(rows, column_of(others[0]), x, goals[0])
        panel = charts.panel(points, [charts.points(series, size=50)], **channels)
        yield Plot("goals", "One goal against another", "A point for each trial.", [panel], series)


def course(tuning: StoredTuning) -> ReportSection:
    """Make the section of the search: a table of its trials, and their plots."""
    manifest, searched = tuning.manifest, tuning.searched
    goals = dict.fromkeys([*manifest.maximize, *manifest.minimize, *manifest.constraints])
    scored = [goal for goal in goals if goal not in searched]
    rows = []
    for row in tuning.trials.head(MOST_ROWS).iter_rows(named=True):
        scores = ((goal, row[column_of(goal)]) for goal in scored)
        is_broken = row["status"] == "ok" and not row["feasible"]
        rows.append(
            [
                name(f"trial {row['trial']}", value=row["trial"]),
                *(value_cell(row[key]) for key in searched),
                *(Cell(goal_text(goal, value), value=value) for goal, value in scores),
                Cell("breaks a constraint" if is_broken else row["status"], "unsure"),
            ]
        )
    head = [name("Trial"), *map(Cell, [*searched, *map(goal_title, scored)])]
    title = "Every trial" if len(rows) == len(tuning.trials) else f"The first {len(rows)} trials"
    table = ReportTable(title, [*head, Cell("Status", "unsure")], rows, folded=True)
    return ReportSection("The search", tables=[table], plots=[*plots(tuning)])
