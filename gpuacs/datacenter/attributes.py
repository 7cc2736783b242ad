"""What the attributes of a graph's nodes and links mean. Faults are ValueErrors with a cause."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from gpuacs.datacenter.arrays import MAX_WATTS
from gpuacs.errors import quoted
from gpuacs.text import units

Reader = Callable[[object], Any]
Readers = dict[str, tuple[str, Reader]]  # by attribute in lower case: the quantity, and its reader

WATTS = ("idle_watts", "peak_watts", "empty_watts")


class Server(NamedTuple):
    cpu: int
    ram: int
    gpu: int
    forwards: bool
    watts: tuple[float, float, float] | None  # idle, peak, empty

    def attributes(self) -> dict[str, Any]:
        """Those that read back as this server."""
        stated = {"cpu": units.CPU.spell(self.cpu), "ram": units.MEMORY.spell(self.ram)}
        optional = {"gpu": self.gpu, "forwards": self.forwards}
        watts = dict(zip(WATTS, self.watts, strict=True)) if self.watts else {}
        return stated | {name: value for name, value in optional.items() if value} | watts


def with_unit(dimension: units.Dimension, other_name: str, value: object) -> int:
    try:
        return dimension.parse(value)
    except ValueError as error:
        if "needs a unit" not in str(error):
            raise
        raise ValueError(f"{error}, or the attribute a name such as {other_name}") from None


def watts(value: object) -> float:
    return units.plain_number(value, 0, MAX_WATTS)


def spellings(names: list[str], dimension: units.Dimension, suffixes: list[str]) -> Readers:
    """Each name holds an amount with its unit, and each name_unit a bare number."""
    readers: Readers = {}
    for name in names:
        readers[name] = names[0], partial(with_unit, dimension, f"{name}_{suffixes[0].lower()}")
        for unit in suffixes:
            readers[f"{name}_{unit.lower()}"] = names[0], partial(units.in_unit, dimension, unit)
    return readers


CAPACITIES: Readers = {
    **dict.fromkeys(("cpu", "cpus", "vcpu", "vcpus", "cores"), ("cpu", units.CPU.parse)),
    **spellings(["ram", "memory", "mem"], units.MEMORY, ["GB", "MB", "TB", "GiB", "MiB", "TiB"]),
    **dict.fromkeys(("gpu", "gpus"), ("gpu", units.gpu_count)),
}
TRAITS: Readers = {"forwards": ("forwards", units.truth), **{name: (name, watts) for name in WATTS}}
SPEEDS: Readers = {
    **spellings(["bandwidth"], units.BANDWIDTH, ["Mbps", "Gbps", "Tbps", "kbps", "bps"]),
    "linkspeedraw": (
        "bandwidth",
        partial(units.in_unit, units.BANDWIDTH, "bps"),
    ),  # the Topology Zoo's
}


def is_blank(value: object) -> bool:
    """As an empty cell of a table comes: None, no text, or NaN."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and value != value)


def quantities(attributes: Mapping[Any, Any], readers: Readers) -> dict[str, Any]:
    found: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for name, value in attributes.items():
        if (known := readers.get(str(name).strip().lower())) and not is_blank(value):
            quantity, read = known
            try:
                amount = read(value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
            if found.setdefault(quantity, amount) != amount:
                raise ValueError(f"{sources[quantity]} and {name} disagree")
            sources[quantity] = name
    return found


def speed_of(attributes: Mapping[Any, Any]) -> int | None:
    return quantities(attributes, SPEEDS).get("bandwidth")


def power_spelled_out(power: object) -> dict[str, Any]:
    """A node may give its power as a scenario does."""
    if is_blank(power):
        return {}
    if not isinstance(power, Mapping) or not all(f"{key}_watts" in WATTS for key in power):
        raise ValueError(f"power: {quoted(power)} is not a mapping of idle, peak and empty watts")
    return {f"{key}_watts": value for key, value in power.items()}


def server_of(attributes: Mapping[Any, Any]) -> Server | None:
    """None for a switch, which is a node without capacities."""
    size = quantities(attributes, CAPACITIES)
    if not any(size.values()):
        return None
    traits = quantities({**power_spelled_out(attributes.get("power")), **attributes}, TRAITS)
    power = None
    if any(name in traits for name in WATTS):
        idle, peak = traits.get("idle_watts"), traits.get("peak_watts")
        if idle is None or peak is None:
            raise ValueError("needs both idle_watts and peak_watts, or no watts at all")
        if peak < idle:
            raise ValueError(f"peak_watts: {peak:g} W is less than idle_watts, {idle:g} W")
        power = idle, peak, traits.get("empty_watts", idle)
    cpu, ram, gpu = (size.get(resource, 0) for resource in ("cpu", "ram", "gpu"))
    return Server(cpu, ram, gpu, traits.get("forwards", False), power)
