"""Nodes and pods with rules, and running the one on the other."""

import gpuacs
from tests.formats.manifests import listing, made, node, sized

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GPU = "nvidia.com/gpu"


def worker(name, cpu=4, labels=None, taints=(), offered=None):
    """A node. A taint is written as key:effect."""
    spec = {"taints": [dict(zip(("key", "effect"), t.split(":"), strict=True)) for t in taints]}
    return node(name, {"cpu": cpu} | (offered or {}), labels=labels) | {"spec": spec}


def template(cpu=1, more=None, labels=None, **spec):
    containers = [sized(requests={"cpu": cpu, "memory": "1Mi"} | (more or {}))]
    return {"metadata": {"labels": labels}, "spec": {"containers": containers} | spec}


def app(name, replicas=1, cpu=1, more=None, kind="Deployment", meta=None, at=None, **spec):
    """An object whose pods have the label app=NAME, and arrive `at` some time."""
    size = {"parallelism" if kind == "Job" else "replicas": replicas}
    own = {"template": template(cpu, more, {"app": name}, **spec)}
    timing = {"annotations": {"gpuacs/submit": at}} if at else {}
    return made(kind, name, size | own, **timing, **(meta or {}))


def running(name, on, cpu=1, labels=None, owner=None, **spec):
    pod = made("Pod", name, pod=template(cpu, nodeName=on, **spec)["spec"], labels=labels)
    if owner:
        pod["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": owner}]
    return pod | {"status": {"phase": "Running" if on else "Pending"}}


def term(name, key=HOST, **rest):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}} | rest


def priority_class(name, value, kind="PriorityClass", **rest):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "value": value} | rest


def run(file, nodes, items, scheduler=None, datacenter=None, **workload):
    """Pods run for 100 s. By default, one that cannot start at once is rejected."""
    return gpuacs.simulate(
        {
            "datacenter": {"file": file(listing(*nodes))} | (datacenter or {}),
            "workload": {"trace": file(listing(*items)), "lifetime": 100} | workload,
            "scheduler": {"dispatch": "immediate"} | (scheduler or {}),
        }
    )


def hosts(result):
    """The node of each pod that started."""
    names = dict(result.servers.select("server", "name").rows())
    rows = result.containers.select("pod", "server").rows()
    return {pod: names[server] for pod, server in rows if server is not None}


def starts(result):
    rows = result.requests.select("request", "start").rows()
    return {name: start if start is None else round(start) for name, start in rows}
