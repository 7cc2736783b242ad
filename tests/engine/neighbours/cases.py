"""Small scenarios of neighbours, written by hand."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gpuacs
from gpuacs.audit.checks import audit_files
from gpuacs.audit.files import read
from tests.cases import job, write_workload

HALF = {"a": {"a": 0.5}}
SMALL_CLOUD = {
    "datacenter.server": {"cpu": 32, "ram": "1TB"},
    "workload": {"generator": "azure_synthetic", "max_requests": 600},
    "virtualization": {"use": 0.85, "ratio": 5, "start": "packed", "migration": "pod"},
}


def servers(count, **server):
    return {"topology": "tree", "fanout": [count], "server": server}


def classed(name, submit, walltime, kind="a", cpu=1, **more):
    return job(name, submit, walltime, cpu=cpu, **more, **{"class": kind})


def files_of(result):
    with TemporaryDirectory() as folder:
        result.save(folder)
        return read(Path(folder))


def audited(scenario):
    result = gpuacs.simulate(scenario)
    findings = audit_files(files_of(result)).findings
    assert [each for each in findings if each.count != 0] == []
    return result


def run(datacenter, requests, scheduler=None, **sections):
    """The result, once the audit has passed it."""
    with TemporaryDirectory() as folder:
        workload, scheduler = (
            write_workload(folder, requests),
            {"placement": "first_fit"} | (scheduler or {}),
        )
        return audited(
            {"datacenter": datacenter, "workload": workload, "scheduler": scheduler} | sections
        )


def crowded(datacenter, requests, matrix=HALF, **scheduler):
    return run(datacenter, requests, scheduler, interference={"matrix": matrix})


def cloud(requests, migration, hosts=2, **settings):
    """Hosts of 8 cores. One tenant has nodes of 8 cores and 16GB: two on the first, one beyond."""
    layout = {"tenants": 1, "ratio": 2, "nodes": 3, "start": "packed", "migration": migration}
    layout["node"] = {"cpu": 8, "ram": "16GB"}
    site = servers(hosts, cpu=8, ram="64GB", power={"idle": 100, "peak": 200, "empty": 0})
    return run(site, requests, virtualization=layout | settings)
