"""Helpers for writing small scenarios by hand, and for reading their results.

result = simulate(pool(cpu=4), [job("A", 0, 100, cpu=3), job("B", 1, 10, cpu=4)], dispatch="easy")
assert starts(result) == {"A": 0, "B": 100}
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import gpuacs


def pool(**server):
    return {"topology": "pool", "server": server}


def fat_tree(k, bandwidth="1Gbps", **server):
    """k = 2 has two servers joined by one path of six cables, and k = 4 has sixteen servers."""
    return {"topology": "fat_tree", "k": k, "bandwidth": bandwidth, "server": server}


def container(name, **fields):
    return {"name": name, **fields}


def link(source, target, bandwidth):
    return {"source": source, "target": target, "bandwidth": bandwidth}


def request(name, submit, walltime, containers, links=(), **times):
    """`times` may give a runtime and a deadline."""
    parts = {"containers": list(containers), "links": list(links)}
    return {"id": name, "submit": submit, "walltime": walltime, **times, **parts}


def job(name, submit, walltime, *, runtime=None, deadline=None, **amounts):
    """A request of one container."""
    only = container("main", **amounts)
    return request(name, submit, walltime, [only], runtime=runtime, deadline=deadline)


def pair(name, submit, walltime, bandwidth, *, runtime=None, deadline=None, **amounts):
    """A request of two like pods and a link between them."""
    ends, links = [container(end, **amounts) for end in "ab"], [link("a", "b", bandwidth)]
    return request(name, submit, walltime, ends, links, runtime=runtime, deadline=deadline)


def write_workload(folder, requests):
    """Write a workload file, and return the `workload` section that names it."""
    path = Path(folder) / "workload.json"
    path.write_text(json.dumps({"requests": list(requests)}))
    return {"trace": str(path)}


def simulate(datacenter, requests, **scheduler):
    with TemporaryDirectory() as folder:
        workload = write_workload(folder, requests)
        return gpuacs.simulate(
            {"datacenter": datacenter, "workload": workload, "scheduler": scheduler}
        )


def column(result, name):
    """A column of the requests table, by request."""
    return dict(result.requests.select("request", name).rows())


def starts(result):
    """When each accepted request started."""
    return {name: start for name, start in column(result, "start").items() if start is not None}


def rejections(result):
    """Why and when each rejected request was rejected."""
    rows = result.requests.select("request", "reason", "rejected_at").rows()
    return {name: (reason, time) for name, reason, time in rows if reason is not None}


def values(table, name, of):
    """A column of the containers or links table, for one request."""
    return table.filter(request=of)[name].to_list()
