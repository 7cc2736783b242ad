"""`datacenter.server`: one kind of server, or a list of kinds."""

from fractions import Fraction
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_TOTAL, MAX_WATTS
from gpuacs.datacenter.kinds import ServerKind, apportion
from gpuacs.scenario.fields import Cores, Gpus, Memory, Section, errors_at, number, setting, whole
from gpuacs.text import units
from gpuacs.text.validation import FieldError

TOO_MUCH = "adds up to more than 2^62 millicores, bytes or bit/s"

Watts = Annotated[float, number(0, MAX_WATTS)]


class Power(Section):
    """What a server draws, which rises in a straight line with the CPU that is granted."""

    idle: Watts = setting(..., "The watts of a server that has a pod, but has granted no CPU.")
    peak: Watts = setting(..., "The watts of a server that has granted all its CPU.")
    empty: Watts | None = setting(
        None, "The watts of a server that has no pod. By default it stays on, and draws idle."
    )

    @model_validator(mode="after")
    def rises_with_load(self) -> Self:
        if self.peak < self.idle:
            raise FieldError(("peak",), f"{self.peak:g} W is less than idle, {self.idle:g} W")
        return self

    def watts(self) -> tuple[float, float, float]:
        return self.idle, self.peak, self.idle if self.empty is None else self.empty


class ServerSettings(Section):
    """The size of a server."""

    misplaced: ClassVar = dict.fromkeys(
        ("count", "share"), "is for a list of kinds, as in server: [{cpu: 64, count: 4}, {cpu: 24}]"
    )

    cpu: Cores = setting(24, "A server's cores, as in 24 or 500m.")
    ram: Memory = setting("256GB", "A server's memory, as in 256GB or 64GiB.")
    gpu: Gpus = setting(0, "A server's GPUs.")
    power: Power | None = setting(
        None, "A server's watts, from which energy_kwh is computed. It needs idle and peak."
    )

    def capacity(self) -> tuple[int, int, int]:
        return units.CPU.parse(self.cpu), units.MEMORY.parse(self.ram), self.gpu

    def kind(self, count: int) -> ServerKind:
        return ServerKind(*self.capacity(), self.power.watts() if self.power else None, count)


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
