"""Selecting a search's best trials, and the baselines that they are compared with."""

from dataclasses import replace

import numpy as np

from gpuacs.scenario.layers import WEIGHTS
from gpuacs.scenario.scheduler import NAMED_WEIGHTS
from gpuacs.text.document import dotted
from pipeline.study.model import Configuration
from pipeline.tuning.goals import Goals, Scores
from pipeline.tuning.space import Space, value_at
from pipeline.tuning.trials import Trial

BASE = "base"
SCALE = "datacenter.scale"
TUNED = "tuned (trial {})"
MOST_CONFIRMED = 12  # trials of a front that run on the unseen seeds


def scored(trials: list[Trial]) -> list[tuple[Trial, Scores]]:
    return [(trial, trial.scores) for trial in trials if trial.scores]


def pareto_front(trials: list[Trial], goals: Goals) -> list[Trial]:
    """Return the feasible trials that no other dominates, sorted by the first objective.

    Of trials with equal objectives, it keeps the one with the most room to its bounds.
    """
    feasible = [(t, s) for t, s in scored(trials) if not goals.broken(s)]
    feasible.sort(key=lambda pair: (goals.gains(pair[1]), goals.slack(pair[1])), reverse=True)
    front, gains = [], np.empty((0, len(goals.objectives)))
    for trial, scores in feasible:
        if not (gains >= goals.gains(scores)).all(axis=1).any():
            front.append(trial)
            gains = np.vstack([gains, goals.gains(scores)])
    return front


def compromise(front: list[Trial], goals: Goals) -> Trial:
    """Return the trial nearest to the best of every objective, each scaled to its range."""
    gains = np.array([goals.gains(scores) for _, scores in scored(front)])
    ranges = np.ptp(gains, axis=0)
    distances = np.linalg.norm((gains.max(axis=0) - gains) / np.where(ranges, ranges, 1), axis=1)
    return front[int(distances.argmin())]


def closest(trials: list[Trial], goals: Goals) -> Trial:
    """Return the trial that breaks the bounds least; of equals, that with the worst objectives."""
    return min(scored(trials), key=lambda pair: (goals.shortfall(pair[1]), goals.gains(pair[1])))[0]


def finalists(winner: Trial, front: list[Trial]) -> list[Trial]:
    """Return the winner, then others spread evenly along the front."""
    others = [trial for trial in front if trial is not winner]
    picks = np.linspace(0, len(others) - 1, min(len(others), MOST_CONFIRMED - 1))
    return [winner, *(others[round(pick)] for pick in picks)]


def base(space: Space) -> Configuration:
    own = {each.name: one_value(value_at(space.base, each.path)) for each in space.dimensions}
    if SCALE in own:  # settings leave it out when it is 1
        own[SCALE] = space.base.datacenter.scale
    return Configuration(BASE, None, own, space.base)


def baselines(space: Space, winner: Trial) -> list[Configuration]:
    """Return the base and, if weights are searched, the winner with each preset of weights."""
    found = [base(space)]
    weights = [each for each in space.dimensions if each.key[:2] == WEIGHTS]
    if weights:
        others = [each for each in space.dimensions if each not in weights]
        whole = replace(space, dimensions=[*others, replace(weights[0], path=WEIGHTS)])
        for preset, shares in NAMED_WEIGHTS.items():
            scenario = whole.scenario(winner.values | {dotted(WEIGHTS): preset})
            shown = {d.name: getattr(shares, str(d.path[-1]), preset) for d in weights}
            found.append(Configuration(f"weights={preset}", None, winner.values | shown, scenario))
    return found


def one_value(setting: object) -> object:
    """Return x for the range [x, x], which is how a key such as workload.cpu holds one value."""
    is_point = isinstance(setting, list) and len(setting) == 2 and setting[0] == setting[1]
    return setting[0] if isinstance(setting, list) and is_point else setting
