"""`datacenter.server`: one kind of server, or a list of kinds."""

from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gpuacs.datacenter.arrays import MAX_RESOURCES, MAX_SERVERS, MAX_TOTAL, MAX_WATTS, Datacenter
from gpuacs.datacenter.kinds import ServerKind, apportion
from gpuacs.errors import quoted
from gpuacs.scenario.fields import (
    NAME,
    Cores,
    Gpus,
    Memory,
    Parser,
    Sparse,
    any_of,
    errors_at,
    mapping_of,
    number,
    setting,
    whole,
)
from gpuacs.text import units
from gpuacs.text.validation import FieldError

TOO_MUCH = "adds up to more than 2^62 millicores, bytes or bit/s"

WATTS = number(0, MAX_WATTS)
BY_MODEL = mapping_of(WATTS, "{T4: 70, default: 300}")
Watts = Annotated[float, WATTS]


def watts_by_model(given: Any) -> Any:
    return (BY_MODEL if isinstance(given, dict) else WATTS).parse(given)


GpuWatts = Annotated[Any, Parser(watts_by_model, any_of(WATTS.schema, BY_MODEL.schema))]
Resources = Annotated[Any, mapping_of(whole(0, MAX_TOTAL), "{nvidia.com/mig-1g.5gb: 7}")]


class Power(Sparse):
    """What a server draws, which rises in a straight line with the CPU that is granted."""

    seldom: ClassVar = "gpu_idle", "gpu_peak"

    idle: Watts = setting(..., "The watts of a server that has a pod, but has granted no CPU.")
    peak: Watts = setting(..., "The watts of a server that has granted all its CPU.")
    empty: Watts | None = setting(
        None, "The watts of a server that has no pod. By default it stays on, and draws idle."
    )
    gpu_idle: GpuWatts | None = setting(
        None, "The watts of each GPU that is not granted, or a mapping of them by model."
    )
    gpu_peak: GpuWatts | None = setting(
        None, "The watts of each GPU that is granted whole, or a mapping of them by model."
    )

    @model_validator(mode="after")
    def rises_with_load(self) -> Self:
        if self.peak < self.idle:
            raise FieldError(("peak",), f"{self.peak:g} W is less than idle, {self.idle:g} W")
        if (self.gpu_idle is None) != (self.gpu_peak is None):
            raise ValueError("needs both gpu_idle and gpu_peak, or neither")
        return self

    def watts(self) -> tuple[float, float, float]:
        return self.idle, self.peak, self.idle if self.empty is None else self.empty

    def gpu_watts(self, model: str | None) -> tuple[float, float] | None:
        """Return the idle and peak watts of one GPU of a model, if GPUs are given any."""
        if self.gpu_idle is None:
            return None
        found = []
        for key in ("gpu_idle", "gpu_peak"):
            watts = getattr(self, key)
            if (
                isinstance(watts, dict)
                and (watts := watts.get(model, watts.get("default"))) is None
            ):
                which = f"the model {quoted(model)}" if model else "GPUs that state no model"
                raise FieldError((key,), f"has no watts for {which}. Add them, or a default.")
            found.append(watts)
        if found[1] < found[0]:
            raise FieldError(("gpu_peak",), f"{found[1]:g} W is less than idle, {found[0]:g} W")
        return found[0], found[1]

    def given_to(self, datacenter: Datacenter) -> Datacenter:
        """Return the data centre with these watts for every server, in place of its own."""
        watts = np.tile(np.array(self.watts(), float), (datacenter.servers, 1))
        if self.gpu_idle is None:
            return replace(datacenter, watts=watts)
        models = datacenter.gpu_models or [None] * datacenter.servers
        kinds = list(zip(models, (datacenter.gpu > 0).tolist(), strict=True))
        with errors_at("server", "power"):
            known = {kind: self.gpu_watts(kind[0]) for kind in dict.fromkeys(kinds) if kind[1]}
        rows = np.array([known.get(kind, (0, 0)) for kind in kinds], float)
        return replace(datacenter, watts=watts, gpu_watts=rows)


