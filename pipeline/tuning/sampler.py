"""Optuna's part: the next batch of points, as a function of the trials so far and the seed."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import FrozenTrial

from pipeline.study.labels import as_text
from pipeline.tuning.choosing import closest, compromise, front_of, scored
from pipeline.tuning.goals import Goals
from pipeline.tuning.search import Search
from pipeline.tuning.space import Point
from pipeline.tuning.trials import Trial

NUDGES = 10_000  # that find nothing new, after which the space counts as exhausted
NEAR_NUDGES = 100  # of them, which reach ever further
UNUSABLE = 1e9  # how far a trial without scores is from meeting its constraints


@contextmanager
def quiet() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def frozen(trial: Trial, goals: Goals, axes: dict[str, BaseDistribution]) -> FrozenTrial:
    scores = trial.scores
    return optuna.trial.create_trial(
        params=dict(zip(axes, trial.point, strict=True)),
        distributions=axes,
        values=goals.gains(scores) if scores else [-math.inf] * len(goals.objectives),
        constraints={"shortfall": goals.shortfall(scores) if scores else UNUSABLE},
    )


def nearest_new(
    point: Point, sizes: list[int], is_new: Callable[[Point], bool], random: np.random.Generator
) -> Point | None:
    """Among whole numbers and choices, Optuna keeps coming back to the best that it has tried."""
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
    ends = list(zip(one.point, other.point, sizes, strict=True))
    shares = [(step + 1) / (count + 1) for step in range(count)]
    return [[at if size else at + share * (to - at) for at, to, size in ends] for share in shares]


def towards_bounds(trials: list[Trial], goals: Goals, sizes: list[int], count: int) -> list[Point]:
    """Even steps from the best trial to the better one that breaks the constraints least.

    The optimum is often on a bound, and Optuna alone is slow to close in on it. Further steps go
    on to a better trial that breaks only other bounds, since one between them may break none.
    """
    if not (goals.bounds or goals.floor) or not (front := front_of(trials, goals)):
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


def propose(search: Search, trials: list[Trial]) -> list[Point]:
    """None repeats a trial's settings, so a small space gives fewer than a batch, or none."""
    space, goals = search.space, search.goals
    random = np.random.default_rng([space.base.seed, len(trials)])
    axes: dict[str, BaseDistribution] = {
        str(index): CategoricalDistribution(range(size)) if size else FloatDistribution(0, 1)
        for index, size in enumerate(space.sizes)
    }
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
    with quiet():
        sampler = optuna.samplers.TPESampler(seed=int(random.integers(2**32)))
        study = optuna.create_study(
            sampler=sampler, directions=["maximize"] * len(goals.objectives)
        )
        study.add_trials(frozen(trial, goals, axes) for trial in trials)
        while len(points) < search.batch:
            asked = study.ask(axes).params
            new = nearest_new([asked[name] for name in axes], space.sizes, is_new, random)
            if new is None:
                break
            take(new)
    return points
