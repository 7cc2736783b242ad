"""The columns of a plain table: what each may be called, and which one gives what."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from gpuacs.errors import quoted, suggestion
from gpuacs.text.header import Header, folded
from gpuacs.text.units import MEMORY, TIME_UNITS

TIMES = {unit: size for unit, size in TIME_UNITS.items() if unit}
CALENDAR = ("second", "minute", "hr", "hour", "day")  # submit_hour is the hour of the day
INSTANTS = {unit: size for unit, size in TIMES.items() if unit not in CALENDAR}
CORES = {"cores": 1000, "milli": 1, "millicores": 1}
BYTES = {unit.lower(): size for unit, size in MEMORY.units.items()} | {"bytes": 1}
CPU_NAMES = "cpu cpus cores vcpu vcpus ncpus num_cpus processors procs"
COUNTED = "num_{} number_of_{} n{} {}_num {}_count"
REQUESTED = "requested_{} {}_requested {}_request {}_requests {}_req"
# A column whose name has one of these may say how much a job takes.
SIZE_WORDS = re.compile(
    r"cpu|(?<!(?<![a-z])s)core|proc(s|essor)|thread|gpu|chip|accel|mem(?!b|o\b)|(?<![a-z])v?ram"
    r"|node|host|slot|inst(?![a-z])|instances|replica|workers|tasks|disk|rdma",
    re.IGNORECASE,
)


def spellings(forms: str, stems: str) -> str:
    """Put each stem into each form, as cpu into num_{} gives num_cpu."""
    return " ".join(form.format(stem) for form in forms.split() for stem in stems.split())


MORE_CPU_NAMES = spellings(f"{COUNTED} {REQUESTED}", "cpu cpus core cores procs processors")
MORE_GPU_NAMES = spellings(f"{COUNTED} {REQUESTED}", "gpu gpus")
MORE_RAM_NAMES = spellings(REQUESTED, "ram memory mem")

# Each quantity's names, the likeliest first, and the units that may follow one.
QUANTITIES: dict[str, tuple[str, dict[str, int]]] = {
    "id": ("id request request_id job job_id name job_name", {}),
    "container": ("container container_name container_id", {}),
    "pod": ("pod", {}),
    "submit": (
        "submit submit_time submitted submitted_time "
        "submission submission_time arrival arrival_time",
        INSTANTS,
    ),
    "runtime": ("runtime duration execution_time elapsed", TIMES),
    "start": ("start start_time", INSTANTS),
    "end": ("end end_time finish finish_time", INSTANTS),
    "walltime": ("walltime time_limit requested_time estimate", TIMES),
    "deadline": ("deadline", INSTANTS),
    "cpu": (f"cpu_min {CPU_NAMES} requested_number_of_resources {MORE_CPU_NAMES}", CORES),
    "cpu_max": ("cpu_max", CORES),
    "ram": (f"ram_min ram memory mem {MORE_RAM_NAMES}", BYTES),
    "ram_max": ("ram_max memory_max mem_max", BYTES),
    "gpu": (f"gpu gpus num_gpu num_gpus {MORE_GPU_NAMES} num_chips", {}),
}


# A widely used slice of the Helios trace has these columns, and microseconds in submit_time.
HELIOS_SLICE = ("tenant", "submit_time", "num_chips", "chip_type", "duration_s", "final_status")


class Meaning(NamedTuple):
    """What a column's name says: its quantity, and the size of its unit if it names one."""

    quantity: str
    unit: int | None


class Column(NamedTuple):
    """A table's column, and the size of its numbers' unit if that is known."""

    title: str
    unit: int | None


MEANINGS = {
    f"{name}_{unit}".rstrip("_"): Meaning(quantity, size)
    for quantity, (names, units) in QUANTITIES.items()
    for name in names.split()
    for unit, size in (("", None), *units.items())
}
BY_FOLDED = {folded(name): meaning for name, meaning in MEANINGS.items()}


def meaning_of(key: str) -> Meaning:
    """Return what a key of `workload.columns` means, or raise a ValueError."""
    if folded(key) not in BY_FOLDED:
        raise ValueError(f"unknown key. {suggestion(key, QUANTITIES)}")
    return BY_FOLDED[folded(key)]


def unit_in(title: str, quantity: str) -> int | None:
    """Return the unit that a title ends in, as latency_ms, peakMiB and Took (min) do."""
    if (own := BY_FOLDED.get(folded(title))) and own.quantity == quantity:
        return own.unit
    ending = re.search(r"(?:[\W_]+|(?<=[a-z]{2})(?=[A-Z]))([^\W_]+)\W*$", title)
    return QUANTITIES[quantity][1].get(folded(ending[1])) if ending else None


def match_columns(
    header: Header, column_map: Iterable[tuple[str, str | None]]
) -> dict[str, Column]:
    """Find each quantity's column, by the map or else by name. Raises a ValueError."""
    found: dict[str, Column | None] = {}
    for key, title in column_map:
        if title is not None and not header.has(title):
            advice = suggestion(title, header.titles[:30])
            raise ValueError(
                f"workload.columns.{key}: there is no column {quoted(title)}. {advice}"
            )
        quantity, unit = meaning_of(key)
        found[quantity] = None if title is None else Column(title, unit or unit_in(title, quantity))
    if header.has(*HELIOS_SLICE):
        found.setdefault("submit", Column("submit_time", 1))
    free = set(header.names) - {folded(column.title) for column in found.values() if column}
    for name, (quantity, unit) in BY_FOLDED.items():
        if name in free:
            found.setdefault(quantity, Column(name, unit))
    return {quantity: column for quantity, column in found.items() if column}
