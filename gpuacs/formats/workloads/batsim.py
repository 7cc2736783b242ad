"""Batsim's workloads: jobs, and the profiles that say what they do. A resource is a core here."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from gpuacs.errors import quoted
from gpuacs.formats.workloads.native import unique_names
from gpuacs.scale import CORE, SECOND
from gpuacs.text.document import Place
from gpuacs.text.header import folded
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.units import CPU, TIME, plain_number, whole_number
from gpuacs.text.validation import Items, Microseconds, Name, Record, errors_at, parsed_by
from gpuacs.workload.assembly import from_jobs, in_order
from gpuacs.workload.reading import Machine, Reading, ReadOptions

DELAY_TYPES = ("delay", "delayprofile")  # before Batsim 5, and since
MAX_SECONDS, MAX_CORES = TIME.most // SECOND, CPU.most // CORE


def recognises(source: Source, options: ReadOptions) -> bool:
    has_keys = source.has_keys("jobs", "nb_res|subtime") or source.has_keys("profiles", "type")
    return "{" in source.start and has_keys


@dataclass(slots=True, kw_only=True)
class BatsimJob:
    """A job. Workloads hold many, and as a Record each would take twice the time and memory."""

    id: Name | None = None
    profile: Name
    subtime: Annotated[float, parsed_by(plain_number, 0, MAX_SECONDS)]
    walltime: Annotated[float, parsed_by(plain_number, -1, MAX_SECONDS)] | None = None  # -1: none
    res: Annotated[int, parsed_by(whole_number, 1, MAX_CORES)]


class BatsimProfile(Record):
    type: Name

    @model_validator(mode="after")
    def is_delay(self) -> Self:
        if folded(self.type) not in DELAY_TYPES:
            raise ValueError(
                f"a profile of type {quoted(self.type)} has no fixed runtime, since that depends "
                "on Batsim's platform. Only delay profiles can be simulated."
            )
        return self


class DelayProfile(Record):
    delay: Microseconds


class BatsimFile(Record):
    nb_res: Annotated[int | None, parsed_by(whole_number, 1, MAX_CORES)] = None
    jobs: Items[BatsimJob] = ()
    profiles: dict[str, Any] = Field(default_factory=dict)  # only those in use are validated


def runtimes(file: BatsimFile, top: Place) -> list[int]:
    """Return the delay of each job's profile."""
    delays: dict[str, int] = {}
    for position, job in enumerate(file.jobs):
        if job.profile in delays:
            continue
        if (profile := file.profiles.get(job.profile)) is None:
            cause = f"{quoted(job.profile)} is not among the profiles"
            raise top.at("jobs", position, "profile").error(cause)
        with errors_at(top.at("profiles", job.profile)):
            BatsimProfile.model_validate(profile)
            delays[job.profile] = DelayProfile.model_validate(profile).delay
    return [delays[job.profile] for job in file.jobs]


def read(source: Source, options: ReadOptions) -> Reading:
    document = source.document()
    with errors_at(top := Place(document)):
        file = BatsimFile.model_validate(document.load())
        names = unique_names([job.id for job in file.jobs], "jobs", "job")
    submit = np.rint(np.array([job.subtime for job in file.jobs]) * SECOND)
    walltime = np.rint(np.array([job.walltime for job in file.jobs], float) * SECOND)
    rows, tally = in_order(submit, np.ones(len(names), bool)), RowTally(len(names))
    frames = from_jobs(
        tally,
        rows,
        [names[row] for row in rows.tolist()],
        submit=submit,
        runtime=np.array(runtimes(file, top), np.int64),
        walltime=np.where(walltime > 0, walltime, np.nan),
        cpu=np.array([job.res for job in file.jobs], float) * CORE,
    )
    return Reading(frames, tally, Machine(file.nb_res) if file.nb_res else None)
