"""A sample of Kubernetes' terms, with one of every rule."""

from typing import Any

import numpy as np

from gpuacs.build.kubernetes_rules import KubernetesRules
from gpuacs.engine.codes import NONE, TOP
from gpuacs.engine.state.inputs import Extras
from gpuacs.engine.state.kubernetes import Rule, Terms
from gpuacs.workload.arrays import Workload, firsts_of, owners

HOSTS, ZONES, LABELS = range(3)  # the maps
# For each template, whose pods the row of its number counts: rule, row, map, amount and itself.
TERMS = (
    ((Rule.SPREAD, 0, ZONES, 1, 1), (Rule.DEFAULT_SPREAD, 0, HOSTS, 3, 1)),
    ((Rule.APART, 1, HOSTS, 0, 0), (Rule.NEAR, 0, ZONES, -5, 0), (Rule.TAINTS, NONE, LABELS, 0, 0)),
    (
        (Rule.TOGETHER, 2, ZONES, 0, 1),
        (Rule.SOFT_SPREAD, 2, ZONES, 2, 1),
        (Rule.PREFERRED, NONE, LABELS, 0, 0),
    ),
)


def with_terms(workload: Workload, servers: int) -> dict[str, Any]:
    """Return the `kubernetes` and `extras` of a problem whose requests take turns at TERMS."""
    count, each = len(TERMS), np.arange(servers, dtype=np.int32)
    template_of, own = owners(workload.first_pod) % count, np.arange(count, dtype=np.int32)
    rule, row, domain_map, amount, itself = np.array(sum(TERMS, ()), np.int32).T.copy()
    terms = Terms(
        template_of=template_of,
        first=firsts_of([len(terms) for terms in TERMS]),
        rule=rule,
        row=row,
        map=domain_map,
        amount=amount,
        counts_itself=itself,
        lacks_domains=0 * itself,
        maps=np.concatenate((each, each % 4 - 1, each % 3)),
        domains=np.array([0, 3, 0], np.int32),
        unstated=np.ones(2 * count, np.int32),
        unstated_row=0,
    )
    capacity, first = np.full(count * servers, TOP), firsts_of([0] + [1] * count)
    needs, nothing = np.zeros(count, np.int64), np.zeros(servers, np.int64)
    return {
        "kubernetes": KubernetesRules(terms, (nothing, nothing, nothing)),
        "extras": Extras(count, capacity, template_of + 1, first, own, needs, needs + 1),
    }
