"""What a Kubernetes pod takes of a node."""

import re
from difflib import get_close_matches
from functools import lru_cache

from gpuacs.errors import quoted, suggestion
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import GPU, Resources, resources
from gpuacs.workload.assembly import Container, Range

RESOURCE_KEYS = ("requests", "limits", "claims")
NAMES = ("cpu", "memory", "GPUs")
RESERVE = "(reserve)"  # no real container can have this name

STANDARD = ("cpu", "memory", "ephemeral-storage")
EXTENDED = re.compile(r".+/.+|hugepages-.+")
SIZING_KEYS = ("replicas", "parallelism", "completions", "initContainers", "resources")


@lru_cache(maxsize=1024)
def meant(key: str) -> str:
    return next(iter(get_close_matches(key[:80], SIZING_KEYS, n=1, cutoff=0.85)), key)


def check_spelling(entry: Entry) -> None:
    """Keys of no interest are ignored, and so would be a slip that kubectl refuses."""
    for key in entry.fields:
        if key in ("requests", "limits"):
            raise entry.error("belongs under resources. Check its indent.", key)
        if meant(key) != key:
            raise entry.error(f'unknown key. Did you mean "{meant(key)}"?', key)


def stated_resources(listed: Entry) -> Resources:
    for key in listed.fields:
        if key not in STANDARD and not EXTENDED.fullmatch(key):
            advice = suggestion(key, (*STANDARD, "nvidia.com/gpu"))
            raise listed.error(f"is not a resource. {advice}", key)
    return resources(listed)


def other_resources(spec: Entry) -> set[str]:
    """The devices and huge pages that a pod asks for, which servers here do not have."""
    holders = spec.entries("containers") + spec.entries("initContainers")
    lists = (each.child("resources", end) for each in holders for end in ("requests", "limits"))
    keys = {key for listed in lists for key in listed.fields}
    return {key[:60] for key in keys if EXTENDED.fullmatch(key) and not GPU.fullmatch(key)}


def ranges(holder: Entry) -> list[Range | None]:
    """Of CPU, memory and GPUs. A request defaults to its limit, and a limit here to its request."""
    check_spelling(holder)
    stated = holder.child("resources").expect(RESOURCE_KEYS)
    requests, limits = (stated_resources(stated.child(end)) for end in ("requests", "limits"))
    found: list[Range | None] = []
    for name, request, limit in zip(NAMES, requests, limits, strict=True):
        ends = [end for end in (request, limit) if end is not None]
        if ends != sorted(ends):
            raise stated.error(f"requests more {name} than its limit", "requests")
        found.append((ends[0], ends[-1]) if ends else None)
    return found


def needs(container: Entry) -> list[Range]:
    return [each or (0, 0) for each in ranges(container)]


def added(one: list[Range], other: list[Range]) -> list[Range]:
    return [(a[0] + b[0], a[1] + b[1]) for a, b in zip(one, other, strict=True)]


def larger(one: list[Range], other: list[Range]) -> list[Range]:
    return [(max(a[0], b[0]), max(a[1], b[1])) for a, b in zip(one, other, strict=True)]


def containers_of(spec: Entry) -> list[Container]:
    """Its containers and sidecars, and one more for whatever else the pod has set aside.

    An init container runs alone but for the sidecars before it, so only the hungriest counts.
    """
    if not (lasting := spec.entries("containers")):
        raise spec.error("needs at least one container")
    sidecars: list[Entry] = []
    total = at_start = [(0, 0)] * len(NAMES)
    for entry in spec.entries("initContainers"):
        at_start = larger(at_start, added(total, needs(entry)))
        if entry.fields.get("restartPolicy") == "Always":
            sidecars.append(entry)
            total = added(total, needs(entry))
    for entry in lasting:
        total = added(total, needs(entry))
    containers: dict[str, list[Range]] = {}
    for entry in lasting + sidecars:
        if (name := entry.need("name", as_name)) in containers:
            raise entry.error(f"{quoted(name)} names another container of this pod too", "name")
        containers[name] = needs(entry)
    whole = larger(total, at_start)
    has_requests = spec.child("resources").has("requests")  # of the pod as a whole
    for place, own in enumerate(ranges(spec)):
        if own:
            whole[place] = (
                own[0] if has_requests or not whole[place][0] else whole[place][0],
                own[1],
            )
    whole = added(whole, [(each or 0, each or 0) for each in resources(spec.child("overhead"))])
    rest = [
        (max(0, low - least), max(0, low - least, high - most))
        for (low, high), (least, most) in zip(whole, total, strict=True)
    ]
    if any(high for _, high in rest):
        containers[RESERVE] = rest
    return [Container(name, "", cpu, ram, gpu[1]) for name, (cpu, ram, gpu) in containers.items()]
