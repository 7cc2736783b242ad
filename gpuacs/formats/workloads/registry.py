"""The formats of workloads, and telling which one a file is in."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from gpuacs.formats.workloads import swf
from gpuacs.text.header import widest_header
from gpuacs.text.source import Source
from gpuacs.workload.reading import ReadOptions, WorkloadReader


@dataclass(frozen=True)
class Format:
    """A format of workloads: its reader's module, and what the format allows."""

    name: str
    module: str
    what: str  # describes it in messages
    is_batch_log: bool = False  # it runs on its own machine, unless a network is given
    is_table: bool = False
    may_be_several: bool = False  # files, which are read as one
    may_be_empty: bool = False  # in other formats, a file without jobs is an error
    grows: bool = True  # by default, its requests take more than their minimums if there is room

    @property
    def reader(self) -> WorkloadReader:
        """The format's module. It is imported late, since the readers of tables load Polars."""
        return cast(WorkloadReader, import_module(f"gpuacs.formats.workloads.{self.module}"))


# A file is in the first of these that recognises it.
FORMATS = {
    each.name: each
    for each in (
        Format("gpuacs", "native", "a gpuacs workload file", may_be_empty=True),
        Format(
            "swf", "swf", "a Standard Workload Format log", is_batch_log=True, may_be_empty=True
        ),
        Format(
            "kubernetes", "kubernetes", "Kubernetes manifests", may_be_several=True, grows=False
        ),
        Format("batsim", "batsim", "a Batsim workload", is_batch_log=True),
        Format("philly", "philly", "Philly's job log"),
        Format("authors", "authors", "requests of the GPUACS authors"),
        Format(
            "sacct",
            "sacct",
            "Slurm accounting records",
            is_batch_log=True,
            is_table=True,
            may_be_several=True,
        ),
        Format("alibaba", "alibaba", "an Alibaba pod list", is_table=True),
        Format("alibaba_2025", "alibaba_2025", "Alibaba's 2025 trace", is_table=True),
        Format("opendc", "opendc", "an OpenDC trace", is_table=True),
        Format("table", "plain", "a plain table", is_table=True, may_be_several=True),
    )
}
SACCT_EXPORT = "sacct --parsable2 --format=JobID,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES"
UNREAD_OF_SLURM = {
    r"(?m)^ *JobID +\w.*\n-+ -": "sacct's output for the screen, which cuts values short",
    r"\A\s*JobId=[0-9]+ (ArrayJobId|HetJobId|JobName)=": "the output of scontrol show job",
}
DOCUMENT = re.compile(r"""\s*(?:[\[{#%]|---|["']?\w+["']?:\s)""")


def refuse_other_slurm_output(source: Source) -> None:
    """Refuse the outputs of Slurm that cannot be read, and say how to export the jobs."""
    found = [what for pattern, what in UNREAD_OF_SLURM.items() if re.search(pattern, source.start)]
    if DOCUMENT.match(source.start) and source.has_keys("jobs", "job_id|slurm", "tres\\w*|plugin"):
        found.append("Slurm's YAML, or other JSON than that of sacct --json")
    if found:
        raise source.error(f"is {found[0]}. Export the jobs with {SACCT_EXPORT}")


def format_of(source: Source, options: ReadOptions) -> Format:
    """Return the format that the settings name, or else the one that the file's start shows."""
    source.check_readable()
    if options.format == "sacct" and not FORMATS["sacct"].reader.recognises(source, options):
        refuse_other_slurm_output(source)
    if options.format or options.column_map:
        return FORMATS[options.format or "table"]
    is_json = source.start.lstrip().startswith("{")
    for each in FORMATS.values():
        may_be = not (each.is_table and is_json) or each.name == "sacct"
        if may_be and each.reader.recognises(source, options):
            return each
    refuse_other_slurm_output(source)
    if swf.resembles(source.start) or ".swf" in source.path.suffixes[-2:]:
        return FORMATS["swf"]  # its reader names the faulty line
    if not DOCUMENT.match(source.start) and widest_header(source):
        return FORMATS["table"]  # its reader asks for a column map
    if DOCUMENT.match(source.start) and source.has_keys("requests?|containers"):
        return FORMATS["gpuacs"]
    raise source.error(
        "holds no jobs with times in any format that gpuacs knows "
        f"({', '.join(FORMATS)}). If it is in one, set workload.format to see what is wrong."
    )
