"""Receipts, by which a sweep sees at once that some of its work has been done before.

A receipt is an empty file in the cache, named by a hash of all that its work depended on and of
what that work left behind. If any of those changes, or the receipt is lost, the sweep checks the
work in full.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuacs.backends.cache import cache_folder
from gpuacs.inputs import Inputs
from gpuacs.inputs.policies import has_own_order
from gpuacs.storage import checksums
from gpuacs.version import __version__
from pipeline.store.folder import SWEEP_FORMAT
from pipeline.store.parts import parts_in
from pipeline.store.tables import PART_SCHEMA, run_id
from pipeline.study.model import Study


@dataclass(frozen=True)
class Receipt:
    key: str

    @classmethod
    def of(cls, *facts: object) -> "Receipt":
        return cls(checksums.of_bytes(repr(facts).encode(errors="backslashreplace")))

    @property
    def path(self) -> Path:
        return cache_folder() / "receipts" / self.key

    def exists(self) -> bool:
        with suppress(OSError):
            return self.path.exists()
        return False

    def write(self) -> None:
        with suppress(OSError):  # it only saves time
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch()


def study_receipt(study: Study, inputs: Inputs, backend: str) -> Receipt | None:
    """Describe all that decides a study's tables, unless only a user's queue order can tell."""
    scenarios = [each.scenario for each in study.configurations]
    if any(has_own_order(each.scheduler) for each in scenarios):
        return None
    ids = [run_id(inputs.settings_hash(each)) for each in scenarios]
    formats = __version__, SWEEP_FORMAT, PART_SCHEMA
    return Receipt.of(formats, study, ids, inputs.checksums, study.is_timing and backend)


def folder_receipt(of_study: Receipt | None, folder: Path) -> Receipt | None:
    """Describe a study together with the tables and the parts that a folder now lists."""
    listed = checksums.of_file(folder / checksums.CHECKSUMS)
    parts = [path.name for path in parts_in(folder)]
    return Receipt.of(of_study, listed, parts) if of_study and listed else None
