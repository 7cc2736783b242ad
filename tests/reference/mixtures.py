"""Small, tight problems with any mixture of features. A row gives a value to each factor."""

import math
from dataclasses import replace
from fractions import Fraction
from random import Random

import polars as pl

from tests.reference.networks import random_graph
from tests.reference.problem import (
    CORE,
    GB,
    MBPS,
    SECOND,
    ElasticJob,
    OwnOrder,
    Power,
    Problem,
    Scheduler,
    Server,
    Virtualization,
)
from tests.reference.queue_order import QUEUE_ORDERS, REWARD_ORDERS
from tests.reference.ranking import PLACEMENTS, WEIGHTS
from tests.reference.routing import ROUTINGS
from tests.reference.samples import Site, random_request
from tests.reference.simulation import DISPATCHES, ELASTIC_DISPATCHES

BANDWIDTH = 12 * MBPS
MOST_VMS = 7  # near ties multiply with each VM
SHAPES = {  # each with its number of servers
    "pool": [({}, 1)],
    "fat_tree": [({"k": 2}, 2), ({"k": 4}, 16)],
    "tree": [({"fanout": f}, math.prod(f)) for f in ([3], [2, 2], [3, 2], [2, 1, 2], [2, 2, 2])],
    "bcube": [({"n": 2, "level": 1}, 4), ({"n": 3, "level": 1}, 9)],
    "dcell": [({"n": 2, "level": 1}, 6)],
}
FACTORS = {
    "placement": [*PLACEMENTS, "round_robin", "random", "affinity", "locality", "own"],
    "queue": [*QUEUE_ORDERS, *REWARD_ORDERS, "own"],
    "dispatch": [*DISPATCHES, *ELASTIC_DISPATCHES],
    "topology": [*SHAPES, "graph"],
    "workload": ["unlinked", "linked", "elastic", "mixed"],
    "migration": ["no virtualization", "none", "vm", "pod"],
    "interference": ["none", "slowing", "clashing"],
    "servers": ["equal", "unequal"],
    "overrun": ["continue", "kill"],
    "groups": ["none", "mcl"],
    "routing": list(ROUTINGS),
    "on_no_route": ["retry", "give_up"],
}
OWN_ORDER = OwnOrder(
    lambda request: (-len(request.pods), request.walltime), [-pl.col("pods"), pl.col("walltime")]
)


def own_placement(server, pod):
    """Reads all that a function can see. The score is coarse, so rounding decides nothing."""
    if server.free_bandwidth + 0.001 < pod.bandwidth - server.peer_bandwidth:
        return -math.inf
    near = server.peer_bandwidth + server.rack_peer_bandwidth / 4 + server.peers - server.rack_peers
    room = server.free_cpu - pod.cpu_min + (server.free_ram - pod.ram_max) / (1 + server.total_ram)
    shares = float(server.cpu_share) + float(server.ram_share) + float(server.gpu_share)
    busy = server.pods * (pod.cpu_max + pod.ram_min) / (1 + pod.walltime)
    gpus = (server.free_gpu - pod.gpu) / (1 + server.total_gpu)
    port = server.free_bandwidth / (1 + server.total_bandwidth) - server.total_cpu / 4
    place = (server.rack + pod.number) % 3 - server.number / pod.request_pods / 8
    return math.floor(4 * (near + room + shares - busy + gpus + port + place) + 0.3719)


