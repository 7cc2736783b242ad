"""Running the reference model's problems on gpuacs, and holding the results to the model."""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import gpuacs
from gpuacs.datacenter.clustering import markov_groups
from tests import cases
from tests.reference import topologies
from tests.reference.problem import RESOURCES, Datacenter, OwnOrder, Problem, Scheduler, Server
from tests.reference.replay import check
from tests.reference.samples import sample
from tests.reference.tables import read_graph, read_requests, read_servers

seeds = st.integers(0, 2**32)
workloads = st.integers(1, 30).flatmap(lambda n: st.lists(seeds, min_size=n, max_size=n))


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def written_job(job):
    profile = [{"bandwidth": f"{speed}bps", "runtime": f"{time}us"} for speed, time in job.options]
    return {
        "id": job.name,
        "submit": f"{job.submit}us",
        "deadline": None if job.deadline is None else f"{job.deadline}us",
        "vms": job.vms,
        "reward": job.reward,
        "bandwidth": profile[job.nominal]["bandwidth"],
        "profile": profile,
    }


def written_request(request):
    def spelt(amounts, unit):
        return [f"{amount}{unit}" for amount in amounts]

    if request.is_elastic:
        return written_job(request)
    containers = [
        cases.container(
            c.name, pod=c.pod, cpu=spelt(c.cpu, "m"), ram=spelt(c.ram, "B"), gpu=c.gpu.low
        )
        | ({"class": c.kind} if c.kind else {})
        | ({} if c.usage is None else {"usage": f"{c.usage}m"})
        for c in request.containers
    ]
    links = [cases.link(x.source, x.target, spelt(x.bandwidth, "bps")) for x in request.links]
    times = {
        name: f"{time}us"
        for name in ("submit", "walltime", "runtime", "deadline")
        if (time := getattr(request, name)) is not None
    }
    return cases.request(request.name, containers=containers, links=links, **times)


def written_server(server):
    if not isinstance(server, Server):
        return [written_server(kind) | {"count": count} for kind, count in server]
    amounts = {"cpu": f"{server.cpu}m", "ram": f"{server.ram}B", "gpu": server.gpu}
    return amounts | {"power": server.power and server.power._asdict()}


def written_speed(speed):
    return list(map(written_speed, speed)) if isinstance(speed, list) else f"{speed}bps"


def node_link(datacenter):
    nodes = [{"id": node} for node in sorted(datacenter.graph)]
    for node, server in zip(nodes, datacenter.servers, strict=False):
        node |= written_server(server) | {
            "forwards": datacenter.graph.nodes[node["id"]]["forwards"]
        }
    edges = [
        {"source": one, "target": other, "bandwidth": written_speed(speed)}
        for (one, other), speed in datacenter.cables.items()
    ]
    return {"nodes": nodes, "edges": edges}


def written_datacenter(layout, folder):
    if "graph" in layout:
        (path := Path(folder, "graph.json")).write_text(json.dumps(node_link(layout["graph"])))
        return {"file": str(path)}
    writers = {"server": written_server, "bandwidth": written_speed}
    return layout | {key: write(layout[key]) for key, write in writers.items() if key in layout}


def written_scheduler(problem):
    settings = problem.scheduler._asdict()
    if isinstance(settings["queue"], OwnOrder):
        settings["queue"] = settings["queue"].expression
    if settings["overrun"] == "continue":
        del settings["overrun"]
    return settings


def written_virtualization(terms):
    node = written_server(terms.node)
    del node["power"]
    spelt = {"node": node, "ratio": float(terms.ratio), "penalty": f"{terms.penalty}us"}
    return terms._asdict() | spelt


def simulated(layout, problem, scheduler=None):
    """`scheduler` is the section as a user might write it. By default it names every setting.

    A file's elastic jobs take their class from `workload.classes`. So if they have one, it must be
    the same for all, and every other container needs its own.
    """
    classes = {request.kind for request in problem.requests if request.is_elastic} - {None}
    terms = problem.virtualization
    with TemporaryDirectory() as folder:
        workload = cases.write_workload(folder, map(written_request, problem.requests))
        return gpuacs.simulate(
            {
                "seed": problem.seed,
                "datacenter": written_datacenter(layout, folder),
                "workload": workload | ({"classes": list(classes)} if classes else {}),
                "scheduler": scheduler or written_scheduler(problem),
                "interference": problem.matrix and {"matrix": problem.matrix},
                "virtualization": terms and written_virtualization(terms),
            }
        )


def datacenter_of(layout, scheduler, result):
    """Groups, and shapes that the model cannot build, are tested elsewhere and taken as found."""
    if "graph" in layout:
        datacenter = layout["graph"]
    elif layout["topology"] in topologies.TOPOLOGIES:
        shape = {key: value for key, value in layout.items() if key != "topology"}
        datacenter = topologies.TOPOLOGIES[layout["topology"]](**shape)
        if not isinstance(layout["server"], Server):
            datacenter = replace(datacenter, servers=read_servers(result))
    else:
        datacenter = Datacenter(read_servers(result), read_graph(result))
    groups = {}
    if scheduler.groups == "mcl":
        for server, group in enumerate(markov_groups(result._run.datacenter)):
            groups.setdefault(group, []).append(server)
    return replace(datacenter, groups=list(groups.values()))


def check_result(layout, problem, result):
    datacenter = datacenter_of(layout, problem.scheduler, result)
    return check(problem._replace(datacenter=datacenter), result)


def check_problem(layout, problem):
    return check_result(layout, problem, simulated(layout, problem))


def check_sample(seed, workload, network=None, **scheduler):
    return check_problem(*sample(seed, workload, network, **scheduler))


def check_generated(layout, workload, **scheduler):
    with TemporaryDirectory() as folder:
        datacenter = written_datacenter(layout, folder)
        scenario = {"datacenter": datacenter, "workload": workload, "scheduler": scheduler}
        result = gpuacs.simulate(scenario)
    problem = Problem(None, read_requests(result), Scheduler(**scheduler))
    return check_result(layout, problem, result)


def features(run):
    """The rules that a run has reached."""
    yield from +run.seen
    yield from (rejected.reason for rejected in run.rejected.values())
    for request, started in run.started.items():
        allocation = started.allocation
        for c in request.containers:
            for name in RESOURCES:
                if getattr(c, name).low < allocation.grants[c.name][name] < getattr(c, name).high:
                    yield f"partial {name}"
        for link, amount in zip(request.links, allocation.bandwidths, strict=False):
            if link.bandwidth.low < amount < link.bandwidth.high:
                yield "partial bandwidth"
        yield from (f"{len(path) - 1} hops" for path in allocation.paths if path)
        if started.killed:
            yield "kill"
        if started.finish < started.start + request.walltime:
            yield "early end"
        if started.finish == started.start:
            yield "no runtime"
