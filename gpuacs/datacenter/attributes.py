"""Reading servers and bandwidths from the attributes of a graph's nodes and links.

A fault is a ValueError with its cause.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from gpuacs.datacenter.arrays import MAX_TOTAL, MAX_WATTS
from gpuacs.errors import quoted
from gpuacs.text import units

# For each attribute, in lower case: the quantity that it states, and how to parse its value.
Parsers = dict[str, tuple[str, Callable[[object], Any]]]

WATTS = ("idle_watts", "peak_watts", "empty_watts")
GPU_WATTS = ("gpu_idle_watts", "gpu_peak_watts")
RESOURCE = "resource:"  # begins the attribute of a further resource


class ServerSpec(NamedTuple):
    """One server as a file describes it, in millicores, bytes and GPUs."""

    cpu: int
    ram: int
    gpu: int
    forwards: bool
    watts: tuple[float, float, float] | None  # idle, peak, empty
    gpu_model: str | None = None
    gpu_watts: tuple[float, float] | None = None  # idle and peak, of one GPU
    resources: tuple[tuple[str, int], ...] = ()  # further ones, by name

    def attributes(self) -> dict[str, Any]:
        """Return the attributes of a node that reads back as this server."""
        stated = {"cpu": units.CPU.spell(self.cpu), "ram": units.MEMORY.spell(self.ram)}
        optional = {"gpu": self.gpu, "forwards": self.forwards, "gpu_model": self.gpu_model}
        optional |= {RESOURCE + name: amount for name, amount in self.resources}
        watts = dict(zip(WATTS, self.watts, strict=True)) if self.watts else {}
        watts |= dict(zip(GPU_WATTS, self.gpu_watts, strict=True)) if self.gpu_watts else {}
        return stated | {name: value for name, value in optional.items() if value} | watts


def with_unit(dimension: units.Dimension, other_name: str, value: object) -> int:
    """Parse an amount. If it lacks a unit, also suggest an attribute name that has one."""
    try:
        return dimension.parse(value)
    except ValueError as error:
        if "needs a unit" not in str(error):
            raise
        raise ValueError(f"{error}, or the attribute a name such as {other_name}") from None


def watts(value: object) -> float:
    return units.plain_number(value, 0, MAX_WATTS)


def spellings(names: list[str], dimension: units.Dimension, suffixes: list[str]) -> Parsers:
    """Return parsers for each name, as in `ram: 4GB`, and each name_unit, as in `ram_gb: 4`."""
    parsers: Parsers = {}
    for name in names:
        parsers[name] = names[0], partial(with_unit, dimension, f"{name}_{suffixes[0].lower()}")
        for unit in suffixes:
            parsers[f"{name}_{unit.lower()}"] = names[0], partial(units.in_unit, dimension, unit)
    return parsers


CAPACITIES: Parsers = {
    **dict.fromkeys(("cpu", "cpus", "vcpu", "vcpus", "cores"), ("cpu", units.CPU.parse)),
    **spellings(["ram", "memory", "mem"], units.MEMORY, ["GB", "MB", "TB", "GiB", "MiB", "TiB"]),
    **dict.fromkeys(("gpu", "gpus"), ("gpu", units.gpu_count)),
}
PROPERTIES: Parsers = {
    "forwards": ("forwards", units.truth),
    **{name: (name, watts) for name in WATTS + GPU_WATTS},
    "gpu_model": ("gpu_model", lambda value: str(value).strip()),
}
BANDWIDTHS: Parsers = {
    **spellings(["bandwidth"], units.BANDWIDTH, ["Mbps", "Gbps", "Tbps", "kbps", "bps"]),
    # The Internet Topology Zoo's name for it.
    "linkspeedraw": ("bandwidth", partial(units.in_unit, units.BANDWIDTH, "bps")),
}


def is_blank(value: object) -> bool:
    """Return whether a value is None, blank text or NaN, as an empty cell of a table gives."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def quantities(attributes: Mapping[Any, Any], parsers: Parsers) -> dict[str, Any]:
    """Parse the attributes that have a parser. Two that state one quantity must agree."""
    found: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for name, value in attributes.items():
        if (known := parsers.get(str(name).strip().lower())) and not is_blank(value):
            quantity, parse = known
            try:
                amount = parse(value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            if found.setdefault(quantity, amount) != amount:
                raise ValueError(f"{sources[quantity]} and {name} disagree")
            sources[quantity] = name
    return found


def speed_of(attributes: Mapping[Any, Any]) -> int | None:
    """Return a link's bandwidth in bit/s, if it states one."""
    return quantities(attributes, BANDWIDTHS).get("bandwidth")


def power_attributes(power: object) -> dict[str, Any]:
    """Turn `power: {idle: 100}`, as a scenario writes it, into `idle_watts: 100`."""
    if is_blank(power):
        return {}
    known = WATTS + GPU_WATTS
    if not isinstance(power, Mapping) or not all(f"{key}_watts" in known for key in power):
        raise ValueError(f"power: {quoted(power)} is not a mapping of idle, peak and empty watts")
    return {f"{key}_watts": value for key, value in power.items()}


def idle_and_peak(stated: Mapping[str, Any], low: str, high: str) -> tuple[float, float] | None:
    """Return the watts under two names, or None if neither is stated."""
    idle, peak = stated.get(low), stated.get(high)
    if idle is None and peak is None:
        return None
    if idle is None or peak is None:
        raise ValueError(f"needs both {low} and {high}, or no watts at all")
    if peak < idle:
        raise ValueError(f"{high}: {peak:g} W is less than {low}, {idle:g} W")
    return idle, peak


def resource_count(value: object) -> int:
    return units.whole_number(value, 0, MAX_TOTAL)


def resources_in(attributes: Mapping[Any, Any]) -> tuple[tuple[str, int], ...]:
    """Return the further resources, given as `resources: {fpga: 2}` or as `resource:fpga`."""
    given = dict(own) if isinstance(own := attributes.get("resources"), Mapping) else {}
    given |= {
        name.removeprefix(RESOURCE): value
        for name, value in attributes.items()
        if isinstance(name, str) and name.startswith(RESOURCE)
    }
    found = {}
    for name, value in given.items():
        try:
            found[str(name)] = 0 if is_blank(value) else resource_count(value)
        except ValueError as error:
            raise ValueError(f"{RESOURCE}{name}: {error}") from None
    return tuple(sorted(each for each in found.items() if each[1]))


def server_of(attributes: Mapping[Any, Any]) -> ServerSpec | None:
    """Return the server that a node describes, or None for a switch, which has no capacities."""
    size = quantities(attributes, CAPACITIES)
    if not any(size.values()):
        return None
    properties = quantities({**power_attributes(attributes.get("power")), **attributes}, PROPERTIES)
    power, gpu_power = idle_and_peak(properties, *WATTS[:2]), idle_and_peak(properties, *GPU_WATTS)
    if gpu_power and not power:
        raise ValueError("has the watts of its GPUs, and so needs idle_watts and peak_watts too")
    cpu, ram, gpu = (size.get(resource, 0) for resource in ("cpu", "ram", "gpu"))
    if not power and "empty_watts" in properties:
        raise ValueError("needs both idle_watts and peak_watts, or no watts at all")
    return ServerSpec(
        *(cpu, ram, gpu, properties.get("forwards", False)),
        (*power, properties.get("empty_watts", power[0])) if power else None,
        properties.get("gpu_model"),
        gpu_power,
        resources_in(attributes),
    )