def random_layout(rng, row, server):
    """The layout, and its servers."""
    if row["topology"] == "graph":
        graph = random_graph(rng, server, BANDWIDTH)["graph"]
        count = len(graph.servers)
    else:
        shape, count = rng.choice(SHAPES[row["topology"]])
    servers = [server] * count
    if row["servers"] == "unequal":
        servers = [server._replace(cpu=server.cpu * rng.choice([2, 3, 4]) // 2) for _ in servers]
    if row["topology"] == "graph":
        return {"graph": replace(graph, servers=servers)}, servers
    if row["topology"] == "pool":
        return {"topology": "pool", "server": servers[0]}, servers
    speeds = [BANDWIDTH * rng.choice([1, 2, 2, 3]) // 2 for _ in shape.get("fanout", [])]
    shared = {"server": [(each, 1) for each in servers], "bandwidth": speeds or BANDWIDTH}
    return {"topology": row["topology"], **shape, **shared}, servers


def random_virtualization(rng, row, node, hosts):
    ratio = Fraction(rng.choice([2, 2.5, 3]))
    most = min(9, max(2, sum(ratio * host.cpu // node.cpu for host in hosts) * 3 // 4))
    tenants = rng.choice([1, 2, 2, 3][: most - 1])
    start, penalty = rng.choice(["spread", "packed", "packed"]), rng.choice([0, 1, 3]) * SECOND
    nodes = min(5, most // tenants)
    return Virtualization(tenants, nodes, node, ratio, start, row["migration"], penalty)


def random_matrix(rng, row):
    matrix = {a: {b: rng.choice([1, 0.93, 0.7, 0.5, 0.21]) for b in "abc"} for a in "abc"}
    if row["interference"] == "clashing":
        matrix["a"]["b"] = matrix[rng.choice("abc")][rng.choice("abc")] = 0
    return None if row["interference"] == "none" else matrix


def random_job(rng, site, name, slots, kind):
    count, submit = rng.randint(1, 3), rng.randint(0, site.window)
    bandwidths = sorted(MBPS * n for n in rng.sample(range(9), count))
    times = sorted((site.tick * rng.randint(1, 12) for _ in bandwidths), reverse=True)
    deadline = rng.choice([None, (submit + rng.randint(2, 30)) * site.tick])
    vms = slots + 1 if rng.random() < 0.02 else rng.randint(1, min(slots, MOST_VMS))
    options, reward = zip(bandwidths, times, strict=True), rng.choice([0, 1, 2, 2.5, 7])
    return ElasticJob(
        name, submit * site.tick, deadline, vms, reward, options, rng.randrange(count), kind
    )


def random_requests(rng, row, site, servers, count):
    """A file's elastic jobs take the scenario's one class, as would any container without one."""
    share = {"elastic": 1, "mixed": 0.4}.get(row["workload"], 0)
    kinds = [None] if row["interference"] == "none" else [*"abc"] if share else [*"aabbc", None]
    slots, jobs_kind = sum(server.cpu // CORE for server in servers), rng.choice(kinds)

    def dressed(container):
        usage = rng.choice([None, None, rng.randint(0, container.cpu.high)])
        return container._replace(kind=rng.choice(kinds), usage=usage)

    for number in range(count):
        if rng.random() < share or (share and not number):
            yield random_job(rng, site, f"r{number}", slots, jobs_kind)
        else:
            request = random_request(rng, site, f"r{number}")
            links = [] if row["workload"] == "unlinked" else request.links
            yield replace(request, containers=list(map(dressed, request.containers)), links=links)


def mixture(row, seed, count=16):
    """A layout, and a problem that is yet to be given its data centre."""
    rng, is_virtual = Random(f"{row} {seed}"), row["migration"] != "no virtualization"
    unit = Server(rng.choice([2, 4]) * CORE, 6 * GB, rng.choice([0, 0, 2]))
    power = rng.choice([None, Power(60, 200, 5)])
    scale = 8 if is_virtual else 1
    layout, servers = random_layout(
        rng, row, Server(unit.cpu, unit.ram * scale, unit.gpu * scale, power)
    )
    terms = random_virtualization(rng, row, unit, servers) if is_virtual else None
    width = terms.nodes if terms else len(servers)
    site = Site(
        topology=row["topology"],
        settings={"server": unit, "bandwidth": BANDWIDTH},
        parts=rng.choice([4, 8, 997]),
        appetite={
            "cpu": 1 if width > 8 else rng.choice([0.5, 0.7]),
            "ram": rng.choice([0.2, 0.5]),
            "gpu": 0.3,
            "bandwidth": rng.choice([0.3, 0.7, 1]),
        },
        tick=rng.choice([SECOND, SECOND, 100_001]),
        origin=0,
        window=rng.choice([1, 3] if width > 8 else [3, 8, 12]),
        containers=min(width + 1, rng.choice([2, 3, 3, 4])),
    )
    settings = {name: row[name] for name in Scheduler._fields if name in row}
    settings["placement"] = own_placement if row["placement"] == "own" else row["placement"]
    settings["queue"] = OWN_ORDER if row["queue"] == "own" else row["queue"]
    scheduler = Scheduler(weights=rng.choice(list(WEIGHTS)), **settings)
    requests = list(random_requests(rng, row, site, servers, count))
    return layout, Problem(None, requests, scheduler, random_matrix(rng, row), terms, seed)
