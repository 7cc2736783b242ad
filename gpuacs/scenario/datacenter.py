"""The `datacenter` section."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from gpuacs.datacenter import topologies
from gpuacs.datacenter.table import Datacenter
from gpuacs.scenario.fields import (
    Bandwidth,
    Cores,
    Memory,
    Section,
    SettingError,
    check_name,
    number,
    whole,
)
from gpuacs.text import units

MAX_K = 128
MAX_TOTAL = 2**62

Watts = Annotated[float, number(0, 10**12)]


class Power(Section):
    idle: Watts
    peak: Watts
    empty: Watts | None = None  # None: an empty server stays on, and draws `idle`

    @model_validator(mode="after")
    def rises_with_load(self) -> Self:
        if self.peak < self.idle:
            raise SettingError(("peak",), f"{self.peak:g} W is less than idle, {self.idle:g} W")
        return self


class Server(Section):
    cpu: Cores = 24
    ram: Memory = "256GB"
    gpu: Annotated[int, whole(0, units.MAX_GPUS)] = 0
    power: Power | None = None

    def capacity(self) -> tuple[int, int, int]:
        return units.CPU.parse(self.cpu), units.MEMORY.parse(self.ram), self.gpu


class FatTree(Section):
    topology: str = "fat_tree"
    k: Annotated[int, whole(2, MAX_K)] = 12
    server: Server = Server()
    bandwidth: Bandwidth = "1Gbps"

    @model_validator(mode="after")
    def can_be_built(self) -> Self:
        if self.k % 2:
            raise SettingError(("k",), f"{self.k} is odd, and a fat-tree needs an even k")
        cpu, ram, _ = self.server.capacity()
        for key, each in (
            (("server", "cpu"), cpu),
            (("server", "ram"), ram),
            (("bandwidth",), 3 * units.BANDWIDTH.parse(self.bandwidth)),
        ):
            if each * self.k**3 // 4 > MAX_TOTAL:
                raise SettingError(key, "adds up to more than 2^62 millicores, bytes or bit/s")
        return self

    def build(self) -> Datacenter:
        cpu, ram, gpu = self.server.capacity()
        return topologies.fat_tree(self.k, cpu, ram, gpu, units.BANDWIDTH.parse(self.bandwidth))


class Pool(Section):
    misplaced: ClassVar = dict.fromkeys(("k", "bandwidth"), "a pool is one server, with no network")

    topology: str = "pool"
    server: Server = Server()

    def build(self) -> Datacenter:
        return topologies.pool(*self.server.capacity())


TOPOLOGIES: dict[str, type[FatTree | Pool]] = {"fat_tree": FatTree, "pool": Pool}


def by_topology(given: Any) -> Any:
    if isinstance(given, FatTree | Pool):
        return given
    name = given.get("topology", "fat_tree") if isinstance(given, dict) else "fat_tree"
    try:
        check_name(name, "topology", TOPOLOGIES)
    except ValueError as error:
        raise SettingError(("topology",), str(error)) from None
    return TOPOLOGIES[name].model_validate(given)


DatacenterSettings = Annotated[FatTree | Pool, BeforeValidator(by_topology)]
