"""The tables of a sweep's report."""

from collections import Counter

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.report.formatting import (
    NO_VALUE,
    amount,
    counted,
    estimate,
    quantity,
    sign,
    time_unit,
    titled,
)
from pipeline.report.page import Cell, ReportTable, name
from pipeline.report.sweep.answer import wins
from pipeline.report.sweep.columns import MOST_COLUMNS, shown_metrics
from pipeline.report.sweep.ranking import Comparison, Group, RankingEntry
from pipeline.study.report_spec import Published

OPEN_ROWS = 25  # of one table; more are folded away
TOP_ROWS = 10  # shown of a longer one
OPEN_GROUPS = 6
MOST_ROWS = 2000  # in all
MISSING = Cell(NO_VALUE)


def column_title(metric: str) -> str:
    """Return a column's heading. A time has its unit in each cell."""
    return REPORTED[metric].label if REPORTED[metric].unit == "s" else titled(metric)


def figure_cell(metric: str, mean: float | None, half_width: float | None = None) -> Cell:
    unit, size = time_unit(mean or 0)
    if REPORTED[metric].unit == "s" and mean and half_width is None and 1 < size > mean / 10:
        return Cell(f"{mean / size:.2f} {unit}", value=mean)  # a ranking is often that close
    as_text = amount if REPORTED[metric].unit == "s" else estimate
    return Cell(as_text(metric, mean, half_width), value=mean)


def signed_cell(metric: str, gap: float, half_width: float | None = None) -> Cell:
    text = figure_cell(metric, abs(gap), half_width).text
    return Cell(("+" if gap > 0 else "−" if gap < 0 else "") + text, value=gap)


def verdict(comparison: Comparison, entry: RankingEntry, group: Group) -> Cell:
    """Make the cell that says whether an entry's difference from the baseline is real."""
    difference, metric = comparison.from_baseline(entry, group), comparison.metric
    if entry is group.baseline:
        return Cell("baseline", "unsure")
    if comparison.is_unfair(entry, group):
        return Cell("unequal work", "unsure")
    if difference is None or (difference.p is None and not difference.is_exact):
        return Cell("cannot tell", "unsure")
    if difference.identical:
        return Cell("identical", "unsure")
    word = "better" if sign(metric) * difference.mean > 0 else "worse"
    if difference.is_exact or difference.is_real:
        return Cell(f"exact, {word}" if difference.is_exact else f"yes, {word}", word)
    return Cell("unconfirmed" if difference.is_unconfirmed else "could be chance", "unsure")


def remark(entry: RankingEntry) -> str:
    """Say why a configuration has no rank, if it has none."""
    note = "" if entry.is_complete else "{runs_ok} of {runs} runs".format_map(entry.row)
    return "runs less work" if entry.outdone_by else note


def group_table(
    comparison: Comparison,
    group: Group,
    entries: list[RankingEntry],
    metrics: list[str],
    title: str,
) -> ReportTable:
    """Make the ranking table of some of a condition's entries. The verdict follows its metric."""
    metric, has_baselines = comparison.metric, any(each.baseline for each in comparison.groups)
    first, *others = (Cell(column_title(each)) for each in metrics)
    unit = " (points)" * (REPORTED[metric].unit == "%")
    judged = [Cell(f"From the baseline{unit}"), Cell("Real?", "unsure")] * has_baselines
    head = [*[Cell("Rank")] * comparison.is_ranked, name("Configuration"), first, *judged, *others]
    rows = []
    for entry in entries:
        first, *others = (figure_cell(m, entry.mean(m), entry.half_width(m)) for m in metrics)
        judged = [Cell(""), Cell("")] * has_baselines
        if group.baseline:
            gap = Cell("", value=0) if entry is group.baseline else MISSING
            if found := comparison.from_baseline(entry, group):
                gap = signed_cell(metric, found.mean, found.half_width)
            judged = [gap, verdict(comparison, entry, group)]
        rank = [Cell(str(entry.rank or NO_VALUE), value=entry.rank)] * comparison.is_ranked
        rows.append([*rank, name(entry.policy, remark(entry)), first, *judged, *others])
    return ReportTable(title, head, rows)


def standings(comparison: Comparison) -> ReportTable:
    """Make the table of how each policy fares over all the conditions."""
    firsts, counts = wins(comparison), Counter[tuple[str, str]]()
    for group in comparison.groups:
        for entry in group.entries:
            found = verdict(comparison, entry, group)
            counts[entry.policy, "baseline" if entry is group.baseline else found.style] += 1
    kinds = {
        "better": "Really better than the baseline",
        "worse": "Really worse",
        "unsure": "Not shown to be either",
        "baseline": "Is the baseline",
    }
    rows = [
        [
            name(policy),
            *(
                Cell(f"{n:,}", value=n)
                for n in (firsts[policy], *(counts[policy, k] for k in kinds))
            ),
        ]
        for policy in sorted(comparison.policies, key=lambda policy: -firsts[policy])[:OPEN_ROWS]
    ]
    title = f"In how many of the {len(comparison.groups):,} conditions each policy is…"
    return ReportTable(title, [name("Policy"), Cell("First"), *map(Cell, kinds.values())], rows)


