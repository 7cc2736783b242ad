"""Small Kubernetes objects."""

import json


def container(name, cpu, **rest):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}} | rest


def sized(name="main", requests=None, limits=None):
    return {"name": name, "resources": {"requests": requests, "limits": limits}}


def other(kind, name, spec=None, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name} | metadata, "spec": spec}


def made(kind, name, spec=None, pod=None, **metadata):
    """An object whose pods have one container of one core, unless `pod` says otherwise."""
    pod = {"containers": [container("main", 1)]} | (pod or {})
    spec = pod if kind == "Pod" else {"template": {"spec": pod}} | (spec or {})
    return other(kind, name, spec, **metadata)


def live(name, cpu, owner=None, phase="Running", **metadata):
    """A pod in a cluster's dump. Its owner is written as kind/name."""
    if owner:
        metadata["ownerReferences"] = [dict(zip(("kind", "name"), owner.split("/"), strict=True))]
    pod = made("Pod", name, pod={"containers": [container("main", cpu)]}, **metadata)
    return pod | {"status": {"phase": phase}}


def node(name, offered=None, **metadata):
    allocatable = {"cpu": 4, "memory": "8Gi"} | (offered or {})
    return other("Node", name, **metadata) | {"status": {"allocatable": allocatable}}


def listing(*items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
