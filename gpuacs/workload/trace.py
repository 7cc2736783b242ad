"""Reading a workload from a file, whose content tells its format."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.text import files
from gpuacs.text.document import Document
from gpuacs.workload import native, swf
from gpuacs.workload.table import Workload

MAX_BYTES = 1024 * files.MIB
HEADER_BYTES = 2**16


@dataclass(frozen=True)
class Header:
    """What the start of a file tells."""

    is_batch_log: bool
    processors: int | None = None


@dataclass(frozen=True)
class Trace:
    workload: Workload
    is_batch_log: bool
    digest: str  # of the content, after any gunzip


def header_of(start: bytes, path: Path) -> Header:
    text = files.decode(start, path, "replace")
    if swf.recognises(text) or ".swf" in path.suffixes[-2:]:
        return Header(True, swf.stated_processors(text))
    return Header(False)


def read_header(path: Path) -> Header:
    return header_of(files.read_start(path, HEADER_BYTES), path)


def read_trace(path: Path) -> Trace:
    content = files.read_bytes(path, MAX_BYTES)
    if not content.strip():
        raise InputError(f"{path}: is empty")
    is_batch_log = header_of(content[:HEADER_BYTES], path).is_batch_log
    if is_batch_log:
        # Only its comments hold text, and those of old logs are in many encodings.
        workload = swf.read(files.decode(content, path, "replace"), path)
    else:
        workload = native.read(Document(path, files.decode(content, path)))
    if cause := workload.overflow():
        raise InputError(f"{path}: {cause}")
    return Trace(workload, is_batch_log, hashlib.sha256(content).hexdigest())
