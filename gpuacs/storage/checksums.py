"""SHA-256 checksums of stored results, and of the input files that they were made from."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

CHECKSUMS = "checksums.json"
CHECKSUM_KEY = "sha256"


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_file(path: Path) -> str | None:
    """Return a file's checksum, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def with_checksum(content: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON object with one more key, which holds the checksum of the others."""
    return content | {CHECKSUM_KEY: of_bytes(json.dumps(content).encode())}


def verified_json(stored: bytes) -> dict[str, Any] | None:
    """Parse the JSON of a `with_checksum` object, or return None if it is damaged."""
    try:
        content = dict(json.loads(stored))
        checksum = content.pop(CHECKSUM_KEY)
        return content if checksum == with_checksum(content)[CHECKSUM_KEY] else None
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def damage_to(path: Path) -> str:
    """Return the message for a file that fails its checksum."""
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
        """Read the folder's checksums, or return None if they are missing or damaged."""
        if not (path := folder / CHECKSUMS).is_file():
            return None
        try:
            stored = verified_json(path.read_bytes()) or {}
            files = {Path(name).name: value for name, value in stored["files"].items()}
            return cls(files, dict(stored["inputs"]), list(stored["orders"]))
        except (KeyError, AttributeError, TypeError, ValueError):
            return None

    def write(self, folder: Path) -> None:
        text = json.dumps(with_checksum(asdict(self)), indent=2)
        (folder / CHECKSUMS).write_bytes(f"{text}\n".encode())

    def failing(self, folder: Path) -> list[str]:
        """Return the names of the result's files that are missing or changed."""
        return [name for name, value in self.files.items() if of_file(folder / name) != value]
