"""OpenDC's topologies: clusters of hosts, under the key names of its versions 2 and 3."""

import re
from dataclasses import replace

from gpuacs.datacenter.arrays import MAX_SERVERS, MAX_WATTS, check_size
from gpuacs.datacenter.attributes import Server
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import quoted
from gpuacs.scale import CORE
from gpuacs.text import units
from gpuacs.text.document import as_name
from gpuacs.text.entries import Entry
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

PREFIXES = {"": "", "kilo": "k", "mega": "M", "giga": "G", "tera": "T"}
PREFIXES |= {"kibi": "Ki", "mebi": "Mi", "gibi": "Gi", "tebi": "Ti"}
BYTE_WORDS = {
    f"{word}byte{plural}": units.MEMORY.units[f"{prefix}B"]
    for word, prefix in PREFIXES.items()
    for plural in ("", "s")
}
SIZE = replace(units.MEMORY, units=units.MEMORY.units | BYTE_WORDS | {"": 2**20})
SIZE_KEYS = "size", "memorySize"
MOST_MIB = 2**30  # a pebibyte; OpenDC's own tutorials give a host 140457600000, meaning bytes
POWER = re.compile(r"(.*?) *(?:(k|K|M|(?i:kilo))?(?i:w|watts?))?")
DEFAULT_WATTS = 200.0, 400.0  # OpenDC's, for a host without a power model


def recognises(source: Source) -> bool:
    return source.has_keys("clusters", "hosts") and not source.has_keys("apiVersion")


def is_bytes(value: object) -> bool:
    return isinstance(number := units.unquoted(value), int | float) and number >= MOST_MIB


def size(value: object) -> int:
    if is_bytes(value):
        return units.in_unit(units.MEMORY, "B", value)
    return SIZE.parse(value.lower() if isinstance(value, str) and "yte" in value else value)


def watts(value: object) -> float:
    if not (found := POWER.fullmatch(str(value).strip()[: units.LONGEST])):
        raise ValueError(f"{quoted(value)} is not a power such as 350 W")
    scale = {None: 1, "M": 10**6}.get(found[2], 1000)
    return units.plain_number(found[1], 0, MAX_WATTS // scale) * scale


def count(value: object) -> int:
    return units.whole_number(value, 0, MAX_SERVERS)


def either(entry: Entry, newer: str, older: str) -> str:
    return older if entry.has(older) else newer


def power_of(host: Entry) -> tuple[str, float, float]:
    """The kind of its CPU's power model, and its idle and peak watts."""
    if not (model := host.child(either(host, "cpuPowerModel", "powerModel"))).fields:
        return "", *DEFAULT_WATTS
    kind = model.get(either(model, "type", "modelType"), as_name, "linear").lower()
    if kind == "constant":
        return kind, *(model.get("power", watts, DEFAULT_WATTS[1]),) * 2
    idle, peak = model.need("idlePower", watts), model.need("maxPower", watts)
    if peak < idle:
        raise model.error("is less than idlePower", "maxPower")
    return kind, idle, peak


def server_of(host: Entry, idle: float, peak: float) -> Server:
    cpu, memory = host.child("cpu"), host.child("memory")
    cores = cpu.need("coreCount", count) * cpu.get("count", count, 1)
    ram = memory.need(either(memory, *SIZE_KEYS), size)
    gpus = host.child("gpu").get("count", count, 1) if host.has("gpu") else 0
    return Server(cores * CORE, ram, gpus, False, (idle, peak, idle))


def read(source: Source) -> tuple[ServerList, RowTally]:
    listed: list[tuple[str, Server]] = []
    curved = unstated = in_bytes = 0
    for cluster in Entry.top(source.document()).entries("clusters"):
        for host in cluster.entries("hosts"):
            copies = cluster.get("count", count, 1) * host.get("count", count, 1)
            check_size(len(listed) + copies, 0)
            kind, idle, peak = power_of(host)
            unstated += copies * (not kind)
            curved += copies * (kind not in ("", "linear", "constant"))
            in_bytes += copies * any(map(is_bytes, map(host.child("memory").fields.get, SIZE_KEYS)))
            name = f"{cluster.get('name', as_name, 'Cluster')}/{host.get('name', as_name, 'Host')}"
            name, server = name[:150], server_of(host, idle, peak)
            listed += [(f"{name}/{n}" if copies > 1 else name, server) for n in range(copies)]
    tally = RowTally(len(listed))
    tally.note("hosts whose memory is read as bytes, since as MiB it is over a petabyte", in_bytes)
    tally.note("hosts whose power curve is taken as a straight line", curved)
    tally.note("hosts with no power model, given OpenDC's 200 to 400 W", unstated)
    tally.note("hosts whose GPUs' power is left out", sum(each.gpu > 0 for _, each in listed))
    return ServerList(listed), tally
