"""Reservations, as `scontrol show reservation` prints them or as commands create them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path
from typing import NamedTuple

from gpuacs.errors import quoted
from gpuacs.formats.slurm import values
from gpuacs.formats.slurm.keys import Keys, Settings, host_names
from gpuacs.formats.slurm.lines import Line, lines_of

CREATE = re.compile(r"(?i)\s*(?:sudo\s+)?(?:\S*scontrol\s+)?create\s+(?:res\w*\s+)?")
FREE_TEXT = re.compile(r"\bComment=(?!\").*")
SPACED_NAME = re.compile(r'(?<=ReservationName=)([^="]+?)(?= StartTime=)')
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 7 * 86400}
REPEATS = ("hourly", "daily", "weekday", "weekend", "weekly")
# These change nothing, or only which nodes may be chosen when the reservation is made.
PLAIN_FLAGS = {"maint", "ignore_jobs", "overlap", "spec_nodes", "all_nodes", "part_nodes"}
PLAIN_FLAGS |= {"static_alloc", "static", "no_hold_jobs_after_end", "user_delete", *REPEATS}

Moment = datetime | timedelta  # local unless it has a zone; or after the log's first submission


class Reservation(NamedTuple):
    name: str
    start: Moment
    end: Moment | None
    duration: float  # seconds, where there is no end
    nodes: tuple[str, ...]  # as listed, so perhaps ALL; or none, with a count
    node_count: int
    partition: str
    features: str
    flags: tuple[str, ...]


def moment(text: str) -> Moment:
    word = text.lower()
    if relative := re.fullmatch(r"\{([0-9]{1,9})\}|now(?:\+([0-9]{1,9})([a-z]*))?", word):
        units = [size for unit, size in UNITS.items() if unit.startswith(relative[3] or "s")]
        if units and (seconds := int(relative[1] or relative[2] or 0) * units[0]) < 10**10:
            return timedelta(seconds=seconds)
    elif re.fullmatch(r"[0-9]{9,10}", word):  # as with SLURM_TIME_FORMAT=%s
        return datetime.fromtimestamp(int(word), UTC)
    elif re.fullmatch(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}(t[0-9]{2}(:[0-9]{2}){1,2})?", word):
        return datetime.fromisoformat(text.upper())
    raise ValueError(f"{quoted(text)} is not a time such as 2024-03-01T08:00 or now+2hours")


def node_count(text: str) -> int:
    if (count := sum(map(values.scaled, text.split(",")))) == inf:
        raise ValueError(f"{quoted(text)} is not a number of nodes")
    return int(count)


RESERVATION = Keys(
    {
        "ReservationName": str,
        "StartTime": moment,
        "EndTime": moment,
        "Duration": values.minutes,
        "Nodes": host_names,
        "NodeCnt": node_count,
        "PartitionName": str,
        "Features": str,
        "Flags": values.names,
        "TRES": values.amounts,
    },
    unmodelled="BurstBuffer CoreCnt CoreIDs Licenses MaxStartDelay TRESPerNode",
    irrelevant="""Accounts Account AllowedPartitions Comment Groups NodeName QOS State Users User
        Watts""",
    aliases={"Reservation": "ReservationName", "Name": "ReservationName", "Start": "StartTime"}
    | {"End": "EndTime", "NodeCount": "NodeCnt", "Partition": "PartitionName", "Flag": "Flags"},
)


def records(path: Path, unknown: list[str]) -> Iterator[tuple[Line, bool, Settings]]:
    """Yield each reservation's first line, whether it is from a listing, and its settings."""
    found: list[tuple[Line, bool, Settings]] = []
    for line in lines_of(path, may_be_empty=False):
        if line.text.startswith("No reservations in the system"):
            continue
        command = CREATE.match(line.text)
        text = FREE_TEXT.sub("", line.text[command.end() if command else 0 :])
        text = text if command else SPACED_NAME.sub(r'"\1"', text, count=1)
        if command or text.lstrip().lower().startswith("reservationname="):
            found.append((line, not command, {}))
        elif not found or not found[-1][1]:
            raise line.error(
                f"{quoted(line.text.strip())} is not a `create reservation` command, "
                "nor from the output of `scontrol show reservation`"
            )
        with line.blamed():
            for key, value in line._replace(text=text).pairs():
                found[-1][2].update(RESERVATION.read(key, value.strip("'"), unknown))
    yield from found


def reservation_of(given: Settings, name: str) -> Reservation:
    if "StartTime" not in given or not given.keys() & {"EndTime", "Duration"}:
        raise ValueError("a reservation needs a StartTime, and an EndTime or a Duration")
    start, end = given["StartTime"], given.get("EndTime")
    is_alike = type(start) is type(end) and getattr(start, "tzinfo", 0) == getattr(end, "tzinfo", 0)
    if is_alike and end <= start:
        raise ValueError("EndTime: is not after the StartTime")
    flags = given.get("Flags", ())
    count = given.get("NodeCnt", int(min(given.get("TRES", {}).get("node", 0), values.MOST)))
    return Reservation(
        name=name,
        start=start,
        end=end,
        duration=0 if end else given["Duration"],
        nodes=given.get("Nodes", ("ALL",) if {"all_nodes", "part_nodes"} & {*flags} else ()),
        node_count=count,
        partition=given.get("PartitionName", ""),
        features=given.get("Features", ""),
        flags=flags,
    )


def read_reservations(path: Path, notes: list[str]) -> list[tuple[Line, Reservation]]:
    """Return the reservations of whole nodes, each with its line. Others are named in `notes`."""
    found, unknown = [], list[str]()
    for number, (line, is_listed, given) in enumerate(records(path, unknown), 1):
        with line.blamed():
            each = reservation_of(given, given.get("ReservationName", f"#{number}"))
        is_of_cores = given.get("CoreIDs") or (given.get("CoreCnt") and not is_listed)
        if is_of_cores or "time_float" in each.flags or not (each.nodes or each.node_count):
            cause = "floats in time" if "time_float" in each.flags else "is not of whole nodes"
            notes.append(f"reservation {each.name} is left out, since it {cause}")
            continue
        ignored = [key for key in RESERVATION.ignored(given) if key != "CoreCnt"]
        if ignored := ignored + [flag.upper() for flag in each.flags if flag not in PLAIN_FLAGS]:
            notes.append(f"not modelled in reservation {each.name}: {', '.join(ignored)}")
        found.append((line, each))
    if unknown:
        notes.append(f"unknown keys of reservations are ignored: {', '.join(sorted({*unknown}))}")
    return found
