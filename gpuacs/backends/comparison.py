"""Comparing a GPU's results with the CPU's, bit for bit, and timing it.

A batch saved with its CPU results can be checked on a machine that has only NumPy, Numba,
numba-cuda and CuPy:

    python -m gpuacs.backends.comparison save batch.npz
    python -m gpuacs.backends.comparison check batch.npz
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import STATE, Batch, Region, region_of, words_in
from gpuacs.backends.cache import source_digest
from gpuacs.backends.layout import table_fields
from gpuacs.build.samples import BATCHES, sample_worlds
from gpuacs.engine.parts import COMMON, Part
from gpuacs.engine.world import World
from gpuacs.errors import InputError


@dataclass(frozen=True)
class ReferenceBatch:
    """A batch before it runs, and after it ran on a CPU."""

    before: Batch
    after: Batch

    @classmethod
    def of(cls, worlds: Sequence[World]) -> "ReferenceBatch":
        before = Batch.pack(worlds)
        cpu.run(worlds)
        return cls(before, Batch.pack(worlds))

    def save(self, path: Path) -> None:
        both = self.before, self.after
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                engine=source_digest(),
                tables=[batch.tables for batch in both],
                shared=self.before.regions[Region.SHARED],
                measured=[batch.regions[Region.MEASURED] for batch in both],
                detail=[batch.regions[Region.DETAIL] for batch in both],
                scratch=self.before.regions[Region.SCRATCH],
            )

    @classmethod
    def load(cls, path: Path) -> "ReferenceBatch":
        try:
            with np.load(path) as saved:
                engine, shared, scratch = str(saved["engine"]), saved["shared"], saved["scratch"]
                parts = zip(saved["tables"], saved["measured"], saved["detail"], strict=True)
                before, after = (
                    Batch(tables, [shared, *state, scratch]) for tables, *state in parts
                )
        except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
            raise InputError(f"{path}: cannot be read as a saved batch: {error}") from None
        if engine != source_digest():
            raise InputError(f"{path}: is from another version of the engine. Save it again.")
        return cls(before, after)

    def fresh(self, copies: int = 1) -> Batch:
        """Return a batch that has not run yet, with so many copies of each run."""
        return self.before.repeated(copies)

    def difference(self, ran: Batch) -> str | None:
        """Compare a fresh batch that has run with the CPU's. Name the first field that differs."""
        runs, expected = len(self.after.tables), self.after
        copies = len(ran.tables) // runs
        for region in STATE:
            for copy, content in enumerate(ran.regions[region].reshape(copies, -1)):
                if not (equal := content == expected.regions[region]).all():
                    starts = expected.tables[:, words_in(region)].ravel()
                    array = int(np.where(starts <= equal.argmin(), starts, -1).argmax())
                    run, index = divmod(array, len(words_in(region)))
                    return describe_difference(copy * runs + run, words_in(region)[index])
        matters = [region_of(field) != Region.SCRATCH for field in table_fields()]
        unequal = np.argwhere((ran.tables != expected.repeated_tables(copies)) & matters)
        return describe_difference(*unequal[0]) if unequal.size else None


def describe_difference(run: int, word: int) -> str:
    return f"run {run} differs from the CPU's in {'.'.join(table_fields()[word].path)}"


def self_check(parts: Part = COMMON) -> None:
    """Raise NoGpuError unless a GPU runs a small batch of every policy as the CPU does."""
    gpu.prepare(parts)
    reference = ReferenceBatch.of(sample_worlds(parts=gpu.kernel_parts(parts, None)))
    for threads in gpu.BLOCKS:
        gpu.run_batch(batch := reference.fresh(), time_limit=60, threads=threads)
        if difference := reference.difference(batch):
            raise gpu.NoGpuError(f"in a test batch, {difference}")


def check(reference: ReferenceBatch, backend: str, copies: int) -> int:
    """Run the batch, print how it compares with the CPU's, and return the exit status."""
    batch = reference.fresh(copies)
    seconds = gpu.run_batch(batch)[0] if backend == "gpu" else cpu.run_batch(batch)
    difference = reference.difference(batch)
    one_core = copies * cpu.run_batch(reference.fresh())
    print(difference or f"All {len(batch.tables):,} runs are the same, bit for bit.")
    print(f"{seconds:.3f} s, against {one_core:.3f} s on one core here: {one_core / seconds:.2f}×")
    return 1 if difference else 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare a GPU's results with the CPU's.")
    actions = parser.add_subparsers(dest="action", required=True)
    saving, checking = actions.add_parser("save"), actions.add_parser("check")
    for action in (saving, checking):
        action.add_argument("file", type=Path)
    saving.add_argument("--batch", choices=BATCHES, default="policies")
    checking.add_argument("--backend", choices=["gpu", "cpu"], default="gpu")
    checking.add_argument(
        "--copies", type=int, default=1, help="run each run so many times at once"
    )
    arguments = parser.parse_args()
    try:
        if arguments.action == "check":
            return check(
                ReferenceBatch.load(arguments.file), arguments.backend, max(1, arguments.copies)
            )
        ReferenceBatch.of(BATCHES[arguments.batch]()).save(arguments.file)
    except (InputError, gpu.NoGpuError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
