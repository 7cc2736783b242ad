"""Holding a GPU to the CPU's results, bit for bit.

A batch saved with its CPU results can be checked on a machine that has only NumPy, Numba,
numba-cuda and CuPy:

    python -m gpuacs.backends.comparison save batch.npz
    python -m gpuacs.backends.comparison check batch.npz
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, Region, region_of, words_in
from gpuacs.backends.cache import source_digest
from gpuacs.backends.layout import slots
from gpuacs.engine.features import CORE, Feature
from gpuacs.engine.world import World
from gpuacs.errors import InputError
from gpuacs.packing.samples import sample_worlds


@dataclass(frozen=True)
class Trial:
    """A batch before it runs, and after it ran on a CPU."""

    before: Batch
    after: Batch
    cpu_seconds: float

    @classmethod
    def of(cls, worlds: Sequence[World]) -> "Trial":
        before = Batch.pack(worlds)
        seconds = sum(cpu.run(worlds))
        return cls(before, Batch.pack(worlds), seconds)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(
                file,
                engine=source_digest(),
                cpu_seconds=self.cpu_seconds,
                scratch_bytes=self.before.scratch_bytes,
                shared=self.before.shared,
                tables=[self.before.tables, self.after.tables],
                state=[self.before.state, self.after.state],
            )

    @classmethod
    def load(cls, path: Path) -> "Trial":
        try:
            with np.load(path) as saved:
                engine, seconds, shared = (
                    str(saved["engine"]),
                    float(saved["cpu_seconds"]),
                    saved["shared"],
                )
                before, after = (
                    Batch(tables, shared, state, int(saved["scratch_bytes"]))
                    for tables, state in zip(saved["tables"], saved["state"], strict=True)
                )
        except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
            raise InputError(f"{path}: cannot be read as a saved batch: {error}") from None
        if engine != source_digest():
            raise InputError(
                f"{path}: is the memory of another version of the engine. Save it again."
            )
        return cls(before, after, seconds)

    def fresh(self) -> Batch:
        return replace(
            self.before, tables=self.before.tables.copy(), state=self.before.state.copy()
        )

    def difference(self, ran: Batch) -> str | None:
        """The first field in which a batch that ran elsewhere differs from the CPU's."""
        matters = [region_of(slot) != Region.SCRATCH for slot in slots()]
        if (differing := np.flatnonzero(ran.state != self.after.state)).size:
            words = words_in(Region.STATE)
            starts = self.after.tables[:, words].ravel()
            run, index = divmod(int(np.searchsorted(starts, differing[0], "right")) - 1, len(words))
            word = words[index]
        elif (unequal := np.argwhere((ran.tables != self.after.tables) & matters)).size:
            run, word = unequal[0]
        else:
            return None
        return f"run {run} differs from the CPU's in {'.'.join(slots()[word].path)}"


def self_check(features: Feature = CORE) -> None:
    """Raise NoGpuError unless a GPU runs a small batch of every policy as the CPU does."""
    gpu.prepare(features)
    trial = Trial.of(sample_worlds(features=features))
    gpu.run_batch(batch := trial.fresh(), time_limit=60)
    if difference := trial.difference(batch):
        raise gpu.NoGpuError(f"in a test batch, {difference}")


def main() -> int:
    parser = argparse.ArgumentParser(description="Compare a GPU's results with the CPU's.")
    parser.add_argument("action", choices=["save", "check"])
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--backend", choices=["gpu", "cpu"], default="gpu", help="what check runs on"
    )
    arguments = parser.parse_args()
    try:
        if arguments.action == "save":
            Trial.of(sample_worlds(k=8, requests=1000) + sample_worlds(features=~CORE)).save(
                arguments.file
            )
            return 0
        trial = Trial.load(arguments.file)
        batch = trial.fresh()
        seconds = gpu.run_batch(batch) if arguments.backend == "gpu" else cpu.run_batch(batch)
    except (InputError, gpu.NoGpuError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    difference = trial.difference(batch)
    print(difference or f"All {len(batch.tables)} runs are the same, bit for bit.")
    print(
        f"Engine time: {seconds:.3f} s here, {trial.cpu_seconds:.3f} s on the core that saved it."
    )
    return 1 if difference else 0


if __name__ == "__main__":
    sys.exit(main())