def ranking_tables(comparison: Comparison) -> list[ReportTable]:
    """Make a table for each condition, or if there are many, the standings and one long table."""
    metrics, groups = shown_metrics(comparison), comparison.groups
    if len(groups) > OPEN_GROUPS or (len(groups) > 1 and len(comparison.entries) > 2 * OPEN_ROWS):
        return [standings(comparison), combined_table(comparison, metrics)]
    tables = []
    for group in groups:
        entries = group.entries
        most = OPEN_ROWS if len(entries) <= OPEN_ROWS else TOP_ROWS
        top = [e for i, e in enumerate(entries) if i < most or e is group.baseline]
        tables.append(group_table(comparison, group, top, metrics, group.label))
        if len(top) < len(entries):
            whole = group_table(comparison, group, entries[:MOST_ROWS], metrics, "")
            title = fold_title(len(whole.rows), len(entries))
            tables.append(ReportTable(title, whole.head, whole.rows, folded=True))
    return tables


def fold_title(shown: int, total: int) -> str:
    if shown == total:
        return f"All {counted(total, 'configuration')}"
    return f"The first {shown:,} of {total:,} configurations (comparison.csv has all)"


def combined_table(comparison: Comparison, metrics: list[str]) -> ReportTable:
    head: list[Cell] = []
    rows: list[list[Cell]] = []
    for group in comparison.groups:
        if room := MOST_ROWS - len(rows):
            table = group_table(comparison, group, group.entries[:room], metrics, "")
            head = table.head
            rows += [[name(group.label), *row] for row in table.rows]
    title = fold_title(len(rows), len(comparison.entries))
    return ReportTable(title, [name("Condition"), *head], rows, folded=True)


def published_tables(comparison: Comparison, published: Published) -> list[ReportTable]:
    """Make a table for each published metric, with this sweep's values beside the paper's."""
    tables = []
    for metric in dict.fromkeys(m for values in published.values.values() for m in values):
        rows = []
        for entry in comparison.entries:
            if (theirs := published.values.get(entry.name, {}).get(metric)) is not None:
                ours = entry.mean(metric)
                here = figure_cell(metric, ours, entry.half_width(metric))
                gap = MISSING if ours is None else signed_cell(metric, ours - theirs)
                rows.append([name(entry.name), here, figure_cell(metric, theirs), gap])
        head = [name("Configuration"), *map(Cell, ("Here", "Published", "Here − published"))]
        tables.append(ReportTable(column_title(metric), head, rows))
    return tables


def unfinished_table(runs: pl.DataFrame) -> list[ReportTable]:
    faults = runs.filter(pl.col("status") != "ok")
    kinds = faults.group_by("configuration", "status", "error", maintain_order=True).len()
    rows = [
        [name(configuration), Cell(f"{count:,}"), Cell(status), name((error or "")[:300])]
        for configuration, status, error, count in kinds.head(MOST_ROWS).iter_rows()
    ]
    head = [name("Configuration"), Cell("Runs"), Cell("Status"), name("Cause")]
    return (
        [ReportTable(counted(len(faults), "run"), head, rows, len(rows) > OPEN_ROWS)]
        if rows
        else []
    )


def brief_table(
    comparison: Comparison, most_rows: int, most_columns: int = MOST_COLUMNS
) -> ReportTable:
    """Make one table of the whole ranking, without its tests, for the terminal or a notebook."""
    metrics = shown_metrics(comparison, most_columns)
    entries = [entry for group in comparison.groups for entry in group.entries][:most_rows]
    rows = [
        [
            *[Cell(str(entry.rank or NO_VALUE))] * comparison.is_ranked,
            name(entry.name, remark(entry)),
            *(Cell(quantity(REPORTED[m], entry.mean(m), entry.half_width(m))) for m in metrics),
        ]
        for entry in entries
    ]
    recorded = {entry.mean("recorded_mean_delay") for entry in comparison.entries} - {None}
    if recorded and "recorded_mean_delay" not in metrics and "mean_delay" in metrics:
        mean = next(filter(None, (e.mean("recorded_mean_delay") for e in comparison.entries)), 0)
        cells = (Cell(amount(m, mean) if m == "mean_delay" else "") for m in metrics)
        rows.append([*[Cell("")] * comparison.is_ranked, name("recorded in the log"), *cells])
    head = [*[Cell("Rank")] * comparison.is_ranked, name("Configuration")]
    return ReportTable("", [*head, *(Cell(REPORTED[metric].label) for metric in metrics)], rows)
