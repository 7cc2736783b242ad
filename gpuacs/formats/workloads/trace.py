"""Reading a trace: a file, several that belong together, a folder or a frame."""

import hashlib
import os
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuacs.errors import InputError
from gpuacs.formats.workloads import swf
from gpuacs.formats.workloads.registry import Format, format_of
from gpuacs.storage.urls import local_file, path_of
from gpuacs.text import files
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.workload.arrays import Workload
from gpuacs.workload.inline_frame import InlineFrame
from gpuacs.workload.reading import Machine, ReadOptions

if TYPE_CHECKING:  # a generated run does not load Polars
    from gpuacs.workload.kubernetes import Manifests
    from gpuacs.workload.schema import WorkloadFrames

MAX_BYTES = 1024 * files.MIB


class Paths(tuple[str, ...]):
    """Several files that are read as one trace."""

    def __str__(self) -> str:
        return ", ".join(self)


Origin = str | Paths | InlineFrame


@dataclass(frozen=True)
class Trace:
    """A trace as it was read, before any shaping."""

    name: str  # for messages
    format: Format
    frames: "WorkloadFrames"
    tally: RowTally
    machine: Machine | None
    digest: str
    epoch: int | None = None  # the wall clock at time 0, in microseconds since 1970 in UTC
    manifests: "Manifests | None" = None
    usage_digest: str | None = None  # None until usage is looked for

    @property
    def workload(self) -> Workload:
        return self.frames.arrays


def files_in(path: Path) -> list[Path]:
    """List the files that a path stands for. A folder holds OpenDC's tasks, or manifests."""
    if not os.path.isdir(path):  # noqa: PTH112
        return [path]
    if os.path.isfile(local_file(path / "tasks.parquet")):  # noqa: PTH113
        return [path / "tasks.parquet"]
    from gpuacs.formats.kubernetes.objects import manifests_in

    if manifests := manifests_in(path, MAX_BYTES):
        return [each.path for each in manifests]
    raise InputError(f"{path}: is a folder, with neither a tasks.parquet nor Kubernetes manifests")


def source_of(origin: Origin) -> Source:
    """Return a trace's first file, with the rest as its `others`."""
    if isinstance(origin, InlineFrame):
        return Source(Path("the frame"), MAX_BYTES, origin.parquet)
    given = origin if isinstance(origin, Paths) else [origin]
    first, *others = (
        Source(path, MAX_BYTES) for each in given for path in files_in(local_file(each))
    )
    return replace(first, others=tuple(others))


def check_same_format(source: Source, found: Format, options: ReadOptions) -> None:
    """Refuse several files unless they share a format whose files can be joined."""
    for other in source.others:
        try:
            theirs = format_of(other, options)
        except InputError:
            if found.name != "kubernetes":  # a manifest may be empty, and its reader knows
                raise
            continue
        if theirs != found:
            raise other.error(
                f"is read as {theirs.what}, but {source.path.name} as {found.what}. "
                "The files of one workload must be in one format."
            )
    if source.others and not found.may_be_several:
        raise source.error(
            f"is read as {found.what}, which cannot be joined with another file. Only sacct's "
            "exports, plain tables and manifests can. To compare several, list them in a study's "
            "grid under workload.trace."
        )


def checked_format(source: Source, options: ReadOptions) -> Format:
    """Return a trace's format, and refuse settings that do not apply to it."""
    found = format_of(source, options)
    check_same_format(source, found, options)
    if source.is_parquet and not found.is_table:
        raise source.error(f"is a Parquet table, not {found.what}")
    is_application = found.name == "kubernetes"
    for given, setting, applies in (
        (options.lifetime is not None, "workload.lifetime is for manifests", is_application),
        (
            options.column_map,
            "a map in workload.columns is for plain tables",
            found.name == "table",
        ),
        (options.style.titles, "workload.columns is for tables", found.is_table),
    ):
        if given and not applies:
            raise source.error(f"is read as {found.what}, but {setting}")
    return found


def simplified(frames: "WorkloadFrames", options: ReadOptions) -> "WorkloadFrames":
    """Drop what the settings say to ignore, and round up shares of a GPU if they say so."""
    from gpuacs.workload.schema import HOLDS, PLACES, RESOURCE

    containers = frames.containers
    if options.independent_jobs:
        frames = frames.dropped(*HOLDS)
    if options.sizes_only:
        resources = (name for name in containers.columns if name.startswith(RESOURCE))
        frames = frames.dropped("gpu_model", *PLACES, *resources)
    if options.whole_gpus and "gpu_share" in containers:
        gpu = containers["gpu"] + (containers["gpu_share"] > 0).cast(int)
        frames = frames.dropped("gpu_share").updated(containers={"gpu": gpu})
    return frames


