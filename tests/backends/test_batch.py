import subprocess
import sys

import numpy as np
import pytest

from gpuacs.backends import cpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch, differing_field
from gpuacs.backends.layout import word_of
from gpuacs.backends.samples import paper_world, sample_worlds
from gpuacs.engine.codes import Status
from gpuacs.engine.parts import ALL
from gpuacs.errors import InputError
from tests.conftest import user_environment

BARE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["ray", "mlflow", "polars", "pydantic", "yaml", "rich", "typer"]))
runpy.run_module("gpuacs.backends.comparison", run_name="__main__")
"""


def test_the_samples_meet_every_fate():
    worlds = sample_worlds()
    cpu.run(worlds)
    met = {int(fate) for world in worlds for fate in world.schedule.status}
    assert met >= {
        Status.STARTED,
        Status.DEADLINE,
        Status.NO_SERVER,
        Status.NO_BANDWIDTH,
        Status.UNPLACEABLE,
    }


def differences(worlds, others):
    return {differing_field(*pair) for pair in zip(worlds, others, strict=True)} - {None}


def test_packed_runs_end_as_their_worlds_do():
    in_place, packed = (sample_worlds(parts=ALL) for _ in range(2))
    cpu.run(in_place)
    result = cpu.run_batch(batch := Batch.of(packed), whole=True)
    for run, world in enumerate(packed):
        result.unpack(batch, run, world)
    assert all(world.done for world in packed)
    assert not differences(packed, in_place)


def test_a_batch_holds_a_given_workload_once_and_a_drawn_one_not_at_all():
    worlds = [paper_world(4, 20_000, 100, "ahp", seed) for seed in range(2)]
    drawn = Batch.of(worlds[:1])
    assert len(drawn.shared) < drawn.run_bytes[0] / 5
    assert len(Batch.of(worlds[:1] * 9).shared) < 1.01 * len(drawn.shared)
    given = [world for world in sample_worlds() if not world.generator.containers]
    assert len(set(Batch.of(given).column("requests", "submit"))) == 1 < len(given)


def test_joined_batches_run_as_their_parts_do():
    worlds = sample_worlds()
    joined = Batch.joined([Batch.of(worlds[:7]), Batch.of(worlds[7:9]), Batch.of(worlds[9:])])
    assert ReferenceBatch.of(worlds).difference(cpu.run_batch(joined, whole=True)) is None


def test_a_difference_names_its_run_and_field():
    reference = ReferenceBatch.of(sample_worlds())
    result = cpu.run_batch(batch := reference.batch, whole=True)
    result.states[5][batch.templates[5, word_of("schedule", "decided_at")] + 24] ^= 1
    assert reference.difference(result) == "run 5 differs from the CPU's in schedule.decided_at"
    result.tables[2][word_of("now")] += 1
    assert reference.difference(result) == "run 2 differs from the CPU's in now"
    result.reports[1, 0] += 1
    assert reference.difference(result) == "run 1 differs from the CPU's in measures.row"


def test_a_saved_batch_is_checked_without_the_application_libraries(tmp_path):
    def comparison(*arguments):
        command = [sys.executable, "-c", BARE, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=user_environment(), capture_output=True)

    assert comparison("save", "batch.npz").returncode == 0
    checked = comparison("check", "batch.npz", "--backend", "cpu", "--copies", "3")
    assert checked.returncode == 0
    assert b"the same, bit for bit" in checked.stdout


def test_a_batch_of_another_engine_is_refused(tmp_path):
    path = tmp_path / "batch.npz"
    ReferenceBatch.of(sample_worlds(requests=5)).save(path)
    with np.load(path) as saved:
        content = dict(saved) | {"engine": "other"}
    np.savez(path, **content)
    with pytest.raises(InputError, match="another version of the engine"):
        ReferenceBatch.load(path)


def test_a_run_out_of_time_stops_unfinished_and_can_go_on():
    worlds = sample_worlds()
    cpu.run(undisturbed := sample_worlds())
    cpu.run(worlds, time_limit=1e-9)
    assert not any(world.done for world in worlds)
    seen = []
    cpu.run(worlds, watch=seen.append)
    assert seen[-1].decided == seen[-1].requests == 60
    assert not differences(worlds, undisturbed)
