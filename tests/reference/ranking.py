"""Scoring servers, and groups of them. A higher score is better."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tests.reference.problem import RESOURCES

TOLERANCE = 1e-5
CRITERIA = ("cpu", "ram", "fragmentation", "bandwidth")
WEIGHTS = {
    "flat": (0.25, 0.25, 0.25, 0.25),
    "consolidation": (0.17, 0.17, 0.50, 0.16),
    "network": (0.17, 0.17, 0.16, 0.50),
}


class Field(NamedTuple):
    """What is ranked together: all the servers, the groups, or one group's members."""

    amounts: dict  # exact, by name and then by candidate
    largest: dict  # the capacities that fix the shifts and the divisors

    @classmethod
    def of_servers(cls, datacenter, free):
        bandwidth = [sum(free.bandwidth[key] for key in own) for own in datacenter.own_cables]
        amounts = free.free | {"fragmentation": free.pods, "bandwidth": bandwidth}
        return cls(amounts, {name: max(each) for name, each in datacenter.capacities.items()})

    def of_groups(self, datacenter):
        def summed(each):
            return [sum(each[server] for server in group) for group in datacenter.groups]

        largest = {name: max(summed(each)) for name, each in datacenter.capacities.items()}
        return Field({name: summed(each) for name, each in self.amounts.items()}, largest)

    def among(self, members):
        amounts = {name: [each[m] for m in members] for name, each in self.amounts.items()}
        return Field(amounts, self.largest)

    def criteria(self):
        """A row for each candidate and a column for each of CRITERIA."""
        columns = [shifted(self.amounts[name], self.largest.get(name, 0)) for name in CRITERIA]
        return np.array(columns, float).T


def shifted(amounts, largest):
    bits = 0
    while largest >> bits >= 2**20:
        bits += 1
    return [amount >> bits for amount in amounts]


def normalised(weights):
    given = WEIGHTS[weights] if isinstance(weights, str) else [weights.get(c, 0) for c in CRITERIA]
    return np.array(given) / sum(given)


def geometric_scale(delta):
    return 9**delta


def published_scale(delta):
    d = np.where(delta == 0, 1, 9 * delta)
    return np.where(d > 0, d, 1 / abs(d))


def priorities(column, scale=geometric_scale):
    pairwise = scale((column[:, None] - column[None, :]) / (np.ptp(column) or 1))
    return (pairwise / pairwise.sum(axis=0)).mean(axis=1)


def ahp(matrix, weights, scale=geometric_scale):
    return sum(w * priorities(column, scale) for w, column in zip(weights, matrix.T, strict=True))


ahp_published = partial(ahp, scale=published_scale)


def topsis(matrix, weights):
    norms = np.sqrt((matrix**2).sum(axis=0))
    values = weights * matrix / np.where(norms > 0, norms, 1)
    to_best = np.linalg.norm(values - values.max(axis=0), axis=1)
    to_worst = np.linalg.norm(values - values.min(axis=0), axis=1)
    both = to_best + to_worst
    return np.divide(to_worst, both, out=np.full(len(both), 0.5), where=both > 0)


def weighted(method):
    def rank(field, weights):
        matrix, weights = field.criteria(), normalised(weights)
        return method(matrix, weights), matrix[:, weights > 0]

    return rank


def by_free_share(sign):
    def rank(field, _weights):
        shares = np.zeros((len(field.amounts["cpu"]), len(RESOURCES)))
        for column, resource in enumerate(RESOURCES):
            if largest := field.largest[resource]:
                *free, whole = shifted([*field.amounts[resource], largest], largest)
                shares[:, column] = np.array(free) / whole
        return sign * shares.sum(axis=1), shares

    return rank


def all_alike(field, _weights):
    count = len(field.amounts["cpu"])
    return np.zeros(count), np.zeros((count, 0))


# Each gives the scores, and for each candidate the row of values that its score depends on.
PLACEMENTS = {
    "ahp": weighted(ahp),
    "ahp_published": weighted(ahp_published),
    "topsis": weighted(topsis),
    "best_fit": by_free_share(-1),
    "worst_fit": by_free_share(1),
    "first_fit": all_alike,
}


def best_of(field, scheduler, eligible):
    """The candidates that a correct engine may choose, best first.

    Rounding may favour any score within TOLERANCE of the best. It cannot separate candidates whose
    values are the same, so of those only the lowest index may be chosen.
    """
    scores, values = PLACEMENTS[scheduler.placement](field, scheduler.weights)
    best, distinct = max(scores[eligible]), {}
    for index in eligible:
        if scores[index] >= best - TOLERANCE:
            distinct.setdefault(tuple(values[index]), index)
    return sorted(distinct.values(), key=lambda index: -round(scores[index], 12))


def best_servers(datacenter, scheduler, free, eligible, ranked):
    """`ranked` are the servers that are scored together: all, or a tenant's."""
    servers = Field.of_servers(datacenter, free)
    if scheduler.groups == "none":
        places = [ranked.index(server) for server in eligible]
        return [ranked[place] for place in best_of(servers.among(ranked), scheduler, places)]
    groups, chosen = datacenter.groups, []
    with_room = [[i for i, server in enumerate(group) if server in eligible] for group in groups]
    possible = [g for g, members in enumerate(with_room) if members]
    for g in best_of(servers.of_groups(datacenter), scheduler, possible):
        chosen += [groups[g][i] for i in best_of(servers.among(groups[g]), scheduler, with_room[g])]
    return chosen
