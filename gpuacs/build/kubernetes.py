"""Building `Kubernetes` before the first event."""

import math
from functools import lru_cache

import numpy as np

from gpuacs.build.kubernetes_rules import LEAST_ALLOCATED, PROFILES
from gpuacs.build.memory import blank, int32s
from gpuacs.build.problem import Problem
from gpuacs.engine.language import Float64s
from gpuacs.engine.state.kubernetes import Kubernetes, Profile, Rule, Terms

FEWEST_SAMPLED = 100


def sample_size(servers: int, percentage: int) -> int:
    """Return how many feasible nodes end kube-scheduler's search."""
    return max(FEWEST_SAMPLED, servers * (percentage or max(5, 50 - servers // 125)) // 100)


@lru_cache(maxsize=4)
def logarithms(servers: int) -> Float64s:
    return np.array([math.log(domains + 2) for domains in range(servers + 2)])


def profile_of(problem: Problem) -> Profile:
    scheduler, servers = problem.scheduler, problem.packed.datacenter
    weights = dict(PROFILES.get(scheduler.placement.lower(), LEAST_ALLOCATED))
    weights |= {name: int(value) for name, value in scheduler.named if name in weights}
    cpu, ram, gpu = problem.kubernetes.taken if problem.kubernetes else (0, 0, 0)
    return Profile(
        sample=sample_size(problem.own_servers.servers, weights.pop("percentage_of_nodes")),
        allocatable_cpu=np.add(servers.cpu, cpu, dtype=np.float64),
        allocatable_ram=np.add(servers.ram, ram, dtype=np.float64),
        allocatable_gpu=np.add(servers.gpu, gpu, dtype=np.int64),
        logarithms=logarithms(servers.servers),
        **weights,
    )


def new_kubernetes(problem: Problem) -> Kubernetes:
    servers = problem.packed.cluster.servers
    terms = problem.kubernetes.terms if problem.kubernetes else blank(Terms)
    return Kubernetes(
        has_constraints=int((terms.rule <= Rule.TOGETHER).any()),
        has_terms=int(len(terms.template_of) > 0),
        terms=terms,
        profile=profile_of(problem),
        sampled=np.zeros(servers, np.int8),
        scores=int32s(servers),
        raw=np.zeros(servers),
        other=np.zeros(servers),
        counts=int32s(servers),
        sums=int32s(servers + 1),
    )
