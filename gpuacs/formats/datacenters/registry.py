"""The formats of data centres, and reading a file in any of them."""

import os
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from gpuacs.datacenter.graph import Graph
from gpuacs.datacenter.host_table import HostTable
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import InputError, LineError
from gpuacs.text.files import MIB
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

MAX_BYTES = 64 * MIB


class DatacenterReader(Protocol):
    def recognises(self, source: Source) -> bool:
        """Return whether the start of the file is in this format."""

    def read(self, source: Source) -> tuple[Graph | ServerList | HostTable, RowTally]:
        """Read the file. A fault is a ValueError, to which the caller adds the file's name."""


@dataclass(frozen=True)
class DatacenterFormat:
    name: str
    what: str
    max_bytes: int = MAX_BYTES

    @property
    def reader(self) -> DatacenterReader:
        """The format's module. It is imported late, since some load NetworkX or Polars."""
        return cast(DatacenterReader, import_module(f"gpuacs.formats.datacenters.{self.name}"))


# A file is in the first of these that recognises it.
FORMATS = {
    each.name: each
    for each in (
        DatacenterFormat("graphml", "a GraphML graph"),
        DatacenterFormat("node_link", "NetworkX node-link JSON"),
        # A node's list of images alone takes 10 KiB.
        DatacenterFormat("kubernetes", "Kubernetes nodes", 256 * MIB),
        DatacenterFormat("authors", "a data centre of the GPUACS authors"),
        DatacenterFormat("opendc", "an OpenDC topology"),
        DatacenterFormat("gml", "a GML graph"),
        DatacenterFormat("alibaba", "an Alibaba node list"),
        DatacenterFormat("hosts", "a table of hosts and their switches"),
    )
}


@dataclass(frozen=True)
class DatacenterFile:
    format: DatacenterFormat
    content: Graph | ServerList | HostTable
    tally: RowTally


def recognised(source: Source) -> DatacenterFormat | None:
    """Return the first format that recognises the file, if any does."""
    return next((each for each in FORMATS.values() if each.reader.recognises(source)), None)


def format_of(source: Source) -> DatacenterFormat:
    """Return a file's format, or the one whose reader can best say what is wrong with it."""
    if not source.others and (found := recognised(source)):
        return found
    from gpuacs.formats.kubernetes.objects import has_objects  # few runs need its models

    if has_objects(source):
        return FORMATS["kubernetes"]  # its nodes may come after other objects or files
    if source.start.lstrip().startswith(("{", "[")):
        return FORMATS["node_link"]  # its reader says what is missing
    raise source.error(
        f"is not a data centre in any format that gpuacs knows ({', '.join(FORMATS)}). "
        "If it is in one, set datacenter.format to see what is wrong."
    )


def source_at(path: Path, format_name: str | None) -> Source:
    """Return the file at a path or, for a folder, all its files of Kubernetes objects."""
    if format_name not in (None, "kubernetes") or not os.path.isdir(path):  # noqa: PTH112
        return Source(path, MAX_BYTES)
    from gpuacs.formats.kubernetes.objects import manifests_in

    if not (found := manifests_in(path, FORMATS["kubernetes"].max_bytes)):
        raise InputError(f"{path}: is a folder, with no file of Kubernetes nodes in it")
    return replace(found[0], others=tuple(found[1:]))


def read_datacenter(path: Path, format_name: str | None) -> DatacenterFile:
    """Read a data centre's file, in the named format or else in the one that it shows."""
    source = source_at(path, format_name)
    source.check_readable()
    found = FORMATS[format_name] if format_name else format_of(source)
    try:
        return DatacenterFile(found, *found.reader.read(replace(source, limit=found.max_bytes)))
    except InputError:
        raise
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error.cause}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise source.error("is nested too deeply") from None
