"""Comparing a GPU's results with the CPU's, bit for bit, and timing it.

A batch saved with its CPU results can be checked on a machine that has only NumPy, Numba,
numba-cuda and CuPy:

    python -m gpuacs.backends.comparison save batch.npz
    python -m gpuacs.backends.comparison check batch.npz
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, BatchResult, is_kept, is_state
from gpuacs.backends.cache import source_digest
from gpuacs.backends.gpu_kernels import kernel_parts
from gpuacs.backends.gpu_shapes import NARROW
from gpuacs.backends.layout import table_fields, word_of
from gpuacs.backends.samples import BATCHES, sample_worlds
from gpuacs.engine.parts import COMMON, Part
from gpuacs.engine.world import World
from gpuacs.errors import InputError

BATCH_ARRAYS = [each.name for each in fields(Batch) if each.name != "plugin"]


@dataclass(frozen=True)
class ReferenceBatch:
    """A batch, and how it ended on a CPU."""

    batch: Batch
    expected: BatchResult

    @classmethod
    def of(cls, worlds: Sequence[World]) -> "ReferenceBatch":
        batch = Batch.of(worlds)
        return cls(batch, cpu.run_batch(batch, whole=True))

    def save(self, path: Path) -> None:
        expected: dict[str, Any] = vars(self.expected)
        arrays = {name: getattr(self.batch, name) for name in BATCH_ARRAYS}
        arrays |= expected | {"states": np.concatenate(expected["states"])}
        with path.open("wb") as file:
            np.savez_compressed(file, engine=source_digest(), **arrays)

    @classmethod
    def load(cls, path: Path) -> "ReferenceBatch":
        try:
            with np.load(path) as saved:
                is_current = str(saved["engine"]) == source_digest()
                arrays = dict(saved)
            if is_current:
                batch = Batch(**{name: arrays[name] for name in BATCH_ARRAYS})
                states = np.split(arrays["states"], batch.state_bytes[batch.template_of].cumsum())
                ended = arrays["done"], arrays["seconds"], arrays["reports"]
                return cls(batch, BatchResult(*ended, [*arrays["tables"]], [*states[:-1]]))
        except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
            raise InputError(f"{path}: cannot be read as a saved batch: {error}") from None
        raise InputError(f"{path}: is from another version of the engine. Save it again.")

    def difference(self, result: BatchResult) -> str | None:
        """Name the first field in which copies of the batch ended otherwise than on the CPU."""
        for run in range(len(result.done)):
            if (word := self.differing_word(result, run)) is not None:
                return f"run {run} differs from the CPU's in {'.'.join(table_fields()[word].path)}"
        return None

    def differing_word(self, result: BatchResult, run: int) -> int | None:
        original = run % len(self.batch)
        template, expected = self.batch.template_of[original], self.expected
        offsets, regions = self.batch.templates[template], self.batch.regions[template]
        state = result.states[run]
        if state is not None and len(unequal := np.flatnonzero(state != expected.states[original])):
            is_before = is_state()[regions] & is_kept() & (offsets <= unequal[0])
            return int(np.where(is_before, offsets, -1).argmax())
        if (table := result.tables[run]) is not None:
            scalars = np.flatnonzero(is_scalar() & is_kept() & (table != expected.tables[original]))
            if len(scalars):
                return int(scalars[0])
        if not np.array_equal(result.reports[run], expected.reports[original], equal_nan=True):
            return word_of("measures", "row")
        return None


@cache
def is_scalar() -> NDArray[np.bool_]:
    return np.array([not field.is_array for field in table_fields()])


def differing_field(one: World, other: World) -> str | None:
    """Name the first field outside the scratch space in which two worlds differ."""
    for field, is_compared in zip(table_fields(), is_kept(), strict=True):
        values = field.value(one), field.value(other)
        if is_compared and not np.array_equal(*values, equal_nan=True):
            return ".".join(field.path)
    return None


def self_check(parts: Part = COMMON, shapes: Sequence[int] = (NARROW,), requests: int = 60) -> int:
    """Raise NoGpuError unless a GPU runs a sample of every policy as the CPU does.

    Returns the number of samples.
    """
    gpu.prepare(parts, None, shapes)
    reference = ReferenceBatch.of(sample_worlds(requests=requests, parts=kernel_parts(parts, None)))
    for threads in shapes:
        result = gpu.run_batch(reference.batch, time_limit=60, whole=True, threads=threads)
        if difference := reference.difference(result):
            raise gpu.NoGpuError(f"in a test batch, {difference}")
    return len(reference.batch)


def check(reference: ReferenceBatch, backend: str, copies: int) -> int:
    """Run the batch, print how it compares with the CPU's, and return the exit status."""
    run_batch = gpu.run_batch if backend == "gpu" else cpu.run_batch
    batch, difference = (
        reference.batch,
        reference.difference(run_batch(reference.batch, None, True)),
    )
    began = perf_counter()
    result = run_batch(batch.repeated(copies))
    seconds, began = perf_counter() - began, perf_counter()
    cpu.run_batch(batch)
    one_core = copies * (perf_counter() - began)
    difference = difference or reference.difference(result)
    print(difference or f"All {len(result.done):,} runs are the same, bit for bit.")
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