def read_trace(origin: Origin, options: ReadOptions) -> Trace:
    """Read a trace in any format.

    Args:
        origin: A file, a folder, several files or a frame.
        options: The settings that bear on reading it.
    """
    source = source_of(origin)
    found = checked_format(source, options)
    reading = found.reader.read(source, options)
    frames, tally = reading.frames, reading.tally
    if isinstance(origin, str) and found.name == "kubernetes":
        from gpuacs.formats.kubernetes.objects import note_subfolders

        note_subfolders(path_of(origin), tally)
    frames = simplified(frames, options)
    try:
        workload = frames.arrays
    except ValueError as error:  # its dependencies cannot be resolved
        raise source.error(str(error)) from None
    if cause := workload.overflow():
        raise source.error(cause)
    if workload.dependencies:
        tally.note("requests whose dependency can never hold", workload.dependencies.is_impossible)
    if not frames and not found.may_be_empty:
        skipped = f": skipped {tally.reasons()}" if tally.skipped else ""
        raise source.error(f"has no job to simulate{skipped}")
    # Hash what was read, so that saving the file in another way gives the same runs.
    content = frames.digest() + (reading.manifests.digest if reading.manifests else b"")
    digest = hashlib.sha256(bytes([found.is_batch_log]) + content).hexdigest()
    name = Path(origin).name if isinstance(origin, str) else source.path.name
    if source.others and found.is_table:
        name += f" and {len(source.others):,} more"
    return Trace(
        name, found, frames, tally, reading.machine, digest, reading.epoch, reading.manifests
    )


def with_usage(trace: Trace, origin: Origin, options: ReadOptions) -> Trace:
    """Add an OpenDC trace's CPU usage, from a far larger file that few runs need."""
    if trace.format.name != "opendc" or trace.usage_digest is not None:
        return trace
    from gpuacs.formats.workloads import opendc

    if (usage := opendc.read_usage(source_of(origin), options, trace.workload)) is None:
        trace.tally.notes.append("no fragments lie beside it, so tasks use all their cores")
        return replace(trace, usage_digest="")
    digest = hashlib.sha256(usage.tobytes()).hexdigest()
    return replace(
        trace, frames=trace.frames.updated(containers={"usage": usage}), usage_digest=digest
    )


def is_batch_log(origin: Origin, options: ReadOptions) -> bool:
    """Return whether a trace is a batch log. Only a file that cannot be opened is an error."""
    source = source_of(origin)
    _ = [each.first_bytes for each in source.each]
    try:
        return format_of(source, options).is_batch_log
    except InputError:
        return False


def machine_of(origin: Origin, options: ReadOptions) -> Machine | None:
    """Return the size of the machine that a batch log comes from, if the log tells it."""
    source = source_of(origin)
    if format_of(source, options).name == "swf" and not source.others:
        return swf.stated_machine(source.start)
    if isinstance(origin, InlineFrame):
        return cached_machine(origin, options, None)
    return cached_machine(origin, options, tuple(map(file_version, source.each)))


def file_version(source: Source) -> object:
    """Return a value that changes when the file does."""
    first_bytes, stat = source.first_bytes, source.path.stat()
    return first_bytes, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def shared_trace(origin: Origin, options: ReadOptions) -> Trace:
    """Read a trace. The last log is kept, since a scenario's defaults and its run both need it."""
    source = source_of(origin)
    if isinstance(origin, InlineFrame) or format_of(source, options).name not in ("sacct", "swf"):
        return read_trace(origin, options)
    trace = last_log(origin, options, tuple(map(file_version, source.each)))
    return replace(trace, tally=deepcopy(trace.tally))  # the caller may add notes


@lru_cache(maxsize=1)
def last_log(origin: Origin, options: ReadOptions, version: object) -> Trace:
    return read_trace(origin, options)


@lru_cache(maxsize=16)
def cached_machine(origin: Origin, options: ReadOptions, version: object) -> Machine | None:
    """Read a whole log for its machine, once for all the configurations of a study."""
    return shared_trace(origin, options).machine


def has_elastic_jobs(origin: Origin, options: ReadOptions) -> bool:
    """Return whether a trace has elastic jobs, which only our own format can."""
    try:
        source = source_of(origin)
        is_ours = not source.others and format_of(source, options).name == "gpuacs"
    except InputError:
        return False  # reading it tells why
    return is_ours and cached_has_elastic_jobs(origin, options, file_version(source))


@lru_cache(maxsize=16)
def cached_has_elastic_jobs(origin: Origin, options: ReadOptions, version: object) -> bool:
    """Look for elastic jobs, without parsing a file that never names a profile."""
    source = source_of(origin)
    may_have = "profile" in source.text(costs={})
    return may_have and read_trace(origin, options).workload.profiles is not None
