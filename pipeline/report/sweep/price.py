"""What a sweep's winner costs: the metrics in which it is worse, and the jobs that wait longer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from pipeline.report import groups
from pipeline.report.capacity import PARTS
from pipeline.report.formatting import amount, duration, in_a_row, noun, sign
from pipeline.report.groups import KINDS, LEAST_SECONDS, LEAST_SHARE, jobs_of, kinds_of
from pipeline.report.page import Cell, Plot, ReportSection, ReportTable
from pipeline.report.sweep.columns import MINOR, OF_WORK, of_waits, shown_metrics
from pipeline.report.sweep.distributions import chosen
from pipeline.report.sweep.ranking import OF_GPUS, Comparison, Group, RankingEntry

MOST_COSTS = 3
FEW_CHANGES = 4  # configurations, of which each gets a sentence on who pays
LOSS = pl.col("mean_delay") - pl.col("mean_delay_other")
PAYS = LOSS.gt(pl.max_horizontal(LEAST_SECONDS, LEAST_SHARE * pl.col("mean_delay_other")))


@dataclass(frozen=True)
class Contest:
    """The best configuration of one condition, and the others that can be weighed against it."""

    group: Group
    winner: RankingEntry
    rivals: list[RankingEntry]  # the baseline first, and then by rank

    @property
    def place(self) -> str:
        """The words that say which condition is meant, if there are several."""
        return f"With {self.group.label}, " if self.group.label else ""

    def best_rival(self, metric: str) -> RankingEntry | None:
        known = [rival for rival in self.rivals if rival.mean(metric) is not None]
        return max(known, key=lambda each: sign(metric) * (each.mean(metric) or 0), default=None)


def with_as_much_work(
    comparison: Comparison, entries: list[RankingEntry], other: RankingEntry
) -> list[RankingEntry]:
    """Leave out the entries that run less of the work than another, and so wait less unfairly."""
    short = comparison.work.shortfalls((entry.name, other.name) for entry in entries)
    return [entry for entry in entries if (entry.name, other.name) not in short]


def contest_of(comparison: Comparison) -> Contest | None:
    """Return the contest in the condition where the ranked metric differs most."""
    metric, (group,) = comparison.metric, comparison.widest(1)
    fair = [e for e in group.entries if e.is_complete and not e.outdone_by]
    fair = [entry for entry in fair if entry.mean(metric) is not None]
    if len(fair) < 2 or not Group("", fair, None).spread(metric):
        return None
    winner = max(fair, key=lambda entry: sign(metric) * (entry.mean(metric) or 0))
    rivals = sorted((e for e in fair if e is not winner), key=lambda e: e is not group.baseline)
    rivals = with_as_much_work(comparison, rivals, winner)
    return Contest(group, winner, rivals) if rivals else None


def is_worse(entry: RankingEntry, rival: RankingEntry, metric: str) -> bool:
    """Return whether an entry is clearly worse than a rival, by more than either's interval."""
    own, other = entry.mean(metric), rival.mean(metric)
    if own is None or other is None:
        return False
    noise = max(entry.half_width(metric) or 0, rival.half_width(metric) or 0)
    return sign(metric) * (other - own) > max(noise, LEAST_SHARE * min(own, other))


def price(comparison: Comparison) -> str:
    """State where the winner is worse than another, and its tail and slowdown in any case."""
    if not (contest := contest_of(comparison)):
        return ""
    winner, shown, waits = contest.winner, shown_metrics(comparison), of_waits(comparison)
    unstated = comparison.metric, "recorded_mean_delay", *OF_WORK, *MINOR, *[*PARTS][1:]
    weighed = [metric for metric in shown if metric not in unstated]
    if winner.mean("gpu_allocation") is None:  # the same work fills less of a larger machine
        weighed = [metric for metric in weighed if metric not in (*OF_GPUS, "goodput")]
    weighed.sort(key=lambda metric: (metric != "max_delay", metric not in waits))
    costs, others = [], []
    for metric in weighed:
        own, rival = amount(metric, winner.mean(metric)), contest.best_rival(metric)
        if rival and is_worse(winner, rival, metric):
            theirs = f"{amount(metric, rival.mean(metric))} for “{rival.policy}”"
            costs.append(f"{noun(metric)} is {own}, against {theirs}")
        elif metric in waits and winner.mean("max_delay"):
            others.append(f"{noun(metric)} is {own}")
    rest = f"ts {in_a_row([*others[:1], *(f'its {other}' for other in others[1:])])}."
    if costs:
        text = f"“{winner.policy}” has a price: its {'; its '.join(costs[:MOST_COSTS])}."
        return contest.place + text + f" I{rest}" * bool(others)
    text = f"“{winner.policy}” is about as good as any in its waits: i{rest}"
    return contest.place + text if others else ""


