"""The manual's examples, which are the tests' samples, and ways to read them."""

import re

import gpuacs
from gpuacs.engine.codes import After
from gpuacs.formats.workloads.trace import read_trace
from gpuacs.inputs import Inputs
from gpuacs.inputs.inspection import inspect
from gpuacs.scale import SECOND
from gpuacs.scenario.layers import layer_of
from gpuacs.scenario.sources import as_scenario
from gpuacs.scenario.workload import TraceSettings
from gpuacs.text.document import Place
from gpuacs.workload.shaping import shaped
from tests.conftest import ROOT

GIB, MIB = 2**30, 2**20


def example(page, heading, number=0):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    section = re.split(rf"\n#+ {re.escape(heading)}\n", text)[1]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[number]


WORKLOADS = {
    "gpuacs": example("workloads", "Workload files"),
    "swf": example("formats", "SWF logs"),
    "sacct": example("formats", "Slurm accounting"),
    "batsim": example("formats", "Batsim workloads"),
    "alibaba": example("formats", "Alibaba pod lists"),
    "alibaba_2025": example("formats", "Alibaba's 2025 trace"),
    "philly": example("formats", "Philly's job log"),
    "opendc": example("formats", "OpenDC traces"),
    "authors": example("formats", "The authors' requests"),
    "kubernetes": example("kubernetes", "Kubernetes manifests"),
    "table": example("tables", "A row for each job"),
    "table of containers": example("tables", "A row for each container"),
}
DATACENTERS = {
    "authors": example("formats", "The authors' data centres"),
    "alibaba": example("formats", "Alibaba node lists"),
    "opendc": example("formats", "OpenDC topologies"),
    "kubernetes": example("kubernetes", "Kubernetes nodes"),
}


def under_workload(keys):
    return {f"workload.{key}": value for key, value in keys.items()}


def replay(trace, datacenter=None, **keys):
    site = {"datacenter": datacenter} if datacenter else {}
    return gpuacs.simulate(site | under_workload({"trace": trace, **keys}))


def facts(path, **keys):
    return inspect([str(path)], layer_of(under_workload(keys), Place()))


def read(trace, **keys):
    return read_trace((settings := TraceSettings(trace=trace, **keys)).trace, settings.options())


def frames(trace, seed=0, **keys):
    """Of a trace after it is shaped."""
    found = read(trace, **keys)
    return shaped(found.frames, TraceSettings(trace=trace, **keys).shape(found.format), seed)


def digest(trace, **keys):
    """Of all that is read of a trace, whatever its format."""
    scenario = as_scenario({"datacenter.k": 2} | under_workload({"trace": trace, **keys}))
    return Inputs().add_trace(scenario.workload).frames.digest()


def seconds(found, name):
    return (found.requests[name] / SECOND).to_list()


def waits(found):
    """What each request waits for: its name, the other's, the event and the delay in seconds."""
    if not (given := found.arrays.dependencies):
        return []
    names = found.requests["name"]
    events = [After(each).name.lower() for each in given.after]
    return list(
        zip(names[given.request], names[given.other], events, given.delay / SECOND, strict=True)
    )


def times(result):
    return result.requests.select("request", "submit", "runtime", "walltime").rows()


def sizes(result):
    """Cores, bytes and GPUs of each container."""
    rows = result.containers.select("cpu_min", "ram_min_gb", "gpu").rows()
    return [(cpu, round(ram * 1e9), gpu) for cpu, ram, gpu in rows]
