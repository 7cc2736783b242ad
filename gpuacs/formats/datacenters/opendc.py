"""OpenDC's topologies: clusters of hosts, under the key names of its versions 2 and 3."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import AliasChoices, Field, PlainValidator

from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_WATTS, check_size
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.scale import CORE
from gpuacs.text import units
from gpuacs.text.document import Place
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import (
    EMPTY,
    FieldError,
    Items,
    Name,
    Record,
    errors_at,
    parsed_by,
)

PREFIXES = {"": "", "kilo": "k", "mega": "M", "giga": "G", "tera": "T"}
PREFIXES |= {"kibi": "Ki", "mebi": "Mi", "gibi": "Gi", "tebi": "Ti"}
BYTE_WORDS = {
    f"{word}byte{plural}": units.MEMORY.units[f"{prefix}B"]
    for word, prefix in PREFIXES.items()
    for plural in ("", "s")
}
SIZE = replace(units.MEMORY, units=units.MEMORY.units | BYTE_WORDS | {"": 2**20})
MAX_MIB = 2**30  # a pebibyte; OpenDC's own tutorials give a host 140457600000, meaning bytes
POWER = re.compile(r"(.*?) *(?:(k|K|M|(?i:kilo))?(?i:w|watts?))?")
DEFAULT_IDLE_WATTS, DEFAULT_PEAK_WATTS = 200.0, 400.0  # OpenDC's, for a host with no power model


def recognises(source: Source) -> bool:
    return source.has_keys("clusters", "hosts") and not source.has_keys("apiVersion")


def memory_size(value: object) -> tuple[int, bool]:
    """Parse a size into bytes, and say whether it was a bare number too large to mean MiB."""
    if isinstance(number := units.unquoted(value), int | float) and number >= MAX_MIB:
        return units.in_unit(units.MEMORY, "B", value), True
    return SIZE.parse(value.lower() if isinstance(value, str) and "yte" in value else value), False


def watts(value: object) -> float:
    """Parse a power, such as 350, "350 W" or "1.2 kW"."""
    if not (found := POWER.fullmatch(str(value).strip()[: units.LONGEST])):
        raise ValueError(f"{quoted(value)} is not a power such as 350 W")
    scale = {None: 1, "M": 10**6}.get(found[2], 1000)
    return units.plain_number(found[1], 0, MAX_WATTS // scale) * scale


Count = Annotated[int, parsed_by(units.whole_number, 0, MAX_SERVERS)]
Watts = Annotated[float, PlainValidator(watts)]


class ConstantPower(Record):
    power: Watts = DEFAULT_PEAK_WATTS


class PowerCurve(Record):
    idle: Watts = Field(alias="idlePower")
    peak: Watts = Field(alias="maxPower")


class PowerModelType(Record):
    name: Name = Field("linear", validation_alias=AliasChoices("modelType", "type"))


def power_model(given: object) -> tuple[str, float, float]:
    """Return a power model's type, which is empty if there is none, and its idle and peak watts."""
    if given == {}:
        return "", DEFAULT_IDLE_WATTS, DEFAULT_PEAK_WATTS
    if (kind := PowerModelType.model_validate(given).name.strip().lower()) == "constant":
        power = ConstantPower.model_validate(given).power
        return kind, power, power
    curve = PowerCurve.model_validate(given)
    if curve.peak < curve.idle:
        raise FieldError(("maxPower",), "is less than idlePower")
    return kind, curve.idle, curve.peak


class OpenDcCpu(Record):
    cores: Count = Field(alias="coreCount")
    count: Count = 1


class OpenDcMemory(Record):
    size: Annotated[tuple[int, bool], PlainValidator(memory_size)] = Field(
        validation_alias=AliasChoices("memorySize", "size")
    )


class OpenDcGpu(Record):
    count: Count = 1


class OpenDcHost(Record):
    name: Name = "Host"
    count: Count = 1
    cpu: OpenDcCpu = EMPTY
    memory: OpenDcMemory = EMPTY
    gpu: OpenDcGpu | None = None
    power: Annotated[tuple[str, float, float], PlainValidator(power_model)] = Field(
        power_model({}), validation_alias=AliasChoices("powerModel", "cpuPowerModel")
    )


class OpenDcCluster(Record):
    name: Name = "Cluster"
    count: Count = 1
    hosts: Items[OpenDcHost] = ()


class OpenDcTopology(Record):
    clusters: Items[OpenDcCluster] = ()


def read(source: Source) -> tuple[ServerList, RowTally]:
    document = source.document()
    with errors_at(Place(document)):
        clusters = OpenDcTopology.model_validate(document.load()).clusters
    servers: list[tuple[str, ServerSpec]] = []
    curved = without_model = in_bytes = 0
    for cluster in clusters:
        for host in cluster.hosts:
            copies = cluster.count * host.count
            check_size(len(servers) + copies, 0)
            (kind, idle, peak), (ram, is_in_bytes) = host.power, host.memory.size
            without_model += copies * (not kind)
            curved += copies * (kind not in ("", "linear", "constant"))
            in_bytes += copies * is_in_bytes
            cpu, gpus = host.cpu.cores * host.cpu.count * CORE, host.gpu.count if host.gpu else 0
            server = ServerSpec(cpu, ram, gpus, False, (idle, peak, idle))
            name = f"{cluster.name}/{host.name}"[:150]
            servers += [(f"{name}/{n}" if copies > 1 else name, server) for n in range(copies)]
    tally = RowTally(len(servers))
    tally.note("hosts whose memory is read as bytes, since as MiB it is over a petabyte", in_bytes)
    tally.note("hosts whose power curve is taken as a straight line", curved)
    tally.note("hosts with no power model, given OpenDC's 200 to 400 W", without_model)
    tally.note("hosts whose GPUs' power is left out", sum(each.gpu > 0 for _, each in servers))
    return ServerList(servers), tally
