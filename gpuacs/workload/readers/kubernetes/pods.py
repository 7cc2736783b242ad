"""What a Kubernetes pod takes of a node."""

from gpuacs.errors import quoted
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.kubernetes import resources
from gpuacs.workload.assembly import Container, Range

RESOURCE_KEYS = ("requests", "limits", "claims")
NAMES = ("cpu", "memory", "GPUs")
RESERVE = "(reserve)"  # no real container can have this name


def ranges(holder: Entry) -> list[Range | None]:
    """Of CPU, memory and GPUs. A request defaults to its limit, and a limit here to its request."""
    stated = holder.child("resources").expect(RESOURCE_KEYS)
    requests, limits = resources(stated.child("requests")), resources(stated.child("limits"))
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
