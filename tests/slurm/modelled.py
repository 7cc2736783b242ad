"""Running the reference model's sites on the engine."""

from dataclasses import replace

import numpy as np

from gpuacs.build import site as rules
from gpuacs.build.world import new_world
from gpuacs.engine.codes import NONE, After, Counted, Preempted, Term
from gpuacs.scale import CORE, GB, SECOND
from gpuacs.workload.arrays import Dependencies, firsts_of
from tests import cases
from tests.engine.problems import prepared, result_of

AFTER = {"after": After.START, "afterany": After.END, "afterok": After.SUCCESS}
UNITS = {"cpu": CORE, "ram": GB}
TIMES = (
    *("batch_sched_delay", "sched_interval", "bf_interval", "bf_window", "bf_resolution"),
    *("bf_window_linear", "bf_min_age_reserve", "overtime"),
)


def int32s(values):
    return np.array(list(values), np.int32)


def times(seconds):
    return np.array(list(seconds), np.int64) * SECOND


def masks(site, groups):
    return np.array([[n in each.nodes for n in range(len(site.nodes))] for each in groups])


def partitions_of(site):
    members = masks(site, site.partitions)
    own = int32s(site.partitions.index(job.partition) for job in site.jobs)
    of_pods = np.repeat(own, [job.nodes for job in site.jobs])
    is_exclusive = np.array([job.is_exclusive for job in site.jobs])
    names = tuple(f"p{number}" for number in range(len(members)))
    return rules.Partitions(members, own, members, of_pods, is_exclusive, spread=True, names=names)


def limits_of(site):
    """Each job is a class of its own."""
    limits = list(dict.fromkeys(limit for job in site.jobs for limit in job.limits))
    most = np.full((len(limits), len(Counted)), rules.NO_LIMIT)
    ahead = np.full(most.shape, np.inf)
    for row, limit in enumerate(limits):
        table, scale = (ahead, SECOND) if limit.is_ahead else (most, 1)
        table[row, Counted[limit.resource.upper()]] = (
            limit.most * UNITS.get(limit.resource, 1) * scale
        )
    listed = int32s(limits.index(limit) for job in site.jobs for limit in job.limits)
    first = firsts_of(int32s(len(job.limits) for job in site.jobs))
    names = tuple(f"limit {row}" for row in range(len(limits)))
    return rules.Limits(names, most, ahead, int32s(range(len(site.jobs))), first, listed)


def closures_of(site):
    each = site.closures
    return rules.Closures(
        start=times(closure.start for closure in each),
        end=times(closure.end for closure in each),
        members=masks(site, each),
        drains=np.array([closure.drains for closure in each]),
        owned_by=int32s(each.index(job.closure) if job.closure else NONE for job in site.jobs),
    )


def multifactor_of(site):
    each, weights = site.associations, site.weights
    terms = np.zeros((len(site.jobs), len(Term)))
    terms[:, Term.QOS] = [job.bonus for job in site.jobs]
    return rules.Multifactor(
        parent=int32s(each.index(a.parent) if a.parent else NONE for a in each),
        shares=np.array([rules.SHARES_OF_PARENT if a.shares is None else a.shares for a in each]),
        is_user=np.array([a.is_user for a in each]),
        association_of=int32s(each.index(job.user) for job in site.jobs),
        billing=np.array([float(job.amount("cpu")) for job in site.jobs]),
        terms=terms,
        precedence=int32s(job.partition.tier for job in site.jobs),
        age_weight=weights.age,
        fair_share_weight=weights.fair_share,
        max_age=weights.max_age * SECOND,
        period=weights.period * SECOND,
        half_life=weights.half_life * SECOND,
        fair_tree=weights.fair_tree,
        dampening=weights.dampening,
        accrues_always=weights.accrues_always,
        usage=np.array([a.usage for a in each]),
        resets=times(weights.resets),
    )


