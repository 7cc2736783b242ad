"""Small random problems in which every resource is scarce and events coincide."""

from random import Random
from typing import NamedTuple

from tests.reference.networks import NETWORKS
from tests.reference.problem import (
    CORE,
    GB,
    MBPS,
    SECOND,
    Container,
    Link,
    Power,
    Problem,
    Range,
    Request,
    Scheduler,
    Server,
)
from tests.reference.queue_order import QUEUE_ORDERS
from tests.reference.ranking import CRITERIA, PLACEMENTS, WEIGHTS
from tests.reference.routing import ROUTINGS
from tests.reference.simulation import DISPATCHES


class Site(NamedTuple):
    """A data centre, and the character of the requests that it gets."""

    topology: str
    settings: dict
    parts: int  # amounts are multiples of capacity / parts: few parts give exact fits and ties
    appetite: dict  # the greatest share of a capacity that one minimum takes
    tick: int
    origin: int
    window: int
    containers: int


def random_site(rng, sizes=(None, None, 2, 2, 2, 4, 4, 4, 4, 4, 4, 6)):
    """`sizes` are a fat-tree's k, or None for a pool."""
    power = Power(rng.randint(0, 100), rng.randint(100, 300), rng.randint(0, 20))
    server = Server(
        cpu=rng.choice([4, 6, 6, 24, 3000]) * CORE,
        ram=rng.choice([6 * GB, 12 * GB, 2**34, 600]),
        gpu=rng.choice([0, 0, 2, 4]),
        power=rng.choice([None, power]),
    )
    k = rng.choice(sizes)
    network = {"k": k, "bandwidth": rng.choice([12 * MBPS, 1000 * MBPS, 120])} if k else {}
    shares = [0.2, 0.6, 0.9, 1] if k and k > 2 else [0.1, 0.3, 0.5, 0.7]
    return Site(
        topology="fat_tree" if k else "pool",
        settings={"server": server, **network},
        parts=rng.choice([4, 6, 12, 997]),
        appetite={name: rng.choice(shares) for name in ("cpu", "ram", "gpu", "bandwidth")},
        tick=rng.choice([SECOND, SECOND, 7 * SECOND, 100_001]),
        origin=rng.choice([0, 0, 1_700_000_000 * SECOND]),
        window=rng.choice([2, 8, 20]),
        containers=rng.choice([3, 5, 8] if k and k > 2 else [1, 2, 4]),
    )


def random_range(rng, site, name, capacity):
    most = site.parts + 1 if rng.random() < 0.02 else max(1, site.appetite[name] * site.parts)
    low = rng.randint(0, round(most))
    high = low + rng.choice([0, rng.randint(0, site.parts)])
    return Range(low * capacity // site.parts, high * capacity // site.parts)


def random_containers(rng, site):
    server, containers = site.settings["server"], []
    count = rng.randint(1, site.containers)
    for index in range(count):
        pod = rng.randrange(count) if rng.random() < 0.25 else index
        cpu, ram, gpu = (
            random_range(rng, site, name, getattr(server, name)) for name in ("cpu", "ram", "gpu")
        )
        gpus = gpu.low + (rng.random() < 0.005)
        containers.append(Container(f"c{index}", f"p{pod}", cpu, ram, Range(gpus, gpus)))
    return containers


def random_request(rng, site, name):
    containers, links = random_containers(rng, site), []
    for _ in range(rng.randint(0, len(containers)) if len(containers) > 1 else 0):
        source, target = rng.sample(containers, 2)
        bandwidth = random_range(rng, site, "bandwidth", site.settings.get("bandwidth", MBPS))
        links.append(Link(source.name, target.name, bandwidth))
    submit, walltime = rng.randint(0, site.window), rng.choice([0, 1, 2, 3, 4, 5, 8, 8, 13, 30])
    runtime = rng.choice([walltime, walltime, walltime, rng.randint(0, walltime + 2)])
    deadline = max(0, submit + walltime + rng.randint(-1, 12))
    return Request(
        name,
        site.origin + submit * site.tick,
        walltime * site.tick,
        runtime * site.tick,
        site.origin + deadline * site.tick if rng.random() < 0.3 else None,
        containers,
        links,
    )


def mesh(seed, servers, routing, rounds=4):
    """A pod on every server of one core, with links so many and so alike that paths tie."""
    rng, one, none = Random(seed), Range(CORE, CORE), Range(0, 0)
    names = [f"c{server}" for server in range(servers)]
    containers = [Container(name, name, one, none, none) for name in names]
    links, low = [], rng.choice([1, 2]) * MBPS
    for _ in range(rounds):  # pairing servers off keeps their own cables from being the bottleneck
        order = rng.sample(names, len(names))
        for ends in zip(order[::2], order[1::2], strict=True):
            links.append(Link(*ends, Range(low, 3 * MBPS)))
    request = Request("mesh", 0, SECOND, SECOND, None, containers, links)
    return Problem(None, [request], Scheduler("first_fit", routing=routing))


def random_scheduler(rng):
    own = {name: rng.choice([0, 1, 2.5]) for name in CRITERIA} | {rng.choice(CRITERIA): 3}
    return Scheduler(
        placement=rng.choice(list(PLACEMENTS)),
        weights=rng.choice([*WEIGHTS, own]),
        queue=rng.choice(list(QUEUE_ORDERS)),
        dispatch=rng.choice(list(DISPATCHES)),
        routing=rng.choice(list(ROUTINGS)),
        groups=rng.choice(["none", "none", "mcl"]),
        on_no_route=rng.choice(["retry", "retry", "give_up"]),
    )


def sample(seed, request_seeds, network=None, containers=None, **scheduler):
    """A layout, and a problem that is yet to be given its data centre.

    Without a `network` it is a pool or a plain fat-tree. A seed per request lets a failure shrink.
    """
    rng = Random(seed)
    site = random_site(rng, [4]) if network else random_site(rng)
    site = site._replace(containers=containers or site.containers)
    layout = {"topology": site.topology, **site.settings}
    if network:
        layout = NETWORKS[network](rng, layout["server"], layout["bandwidth"])
    requests = [
        random_request(Random(f"{seed} {each}"), site, f"r{index}")
        for index, each in enumerate(request_seeds)
    ]
    return layout, Problem(None, requests, random_scheduler(rng)._replace(**scheduler))
