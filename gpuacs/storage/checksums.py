"""SHA-256 checksums of stored results, and of the input files that they were made from."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

CHECKSUMS = "checksums.json"
SEAL = "sha256"  # the key under which a JSON file holds the checksum of its other keys


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_file(path: Path) -> str | None:
    """Return a file's checksum, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sealed(content: dict[str, Any], indent: int | None = None) -> bytes:
    """Return the content as JSON that holds its own checksum."""
    seal = of_bytes(json.dumps(content).encode())
    return f"{json.dumps(content | {SEAL: seal}, indent=indent)}\n".encode()


def unsealed(stored: bytes) -> dict[str, Any] | None:
    """Return what `sealed` was given, or None if it is damaged."""
    try:
        content = dict(json.loads(stored))
        return content if content.pop(SEAL) == of_bytes(json.dumps(content).encode()) else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def damage_to(path: Path) -> str:
    """Word the fault of a file that fails its checksum."""
    if not path.exists():
        return f"{path}: is missing"
    return f"{path}: is damaged, or was changed: it does not match its checksum"


@dataclass(frozen=True)
class Checksums:
    """The content of a result's checksums.json."""

    files: dict[str, str | None] = field(default_factory=dict)  # the result's own, by name
    # For each path that its settings give, the files that were read.
    inputs: dict[str, dict[str, str | None]] = field(default_factory=dict)
    orders: list[str] = field(default_factory=list)  # input hashes, under a user's queue order

    @classmethod
    def read(cls, folder: Path) -> "Checksums | None":
        """Return None if the folder has none, or they are damaged."""
        if not (path := folder / CHECKSUMS).is_file():
            return None
        try:
            stored = unsealed(path.read_bytes()) or {}
            files = {Path(name).name: value for name, value in stored["files"].items()}
            return cls(files, dict(stored["inputs"]), list(stored["orders"]))
        except (KeyError, AttributeError, TypeError, ValueError):
            return None

    def write(self, folder: Path) -> None:
        (folder / CHECKSUMS).write_bytes(sealed(asdict(self), indent=2))

    def failing(self, folder: Path) -> list[str]:
        """Return the names of the result's files that are missing or changed."""
        return [name for name, value in self.files.items() if of_file(folder / name) != value]