def preemption_of(site):
    return rules.Preemption(
        level=int32s(job.partition.tier for job in site.jobs),
        modes=np.array([Preempted[job.when_preempted.upper()] for job in site.jobs], np.int8),
        exempt=times(job.exempt for job in site.jobs),
        requeue_delay=site.requeue_delay * SECOND,
        youngest_first=site.youngest_first,
    )


def rules_of(site):
    given = site.parameters._asdict()
    levels = int32s(switch.level for switch in site.switches)
    return rules.Site(
        partitions=partitions_of(site),
        node_weight=np.array([node.weight for node in site.nodes]),
        switches=rules.Switches(masks(site, site.switches), levels) if site.switches else None,
        limits=limits_of(site) if any(job.limits for job in site.jobs) else None,
        closures=closures_of(site) if site.closures else None,
        multifactor=multifactor_of(site),
        passes=rules.Passes(**given | {name: given[name] * SECOND for name in TIMES}),
        preemption=preemption_of(site) if site.preempts else None,
        epoch=site.epoch * SECOND,
    )


def with_holds(workload, site):
    rows = [(j.number, other.number, AFTER[kind]) for j in site.jobs for kind, other in j.after]
    dependencies, never = None, np.zeros(len(site.jobs), bool)
    if rows:
        job, other, after = map(int32s, zip(*rows, strict=True))
        delay = np.zeros(len(rows), np.int64)
        dependencies = Dependencies(job, other, after.astype(np.int8), delay, never, never)
    return replace(
        workload,
        user=int32s(site.associations.index(job.user) for job in site.jobs),
        eligible=times(max(job.submit, job.eligible) for job in site.jobs),
        dependencies=dependencies,
    )


def written(job):
    amounts = {"cpu": job.cpu, "ram": f"{job.ram}GB", "gpu": job.gpu}
    pods = [cases.container(f"c{n}", **amounts) for n in range(job.nodes)]
    return cases.request(job.number, job.submit, job.limit, pods, runtime=job.runtime)


def prepared_site(site, dispatch):
    kinds = [{"cpu": n.cpu, "ram": f"{n.ram}GB", "gpu": n.gpu, "count": 1} for n in site.nodes]
    datacenter = {"topology": "tree", "fanout": [len(kinds)], "server": kinds}
    settings = {"datacenter": datacenter, "scheduler": {"placement": "first_fit"}}
    run = prepared(settings, map(written, site.jobs))
    preemption = "requeue" if site.preempts else "none"
    chosen = {"dispatch": dispatch, "placement": "slurm", "queue": "multifactor"}
    run.problem = replace(
        run.problem,
        workload=with_holds(run.problem.workload, site),
        scheduler=replace(run.problem.scheduler, preemption=preemption, **chosen),
        site=rules_of(site),
    )
    run.world = new_world(run.problem)
    return run


def simulated(site, dispatch):
    return result_of(prepared_site(site, dispatch))


def schedule_of(result):
    """Each attempt's start, job, end, cause and nodes, by start; and each job's outcome."""
    last = dict(result.containers.group_by("request").agg("server").rows())
    earlier = {}
    if "preemption" in result.summary["features"]:
        held = result.allocations.group_by("request", "attempt").agg("server")
        earlier = {(name, number): servers for name, number, servers in held.rows()}
    rows = result.attempts["request", "attempt", "start", "end", "cause"].rows()
    attempts = [
        (start, int(name), end, cause, sorted(earlier.get((name, number), last[name])))
        for name, number, start, end, cause in rows
    ]
    outcomes = result.requests["request", "status", "reason"].rows()
    return sorted(attempts), {int(name): reason or status for name, status, reason in outcomes}


def schedule_of_model(run):
    attempts = [(a.start, a.job.number, a.end, a.cause, sorted(a.nodes)) for a in run.attempts]
    return sorted(attempts), {job.number: outcome for job, outcome in run.outcomes.items()}