def beside(comparison: Comparison, one: RankingEntry, other: RankingEntry) -> pl.DataFrame:
    """Return the waits of each group of jobs under one configuration, beside another's."""
    stored = comparison.sweep.groups
    own, theirs = (stored.filter(configuration=entry.name) for entry in (one, other))
    both = own.join(theirs, ["by", "group"], suffix="_other", maintain_order="left")
    return both.drop_nulls(["mean_delay", "mean_delay_other"])


def reference(comparison: Comparison, contest: Contest) -> RankingEntry:
    """Return the baseline; or if no group pays against that, a rival against which one does."""
    first, tail = contest.rivals[0], contest.best_rival("max_delay")
    if tail and not len(beside(comparison, contest.winner, first).filter(PAYS)):
        return tail if len(beside(comparison, contest.winner, tail).filter(PAYS)) else first
    return first


def payers(comparison: Comparison, before: RankingEntry, after: RankingEntry, place: str) -> str:
    """Name the size, the partition and the user whose jobs lose the most time by a change."""
    kinds = dict(kinds_of(beside(comparison, after, before)))
    if not kinds or not (after.mean("max_delay") or before.mean("max_delay")):
        return ""
    found = []
    for rows in kinds.values():
        worst = rows.filter(PAYS).sort(LOSS * pl.col("requests"), descending=True).head(1)
        for row in worst.iter_rows(named=True):
            waits = duration(row["mean_delay"]), duration(row["mean_delay_other"])
            found.append(f"{jobs_of(row)} wait {waits[0]} on average, not {waits[1]}")
    change = f"a change from “{before.policy}” to “{after.policy}”" + f", with {place}" * bool(
        place
    )
    if found:
        return f"Who pays for {change}: {'; '.join(found)}."
    every = in_a_row([KINDS[by] for by in kinds])
    return f"By {every}, no group of jobs waits clearly longer after {change}."


def changes(comparison: Comparison, contest: Contest) -> list[tuple[RankingEntry, RankingEntry]]:
    """Return the change to the winner; and in a study of a few changes to a baseline, each."""
    group, found = contest.group, [(reference(comparison, contest), contest.winner)]
    is_few = comparison.sweep.manifest.question.baseline and len(group.entries) <= FEW_CHANGES
    if is_few and (baseline := group.baseline) and baseline in (contest.winner, *contest.rivals):
        found += [(baseline, rival) for rival in contest.rivals if rival is not baseline]
    return [(before, after) for before, after in found if (after, before) not in found[1:]]


def who_pays(comparison: Comparison) -> list[str]:
    if not (contest := contest_of(comparison)):
        return []
    return [payers(comparison, *each, contest.group.label) for each in changes(comparison, contest)]


def change_cell(row: groups.Row) -> Cell:
    loss = row["mean_delay"] - row["mean_delay_other"]
    if abs(loss) <= max(LEAST_SECONDS, LEAST_SHARE * row["mean_delay_other"]):
        return Cell("about the same", "unsure", value=loss)
    word, style = ("longer", "worse") if loss > 0 else ("shorter", "better")
    return Cell(f"{duration(abs(loss))} {word}", style, value=loss)


def change_tables(rows_by_kind: pl.DataFrame) -> Iterator[ReportTable]:
    columns = {"mean_delay_other": "Mean before", "mean_delay": "Mean after"}
    columns |= {"max_delay_other": "Longest before", "max_delay": "Longest after"}
    for by, rows in kinds_of(rows_by_kind):
        table = groups.waits_table(by, rows, columns, f"Waits by {KINDS[by]}")
        cells = map(change_cell, rows.iter_rows(named=True))
        body = [[*row[:-2], cell, *row[-2:]] for row, cell in zip(table.rows, cells, strict=True)]
        head = [*table.head[:-2], Cell("Change", "unsure"), *table.head[-2:]]
        yield ReportTable(table.title, head, body, table.folded)


def size_plots(comparison: Comparison, group: Group) -> Iterator[Plot]:
    for by in ("size", "gpus"):
        sizes = comparison.sweep.groups.filter(by=by)
        lines = {
            entry.policy: sizes.filter(configuration=entry.name)["group", "mean_delay"]
            for entry in chosen(comparison, group)
        }
        if any(line["mean_delay"].count() > 1 for line in lines.values()):
            yield groups.plot(by, lines)


def sections(comparison: Comparison) -> Iterator[ReportSection]:
    """Yield a section for each change, with the waits of each group of jobs before and after."""
    if not (contest := contest_of(comparison)) or not comparison.varies("mean_delay"):
        return
    for number, (before, after) in enumerate(changes(comparison, contest)):
        text = f"{contest.place}“{before.policy}” is before, and “{after.policy}” is after."
        tables = [*change_tables(beside(comparison, after, before))]
        if number:
            folded = [replace(table, folded=True) for table in tables]
            yield ReportSection(f"Who gains and who pays under “{after.policy}”", text, folded)
        else:
            plots = [*size_plots(comparison, contest.group)]
            yield ReportSection("Who gains and who pays", text, tables, plots=plots)
