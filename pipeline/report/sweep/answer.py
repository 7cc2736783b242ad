"""A sweep's finding, in a few plain sentences."""

from collections import Counter
from statistics import fmean

from pipeline.report.formatting import amount, counted, gap, in_a_row, noun, sign
from pipeline.report.sweep import price
from pipeline.report.sweep.paired import Difference
from pipeline.report.sweep.ranking import Comparison, Group, RankingEntry
from pipeline.report.sweep.work import work_tells_more

MOST_NAMED = 3
EXACT = "A replay is exact for its trace, and another trace may give another answer."
NOTABLE_GAP = 0.005  # between two ratios


def listed(names: list[str]) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [f"“{name}”" for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        quoted[-1] = counted(len(names) - MOST_NAMED + 1, "other")
    return in_a_row(quoted)


def best(metric: str) -> str:
    return f"the {'highest' if sign(metric) > 0 else 'lowest'} {noun(metric)}"


def value(entry: RankingEntry, metric: str) -> str:
    return amount(metric, entry.mean(metric), entry.half_width(metric))


def beside_highest(metric: str, own: float, highest: float) -> str:
    """Format a value, followed by the highest of any configuration if that is notably more."""
    is_behind = highest - own > NOTABLE_GAP
    return amount(metric, own) + f" (the highest is {amount(metric, highest)})" * is_behind


def trade_off(entry: RankingEntry, group: Group, metric: str) -> str:
    """State an entry's utility if acceptance is ranked, and otherwise its acceptance.

    A scheduler can accept more requests by granting each less, so neither is given alone.
    """
    other = "utility" if metric == "acceptance_ratio" else "acceptance_ratio"
    if metric == "gpu_allocation":
        return (
            f" It leaves {amount('gpu_fragmentation', entry.mean('gpu_fragmentation'))} stranded."
        )
    own = entry.mean(other)
    if own is None or (own == 1 and not work_tells_more([entry.row])):
        return ""
    most = max(each.mean(other) or 0 for each in group.entries)
    text = f" Its {noun(other)} is {beside_highest(other, own, most)}"
    if metric != "work_ratio" and work_tells_more([entry.row]):
        text += f", and it runs {amount('work_ratio', entry.mean('work_ratio'))} of the work"
    return f"{text}."


def margin(difference: Difference, metric: str, rival: str) -> str:
    """State the winner's lead over a rival, and whether it is statistically significant."""
    size = gap(metric, difference.mean)
    if difference.is_exact:
        return f"It leads {rival} by {size}. {EXACT}"
    if difference.p is None:
        return f"It leads {rival} by {size}; one repetition cannot tell whether that is real."
    verdict = "a real difference" if difference.is_real else "which could be chance"
    if difference.is_unconfirmed:
        verdict = "which would take more repetitions to confirm"
    return f"It leads {rival} by {size}, {verdict}."


def work_caveat(comparison: Comparison, entries: list[RankingEntry]) -> str:
    """Name the entry that is best by the metric alone, if it lost by running less of the work."""
    metric = comparison.metric
    known = [entry for entry in entries if entry.is_complete and entry.mean(metric) is not None]
    if not known:
        return ""
    first = max(known, key=lambda e: (sign(metric) * (e.mean(metric) or 0), not e.outdone_by))
    if not first.outdone_by:
        return ""
    return (
        f"“{first.name}” gets to {value(first, metric)}, but runs only "
        f"{comparison.work.contrast((first.name, first.outdone_by))} for “{first.outdone_by}”."
    )


def best_title(comparison: Comparison, groups: list[Group]) -> str:
    """Return what the winner has, such as "the lowest mean delay"."""
    is_among_some = any(work_caveat(comparison, group.entries) for group in groups)
    return best(comparison.metric) + " of those that run the most work" * is_among_some


def of_one_group(comparison: Comparison, group: Group) -> str:
    """State the finding of a sweep with one condition."""
    metric, winners, second = comparison.metric, group.winners, group.runner_up
    first = winners[0]
    if len(winners) == len(group.entries):
        return f"Every configuration has the same {noun(metric)}, {value(first, metric)}."
    title = best_title(comparison, [group])
    if len(winners) > 1:
        names = listed([entry.policy for entry in winners])
        text = f"{names} tie for {title}, {value(first, metric)}."
        return f"{text} {mean_trade_off(comparison, first.policy)}{real_differences(comparison)}"
    text = f"“{first.policy}” has {title}, {value(first, metric)}."
    text += trade_off(first, group, metric)
    if second:
        gaps = comparison.differences
        lead = gaps.get((first.name, second.name)) or gaps.get((second.name, first.name))
        text += f" {margin(lead, metric, f'the next, “{second.policy}”,')}" if lead else ""
    return text


def real_differences(comparison: Comparison) -> str:
    """State how many of the differences from the baseline are statistically significant."""
    found = [
        difference
        for group in comparison.groups
        for entry in group.entries
        if (difference := comparison.from_baseline(entry, group))
        and not comparison.is_unfair(entry, group)
    ]
    if not found:
        return ""
    if not (found := [difference for difference in found if not difference.is_exact]):
        return EXACT
    if all(difference.p is None for difference in found):
        return "One repetition cannot tell which differences are real."
    real = sum(difference.is_real for difference in found)
    verb = "is" if real == 1 else "are"
    text = f"Of {counted(len(found), 'difference')} from the baseline, {real:,} {verb} real"
    if unconfirmed := sum(difference.is_unconfirmed for difference in found):
        text += f", and {unconfirmed:,} would take more repetitions to confirm"
    return f"{text}."


def wins(comparison: Comparison) -> Counter[str]:
    """Count the conditions in which each policy ranks first."""
    return Counter(entry.policy for group in comparison.groups for entry in group.winners)


def mean_trade_off(comparison: Comparison, policy: str) -> str:
    """State a policy's mean utility if acceptance is ranked, since it may win by granting less."""
    utilities: dict[str, list[float]] = {}
    for entry in comparison.entries:
        if (utility := entry.mean("utility")) is not None:
            utilities.setdefault(entry.policy, []).append(utility)
    if comparison.metric != "acceptance_ratio" or policy not in utilities:
        return ""
    own, most = fmean(utilities[policy]), max(map(fmean, utilities.values()))
    verb = "averages" if len(utilities[policy]) > 1 else "is"
    return f"The utility of “{policy}” {verb} {beside_highest('utility', own, most)}. "


def of_many_groups(comparison: Comparison) -> str:
    """State the finding of a sweep with several conditions."""
    counts = wins(comparison)
    contests = [group for group in comparison.groups if group.winners]
    most = max(counts.values())
    leaders = [policy for policy, count in counts.items() if count == most]
    share = f"{most:,} of {counted(len(contests), 'condition')}"
    share = "every condition" if most == len(comparison.groups) else share
    ties = ", counting ties" if any(len(group.winners) > 1 for group in contests) else ""
    return (
        f"{listed(leaders)} {'has' if len(leaders) == 1 else 'each have'} "
        f"{best_title(comparison, comparison.groups)} in {share}{ties}. "
        f"{mean_trade_off(comparison, leaders[0])}{real_differences(comparison)}"
    )


def of_unranked(comparison: Comparison, known: list[RankingEntry]) -> str:
    """State the range of the metric over configurations that are not ranked."""
    metric = comparison.metric
    low, *_, high = sorted(known * 2, key=lambda entry: entry.mean(metric) or 0)
    if len(known) == 1:
        beside = trade_off(low, Group("", known, None), metric)
        return f"The {noun(metric)} of “{low.name}” is {value(low, metric)}.{beside}"
    if low.mean(metric) == high.mean(metric):
        return f"The {noun(metric)} is {value(low, metric)} throughout."
    return (
        f"The {noun(metric)} runs from {value(low, metric)} at “{low.name}” to "
        f"{value(high, metric)} at “{high.name}”."
    )


def joined(*sentences: str) -> str:
    return " ".join(filter(None, map(str.strip, sentences)))


def verdict(comparison: Comparison) -> str:
    """State which configuration is best, and how sure that is."""
    metric, groups = comparison.metric, comparison.groups
    if not any(entry.row["runs_ok"] for entry in comparison.entries):
        return "No run finished, so there is nothing to compare."
    if not (known := [entry for entry in comparison.entries if entry.mean(metric) is not None]):
        return f"No run has a value for {noun(metric)}, so there is nothing to compare."
    caveat = next(filter(None, (work_caveat(comparison, group.entries) for group in groups)), "")
    if not any(group.winners for group in groups):
        none = "None is best, since each runs less of the work than another does."
        is_draw = comparison.is_ranked and caveat
        return joined(
            none if is_draw else of_unranked(comparison, known),
            caveat,
            real_differences(comparison),
        )
    if len(groups) == 1:
        return joined(of_one_group(comparison, groups[0]), caveat)
    # For engine time, how it grows matters more than who wins.
    growth = of_unranked(comparison, known) if metric == "engine_seconds" else ""
    return joined(growth, of_many_groups(comparison), caveat)


def findings(comparison: Comparison) -> list[str]:
    """State a sweep's findings, with which its report begins: the best, its price, and who pays."""
    found = verdict(comparison), price.price(comparison), *price.who_pays(comparison)
    return [*filter(None, found)]


def answer(comparison: Comparison) -> str:
    return " ".join(findings(comparison))
