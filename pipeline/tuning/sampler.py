"""Proposing a search's next batch of points, which depends only on its trials and its seed."""

from collections.abc import Callable
from itertools import islice

import numpy as np
import optuna

from pipeline.study.labels import as_text
from pipeline.tuning.goals import Goals
from pipeline.tuning.journal import Journal, quiet_optuna
from pipeline.tuning.search import Search
from pipeline.tuning.selection import closest, compromise, pareto_front, scored
from pipeline.tuning.space import Point
from pipeline.tuning.trials import Trial

NUDGES = 10_000  # random moves that find nothing new, after which the space counts as exhausted
NEAR_NUDGES = 100  # the first of them, whose reach grows from 0.1% of the space to all of it


def nearest_new(
    point: Point, sizes: list[int], is_new: Callable[[Point], bool], random: np.random.Generator
) -> Point | None:
    """Return the point if it is new, or else a new one near it, or None if there is none.

    Among whole numbers and choices, Optuna keeps coming back to the best that it has tried.
    """
    if is_new(point):
        return point
    for nudge in range(NUDGES):
        reach = 1000 ** min(0, nudge / NEAR_NUDGES - 1)
        moved = [
            (int(random.integers(size)) if random.random() < reach else at)
            if size
            else float(random.uniform(max(0, at - reach), min(1, at + reach)))
            for at, size in zip(point, sizes, strict=True)
        ]
        if is_new(moved):
            return moved
    return None


def between(one: Trial, other: Trial, sizes: list[int], count: int) -> list[Point]:
    """Return evenly spaced points between two trials, with the choices of the first."""
    ends = list(zip(one.point, other.point, sizes, strict=True))
    shares = [(step + 1) / (count + 1) for step in range(count)]
    return [[at if size else at + share * (to - at) for at, to, size in ends] for share in shares]


def towards_bounds(trials: list[Trial], goals: Goals, sizes: list[int], count: int) -> list[Point]:
    """Return points between the best trial and the better one that breaks the constraints least.

    The optimum is often on a bound, and Optuna alone is slow to close in on it. Further steps go
    on to a better trial that breaks only other bounds, since one between them may break none.
    """
    if not (goals.bounds or goals.floor) or not (front := pareto_front(trials, goals)):
        return []
    ((best, own),) = scored([compromise(front, goals)])
    least = np.array(goals.gains(own))
    beyond = [
        trial
        for trial, scores in scored(trials)
        if (goals.gains(scores) >= least).all() and (goals.gains(scores) > least).any()
    ]
    if not beyond:
        return []
    ((nearest, its_scores),) = scored([closest(beyond, goals)])
    points, broken = between(best, nearest, sizes, count), goals.broken(its_scores)
    if others := [
        t for t, scores in scored(beyond) if not any(b in broken for b in goals.broken(scores))
    ]:
        points += between(nearest, closest(others, goals), sizes, count)
    return points


def propose(search: Search, trials: list[Trial], journal: Journal) -> list[Point]:
    """Return the next batch. No settings are repeated, so a small space gives fewer, or none."""
    space, goals = search.space, search.goals
    random = np.random.default_rng([space.base.seed, len(trials)])
    tried = {as_text(trial.values) for trial in trials}

    def is_new(point: Point) -> bool:
        return as_text(space.values(point)) not in tried

    def take(point: Point) -> None:
        tried.add(as_text(space.values(point)))
        points.append(point)

    points: list[Point] = []
    steps = search.batch // 3
    for point in islice(filter(is_new, towards_bounds(trials, goals, space.sizes, steps)), steps):
        take(point)
    with quiet_optuna():
        # Optuna is asked on a copy in memory, so that the journal never holds half a batch.
        sampler = optuna.samplers.TPESampler(seed=int(random.integers(2**32)))
        study = optuna.create_study(sampler=sampler, directions=journal.study.directions)
        study.add_trials(journal.study.get_trials(deepcopy=False))
        while len(points) < search.batch:
            asked = journal.point_of(study.ask(journal.axes).params)
            new = nearest_new(asked, space.sizes, is_new, random)
            if new is None:
                break
            take(new)
    return points
