"""The sections of a run's report on failures, and on energy, carbon and cost."""

import numpy as np
import polars as pl

from pipeline.report import capacity
from pipeline.report.formatting import amount, counted, figure, in_a_row
from pipeline.report.page import Cell, Plot, ReportSection, ReportTable, name
from pipeline.report.run.plots import steps, timeline_steps
from pipeline.report.stored import StoredRun, floats

MOST_ROWS = 10
CHARGES = {"energy_kwh": "Energy (kWh)", "carbon_kg": "Carbon (kg)", "energy_cost": "Cost"}
SERIES = {"carbon": "Carbon intensity (g/kWh)", "price": "Price of a kWh"}


def capacity_section(run: StoredRun) -> ReportSection:
    summary = run.summary
    if not capacity.is_interrupted(summary):
        return ReportSection("")
    parts = [
        f"{amount(key, summary[key])} {label}"
        for key, (label, _) in capacity.PARTS.items()
        if summary[key]
    ]
    text = f"The capacity was {in_a_row(parts)}."
    outages = run.columns("outages", {"kind": pl.String})["kind"].value_counts().sort("kind")
    if len(outages):
        failed = in_a_row([counted(count, f"{kind} outage") for kind, count in outages.rows()])
        text += (
            f" The run had {failed}, and {counted(summary['interruptions'] or 0, 'interruption')}."
        )
    plots = [capacity.plot({"this run": summary})]
    timeline = run.columns("timeline", floats("time", "down_share"))
    if len(timeline) > 1 and timeline["down_share"].max():
        times, down = timeline_steps(timeline, "down_share")
        panel = steps(times, {"Capacity down": 100 * down}, "Capacity down (%)", [])
        plots.append(Plot("down", "Capacity down over time", "Each step is a mean.", [panel]))
    return ReportSection("Interruptions", text, plots=plots)


def largest_charges(run: StoredRun) -> list[ReportTable]:
    """Make the table of the users, or else the requests, that drew the most energy."""
    requests = run.columns("requests", {"request": pl.String, "user": pl.String} | floats(*CHARGES))
    if not (known := [column for column in CHARGES if requests[column].count()]):
        return []
    by = "user" if requests["user"].count() else "request"
    sums = requests.group_by(pl.col(by).fill_null("(none)")).agg(pl.col(known).sum())
    rows = [
        [name(who), *(Cell(figure(value), value=value) for value in values)]
        for who, *values in sums.sort(known[0], by, descending=[True, False]).head(MOST_ROWS).rows()
    ]
    head = [name(by.capitalize()), *(Cell(CHARGES[column]) for column in known)]
    return [ReportTable(f"The {by}s that drew most", head, rows)]


def energy_section(run: StoredRun) -> ReportSection:
    if "energy" not in run.summary["features"] or len(run.timeline) < 2:
        return ReportSection("")
    summary, panels = run.summary, []
    stored = run.columns("energy_series", {"series": pl.String} | floats("start", "end", "value"))
    for key, title in SERIES.items():
        if len(own := stored.filter(series=key)):
            ends = np.append(own["start"], own["end"][-1]), np.append(own["value"], 0)
            times, values = timeline_steps(
                pl.DataFrame(ends, ["time", "value"], orient="col"), "value"
            )
            panels.append(steps(times, {title: values}, title, []))
    times, granted = timeline_steps(run.timeline, "cpu_footprint")
    panels.append(steps(times, {"CPU granted": 100 * granted}, "CPU granted (%)", []))
    words = {"energy_kwh": "drew", "carbon_kg": "emitted", "energy_cost": "cost"}
    totals = [
        f"{verb} {amount(key, summary[key])}"
        for key, verb in words.items()
        if summary[key] is not None
    ]
    notes = [
        "A request pays for what its grants add, and for its share of its servers' idle power."
    ]
    caption = "Work that runs in the troughs is cleaner or cheaper."
    plot = Plot("energy", "When the work ran", caption, panels, is_stacked=True)
    text = f"The servers {in_a_row(totals)}." * bool(totals)
    return ReportSection("Energy, carbon and cost", text, largest_charges(run), notes, [plot])