class ServerSettings(Sparse):
    """The size of a server."""

    seldom: ClassVar = "gpu_model", "resources"

    misplaced: ClassVar = dict.fromkeys(
        ("count", "share"), "is for a list of kinds, as in server: [{cpu: 64, count: 4}, {cpu: 24}]"
    )

    cpu: Cores = setting(24, "A server's cores, as in 24 or 500m.")
    ram: Memory = setting("256GB", "A server's memory, as in 256GB or 64GiB.")
    gpu: Gpus = setting(0, "A server's GPUs.")
    power: Power | None = setting(
        None, "A server's watts, from which energy_kwh is computed. It needs idle and peak."
    )
    gpu_model: Annotated[str, NAME] | None = setting(None, "The model of a server's GPUs.")
    resources: Resources | None = setting(
        None, "A server's further resources by name, such as slices of GPUs."
    )

    @model_validator(mode="after")
    def has_watts_of_its_gpus(self) -> Self:
        if len(self.resources or ()) > MAX_RESOURCES:
            raise FieldError(("resources",), f"has more than the limit of {MAX_RESOURCES}")
        with errors_at("power"):
            self.kind(1)
        return self

    def capacity(self) -> tuple[int, int, int]:
        return units.CPU.parse(self.cpu), units.MEMORY.parse(self.ram), self.gpu

    def kind(self, count: int) -> ServerKind:
        power, resources = self.power, tuple((self.resources or {}).items())
        watts = power.watts() if power else None
        gpu_watts = power.gpu_watts(self.gpu_model) if power and self.gpu else None
        return ServerKind(*self.capacity(), watts, count, self.gpu_model, gpu_watts, resources)


class ServerKindSettings(ServerSettings):
    """One kind of server. With no count or share, it takes the servers that the others leave."""

    count: Annotated[int, whole(0, MAX_SERVERS)] | None = setting(
        None, "How many servers are of this kind."
    )
    share: Annotated[float, number(0, 1)] | None = setting(
        None, "The share of all the servers that are of this kind."
    )

    @model_validator(mode="after")
    def has_one_size(self) -> Self:
        if self.count is not None and self.share is not None:
            raise FieldError(("share",), "a kind has a count or a share, not both")
        return self

    def wanted(self, servers: int) -> Fraction | None:
        """Return how many of the servers it asks for, or None if it takes the rest."""
        if self.share is not None:
            return Fraction(str(self.share)) * servers
        return None if self.count is None else Fraction(self.count)


def one_or_list(given: Any) -> Any:
    """Validate one size for every server, or a list of kinds."""
    if not isinstance(given, list | tuple):
        return ServerSettings.model_validate(given)
    if not given:
        raise ValueError("needs one or more kinds of server")
    kinds = []
    for index, each in enumerate(given):
        with errors_at(index):
            kinds.append(ServerKindSettings.model_validate(each))
    if len(open_ended := [i for i, kind in enumerate(kinds) if kind.wanted(1) is None]) > 1:
        cause = "needs a count or a share, since only one kind can take the rest"
        raise FieldError((open_ended[0],), cause)
    if 0 < len(without := [i for i, kind in enumerate(kinds) if not kind.power]) < len(kinds):
        cause = "has no power, though other kinds do. Energy needs the watts of every kind."
        raise FieldError((without[0],), cause)
    return tuple(kinds)


Servers = Annotated[
    ServerSettings | Annotated[tuple[ServerKindSettings, ...], Field(min_length=1)],
    BeforeValidator(one_or_list),
]


def listed(server: Servers) -> tuple[ServerSettings, ...]:
    return server if isinstance(server, tuple) else (server,)


def kinds_of(server: Servers, servers: int) -> list[ServerKind]:
    """Return the kinds, with how many of each a network of this many servers gets."""
    counts = [servers]
    if isinstance(server, tuple):
        try:
            counts = apportion([kind.wanted(servers) for kind in server], servers)
        except ValueError as error:
            raise FieldError(("server",), str(error)) from None
        for index, (kind, count) in enumerate(zip(server, counts, strict=True)):
            if kind.share and not count:
                cause = f"{kind.share:g} of {servers:,} servers rounds to none"
                raise FieldError(("server", index, "share"), cause)
    kinds = [each.kind(count) for each, count in zip(listed(server), counts, strict=True)]
    for resource in ("cpu", "ram"):
        if sum(getattr(kind, resource) * kind.count for kind in kinds) > MAX_TOTAL:
            raise FieldError(("server", resource), TOO_MUCH)
    return kinds
