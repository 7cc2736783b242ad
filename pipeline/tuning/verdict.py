"""What the unseen seeds say of a search's winner, in a few plain sentences."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from gpuacs.results.metrics import REPORTED
from pipeline.report import formatting
from pipeline.report.formatting import NO_VALUE, amount, noun
from pipeline.report.sweep.paired import differences
from pipeline.report.sweep.work import SHARES, Shares, Work, in_words
from pipeline.study.labels import brief
from pipeline.study.model import Configuration
from pipeline.study.settings import SERVERS
from pipeline.tuning.goals import Bound, Goals, Objective, Scores
from pipeline.tuning.selection import BASE

NEARLY_ALL = 0.99  # of the work; a base that runs less sets a bar that the user may not expect


@dataclass(frozen=True)
class Evaluation:
    """How one configuration did on a set of seeds."""

    configuration: Configuration
    summary: Mapping[str, Any]
    scores: Scores | None
    runs_less: bool  # of the work than the base, by more than the seeds' noise

    def text(self, name: str) -> str:
        if name == SERVERS:
            return f"{self.scores[SERVERS]:,}" if self.scores else NO_VALUE
        if name not in REPORTED:
            return brief(self.configuration.grid[name])
        mean, high = self.summary[f"{name}_mean"], self.summary[f"{name}_ci_high"]
        has_interval = high is not None and high != mean
        return amount(name, mean, high - mean if has_interval else None)

    def meets(self, goals: Goals) -> bool:
        is_short = goals.keeps_work and self.runs_less
        return bool(self.scores and not is_short and not goals.broken(self.scores))


def is_complete(summary: Mapping[str, Any]) -> bool:
    return bool(summary["runs_ok"] == summary["runs"])


def least_work(work: Work, base: Mapping[str, Any]) -> Shares:
    """Return the shares of the work that the base runs, or 1 if its runs did not all finish."""
    return work.shares[BASE] if is_complete(base) else dict.fromkeys(SHARES, 1.0)


def short_of_base(work: Work, base: Mapping[str, Any]) -> set[str]:
    """Return the configurations that run less of the work than the base."""
    if is_complete(base):
        return {name for name, _ in work.shortfalls((name, BASE) for name in work.shares)}
    return {name for name, shares in work.shares.items() if min(shares.values(), default=1) < 1}


def goal_label(name: str) -> str:
    return noun(name) if name in REPORTED else "number of servers" if name == SERVERS else name


def describe_bound(bound: Bound) -> str:
    limit = amount(bound.name, bound.limit) if bound.name in REPORTED else f"{bound.limit:,.0f}"
    return f"{goal_label(bound.name)} at {'least' if bound.sign > 0 else 'most'} {limit}"


@dataclass(frozen=True)
class Verdict:
    goals: Goals  # as the study states them
    finalists: list[Evaluation]  # the winner first
    baselines: list[Evaluation]  # the base first
    runs: pl.DataFrame
    is_feasible: bool  # whether the winner met the constraints in the search
    exact: Collection[str] = ()  # the configurations that are the same for every seed

    @property
    def is_exact(self) -> bool:
        evaluations = *self.finalists, *self.baselines
        return all(each.configuration.name in self.exact for each in evaluations)

    @property
    def is_confirmed(self) -> bool:
        return self.is_feasible and self.finalists[0].meets(self.goals)

    def against_baselines(self, objective: Objective) -> str:
        """Return a sentence that compares the winner with the best baseline on one objective.

        With several objectives the winner is a compromise, so it is compared only with the base.
        """
        name, winner = objective.name, self.finalists[0]
        feasible = {
            objective.sign * each.scores[name]: each
            for each in reversed(self.baselines if len(self.goals.objectives) == 1 else [])
            if each.scores and each.meets(self.goals)
        }
        baseline = feasible[max(feasible)] if feasible else self.baselines[0]
        text = f"Its {goal_label(name)} is {winner.text(name)}, against {baseline.text(name)}"
        text += f" for “{baseline.configuration.name}”"
        if len(feasible) > 1:
            text += ", the best of the others"
        elif baseline.scores and self.goals.broken(baseline.scores):
            text += ", which breaks the constraints"
        return f"{text}{self.margin(objective, baseline)}."

    def margin(self, objective: Objective, baseline: Evaluation) -> str:
        name = objective.name
        pair = self.finalists[0].configuration.name, baseline.configuration.name
        gap = differences(self.runs, name, [pair]).get(pair) if name in REPORTED else None
        if not gap or not gap.mean:
            return ""
        size = formatting.gap(name, gap.mean)
        way = "better" if objective.sign * gap.mean > 0 else "worse"
        if set(pair) <= set(self.exact):
            return f": {way} by {size}"
        return f": {way} by {size}, {'a real difference' if gap.is_real else 'perhaps by chance'}"

    def on_bounds(self, scores: Scores) -> str:
        broken = self.goals.broken(scores)
        if broken:
            missed = " and ".join(map(describe_bound, broken))
            return f"It met the constraints in the search, but on unseen seeds it misses {missed}."
        return f"It keeps {' and '.join(map(describe_bound, self.goals.bounds))}."

    def on_work(self) -> str:
        winner, base, work = self.finalists[0], self.baselines[0], Work(self.runs)
        name, keeps_work = winner.configuration.name, self.goals.keeps_work
        shares = work.shares[name]
        if winner.runs_less and is_complete(base.summary):
            return f"It runs only {work.contrast((name, BASE))} for the base."
        if winner.runs_less:
            return f"It runs only {in_words(shares)}, and the base did not finish its runs."
        if not keeps_work:
            return ""
        if min(shares.values(), default=1) >= NEARLY_ALL:
            is_lower = any(work.gap((name, BASE), share) < 0 for share in shares)
            return f"It runs as much of the work as the base{', within noise' * is_lower}."
        weighed = "reward_ratio" if "reward_ratio" in shares else "work_ratio"
        return (
            f"It runs {in_words(shares)}, which is enough only because the base runs no more. "
            f"To ask for more, put a min on {weighed}."
        )

    def is_same_for_all_seeds(self) -> bool:
        own = self.runs.filter(configuration=self.finalists[0].configuration.name)
        outcomes = own.select(*REPORTED).drop("engine_seconds")
        return len(outcomes) > 1 and outcomes.n_unique() == 1

    def sentences(self) -> Iterator[str]:
        if not (scores := self.finalists[0].scores):
            opening = "It" if self.is_exact else "On unseen seeds it"
            yield f"{opening} did not finish all its runs, or a goal has no value."
            return
        if not self.is_feasible:
            wanted = ["met the constraints"] * bool(self.goals.bounds)
            wanted += ["ran as much of the work as the base"] * self.goals.keeps_work
            yield f"No trial {' and '.join(wanted)}, and this one came closest."
        elif self.goals.bounds:
            yield self.on_bounds(scores)
        if sentence := self.on_work():
            yield sentence
        yield from map(self.against_baselines, self.goals.objectives)
        if self.is_exact:
            yield (
                "These figures are exact for this trace, since every seed gives the same result. "
                "They say nothing of other workloads, and the winner may suit only this one. To "
                "confirm it on samples of a log, set workload.resample: weeks."
            )
        elif self.is_same_for_all_seeds():
            yield "Every seed gives the same result here, so this says nothing of other workloads."
