"""The tables of a sweep's report."""

from collections import Counter

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.report.formatting import NO_VALUE, counted, estimate, gap_unit, number, sign, titled
from pipeline.report.page import Cell, ReportTable, name
from pipeline.report.sweep.answer import wins
from pipeline.report.sweep.ranking import Comparison, Group, RankingEntry
from pipeline.report.sweep.work import work_tells_more
from pipeline.study.report_spec import Published

OPEN_ROWS = 25  # of one table; more are folded away
TOP_ROWS = 10  # shown of a longer one
OPEN_GROUPS = 6
MOST_ROWS = 2000  # in all
OF_NEIGHBOURS = ("mean_affinity", "steady_packing", "migrations", "throughput")
IF_THEY_VARY = ("reward_ratio", "mean_delay", "link_utility", "energy_kwh")


def shown_metrics(comparison: Comparison) -> list[str]:
    """Choose up to four metrics: the ranked one, acceptance and utility, then others that vary."""
    others = [m for m in IF_THEY_VARY if comparison.varies(m)]
    has_work = work_tells_more(entry.row for entry in comparison.entries)
    usual = ["acceptance_ratio", *["work_ratio"] * has_work, "utility"]
    if slowed := [m for m in OF_NEIGHBOURS if comparison.varies(m)]:
        usual = [*filter(comparison.varies, usual), *slowed]
    return list(dict.fromkeys([comparison.metric, *usual, *others]))[:4]


def signed(metric: str, gap: float, half_width: float | None = None) -> str:
    return ("+" if gap > 0 else "−" if gap < 0 else "") + estimate(metric, abs(gap), half_width)


def verdict(comparison: Comparison, entry: RankingEntry, group: Group) -> Cell:
    """Make the cell that says whether an entry's difference from the baseline is real."""
    difference, metric = comparison.from_baseline(entry, group), comparison.metric
    if comparison.is_unfair(entry, group):
        return Cell("unequal work", "unsure")
    if difference is None or difference.p is None:
        return Cell("cannot tell", "unsure")
    if difference.is_real:
        word = "better" if sign(metric) * difference.mean > 0 else "worse"
        return Cell(f"yes, {word}", word)
    if difference.is_unconfirmed:
        return Cell("unconfirmed", "unsure")
    return Cell("identical" if difference.identical else "could be chance", "unsure")


def group_table(
    comparison: Comparison,
    group: Group,
    entries: list[RankingEntry],
    metrics: list[str],
    title: str,
) -> ReportTable:
    """Make the ranking table of some of a condition's entries."""
    metric, unit = comparison.metric, gap_unit(comparison.metric)
    head = [name("Configuration"), *(Cell(titled(each)) for each in metrics)]
    if group.baseline:
        gap = f"{REPORTED[metric].label} − baseline" + (f" ({unit})" if unit else "")
        head += [Cell(gap), Cell("Real?", "unsure")]
    rows = []
    for entry in entries:
        note = "" if entry.is_complete else "{runs_ok} of {runs} runs".format_map(entry.row)
        row = [name(entry.policy, "runs less work" if entry.outdone_by else note)]
        row += [Cell(estimate(each, entry.mean(each), entry.half_width(each))) for each in metrics]
        if entry is group.baseline:
            row += [Cell(""), Cell("baseline", "unsure")]
        elif group.baseline:
            found = comparison.from_baseline(entry, group)
            gap = signed(metric, found.mean, found.half_width) if found else NO_VALUE
            row += [Cell(gap), verdict(comparison, entry, group)]
        rows.append([Cell(str(entry.rank or NO_VALUE)), *row] if comparison.is_ranked else row)
    return ReportTable(title, [Cell("Rank"), *head] if comparison.is_ranked else head, rows)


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
            Cell(f"{firsts[policy]:,}"),
            *(Cell(f"{counts[policy, k]:,}") for k in kinds),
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
    return f"The first {shown:,} of {total:,} configurations (summary.csv has all)"


def combined_table(comparison: Comparison, metrics: list[str]) -> ReportTable:
    head: list[Cell] = []
    rows: list[list[Cell]] = []
    for group in comparison.groups:
        if room := MOST_ROWS - len(rows):
            table = group_table(comparison, group, group.entries[:room], metrics, "")
            head = max(head, table.head, key=len)
            rows += [[name("" if i else group.label), *row] for i, row in enumerate(table.rows)]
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
                gap = NO_VALUE if ours is None else signed(metric, ours - theirs)
                texts = (
                    estimate(metric, ours, entry.half_width(metric)),
                    number(metric, theirs),
                    gap,
                )
                rows.append([name(entry.name), *map(Cell, texts)])
        head = [name("Configuration"), *map(Cell, ("Here", "Published", "Here − published"))]
        tables.append(ReportTable(titled(metric), head, rows))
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
