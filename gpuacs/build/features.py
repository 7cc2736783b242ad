"""The records of the optional features that a run uses."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuacs.build import failures, gpus, rules
from gpuacs.build.extras import joined
from gpuacs.build.fair_share import new_fair_share, unweighted
from gpuacs.build.gpu_scores import class_rows, new_gpu_scores
from gpuacs.build.interference import anti_affinity
from gpuacs.build.kubernetes import new_kubernetes
from gpuacs.build.memory import Allocator, blank
from gpuacs.build.partitions import as_resources
from gpuacs.build.problem import Problem
from gpuacs.build.requests import with_demands
from gpuacs.build.slurm import new_node_choice, new_slurm_state
from gpuacs.engine.codes import Priority
from gpuacs.engine.parts import Part
from gpuacs.engine.state.gpus import Devices
from gpuacs.engine.state.inputs import Extras, Requests


def requests_of(problem: Problem) -> Requests:
    """Return the requests as this run's scheduler and network take them."""
    requests = problem.requests
    if problem.recipe:
        requests = replace(requests, may_grow=int(problem.recipe.may_grow))
    if problem.overtime:
        duration = np.minimum(requests.runtime, requests.walltime + problem.overtime)
        requests = replace(requests, duration=duration)
    if problem.accounts_capacity:
        requests = replace(requests, walltime=failures.planned_walltimes(problem))
    return with_demands(requests, problem.workload) if problem.shares_cables else requests


def extras_of(problem: Problem) -> tuple[Extras, Devices]:
    """Return all the further resources of a run, and where its shared GPUs are among them."""
    extras = joined(problem.extras or blank(Extras), anti_affinity(problem))
    if problem.rules.partitions:
        extras = joined(extras, as_resources(problem.rules.partitions, problem.requests))
    devices, rows = gpus.pack_devices(problem, extras.count)
    return joined(joined(extras, rows), class_rows(problem)), devices


def state_of_rules(problem: Problem, parts: Part) -> dict[str, Any]:
    """Return the records of a site's rules that the run uses."""
    site, count = problem.rules, problem.requests.count
    records: dict[str, Any] = {}
    if rules.has_holds(problem):
        records["holds"] = rules.new_holds(problem)
    if site.limits and len(site.limits.most):
        records["limits"] = rules.new_limits(site.limits)
    if site.closures and len(site.closures.start):
        records["closures"] = rules.new_closures(site.closures, count)
    if Part.MULTIFACTOR in parts:
        records["fair_share"] = new_fair_share(site.multifactor or unweighted(count))
    if Part.PREEMPTION in parts:
        records["preemption"] = rules.pack_preemption(problem)
    if problem.scheduler.priority == Priority.LAS:
        records["service"] = rules.service_levels(problem.scheduler.thresholds)
    return records


def state_of_features(problem: Problem, parts: Part, memory: Allocator) -> dict[str, Any]:
    """Return the records of the other optional features that the run uses."""
    servers, count = problem.packed.cluster.servers, problem.requests.count
    records: dict[str, Any] = {}
    if problem.has_outages:
        records["outages"] = failures.new_outages(problem)
    if Part.RESTARTS in parts:
        records["restarts"] = failures.new_restarts(problem, memory)
    if problem.power_down:
        records["sleep"] = failures.new_sleep(problem.power_down, servers, count)
    if gpus.tracks_stranding(problem):
        records["stranding"] = gpus.new_stranding(servers)
    if gpus.tracks_stranding(problem) or Part.GPU_SCORES in parts:
        records["typical"] = gpus.commonest(gpus.expected_pods(problem))
    if Part.GPU_SCORES in parts:
        records["gpu_scores"] = new_gpu_scores(problem)
    if Part.KUBERNETES in parts:
        records["kubernetes"] = new_kubernetes(problem)
    if Part.NODES in parts:
        records["node_choice"] = new_node_choice(problem)
    if Part.SLURM in parts:
        records["passes"] = new_slurm_state(problem, memory)
    return records
