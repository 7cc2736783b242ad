"""Reading a result's tables into the model's terms."""

from collections import defaultdict
from fractions import Fraction

import networkx as nx

from tests.reference.decisions import Rejected, Started
from tests.reference.migration import Move
from tests.reference.problem import (
    CORE,
    GB,
    MBPS,
    SECOND,
    Container,
    Link,
    Power,
    Range,
    Request,
    Server,
)
from tests.reference.resources import Allocation


def whole(value, unit):
    return None if value is None else round(value * unit)


def read_servers(result):
    rows = result.servers.select("cpu", "ram_gb", "gpu", "^(idle|peak|empty)_watts$").rows()
    return [
        Server(
            whole(cpu, CORE),
            whole(ram, GB),
            gpu,
            None if None in watts else Power(*map(Fraction, watts)),
        )
        for cpu, ram, gpu, *watts in rows
    ]


def read_graph(result):
    graph = nx.Graph()
    for one, other, mbps in result.network.select("source", "target", "bandwidth_mbps").rows():
        graph.add_edge(one, other, bandwidth=whole(mbps, MBPS))
    nx.set_node_attributes(graph, True, "forwards")
    nx.set_node_attributes(graph, dict(enumerate(result.servers["forwards"])), "forwards")
    return graph


def by_request(table):
    rows = defaultdict(list)
    for row in table.iter_rows(named=True):
        rows[row["request"]].append(row)
    return rows


def rows_of(result):
    """Each request's own row, with its containers' and its links' rows."""
    containers, links = by_request(result.containers), by_request(result.links)
    for row in result.requests.iter_rows(named=True):
        yield row, containers[row["request"]], links[row["request"]]


def read_container(row):
    cpu = Range(whole(row["cpu_min"], CORE), whole(row["cpu_max"], CORE))
    ram = Range(whole(row["ram_min_gb"], GB), whole(row["ram_max_gb"], GB))
    gpus = Range(row["gpu"], row["gpu"])
    return Container(row["container"], row["pod"], cpu, ram, gpus, row.get("class"))


def read_link(row):
    low, high = (whole(row[f"bandwidth_{end}_mbps"], MBPS) for end in ("min", "max"))
    return Link(row["source"], row["target"], Range(low, high))


def read_request(row, containers, links):
    return Request(
        row["request"],
        *(whole(row[time], SECOND) for time in ("submit", "walltime", "runtime", "deadline")),
        [read_container(container) for container in containers],
        [read_link(link) for link in links],
    )


def read_requests(result):
    """A workload of ordinary requests, from the columns that repeat the input."""
    return [read_request(*rows) for rows in rows_of(result)]


def read_moves(result):
    units = {"time": SECOND, "cpu": CORE, "ram_gb": GB, "pause": SECOND}
    return [
        Move(
            *(whole(value, units[name]) if name in units else value for name, value in row.items())
        )
        for row in result.migrations.iter_rows(named=True)
    ]


def read_started(request, row, containers, links):
    assert row["status"] in ("completed", "killed")
    assert (row["reason"], row["rejected_at"]) == (None, None)
    rows = list(zip(request.containers, containers, strict=True))
    placed = {(own.pod, c.get("node", c["server"])) for own, c in rows}
    servers = dict(placed)
    assert len(servers) == len(placed), "a pod is split"
    if request.is_elastic:
        links = sorted(links, key=lambda link: link["path"])
    grants = {
        own.name: {
            "cpu": whole(c["cpu"], CORE),
            "ram": whole(c["ram_gb"], GB),
            "gpu": c["gpu"],
        }
        for own, c in rows
    }
    paths = [tuple(link["path"]) for link in links]
    bandwidths = [whole(link["bandwidth_mbps"], MBPS) for link in links]
    allocation = Allocation(request, servers, grants, paths, bandwidths)
    start, finish = whole(row["start"], SECOND), whole(row["finish"], SECOND)
    return Started(start, finish, row["order"], row["status"] == "killed", allocation)


def read_rejected(row, containers, links):
    never_got = [
        *(row[column] for column in ("start", "finish", "order")),
        *(c[column] for c in containers for column in ("server", "cpu", "ram_gb")),
        *(link[column] for link in links for column in ("bandwidth_mbps", "path")),
    ]
    assert all(value is None for value in never_got)
    return Rejected(whole(row["rejected_at"], SECOND), row["reason"])


def read_decisions(result, arrivals):
    return {
        request: read_rejected(row, *members)
        if row["status"] == "rejected"
        else read_started(request, row, *members)
        for request, (row, *members) in zip(arrivals, rows_of(result), strict=True)
    }
