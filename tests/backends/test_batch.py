import subprocess
import sys

import numpy as np
import pytest

from gpuacs.backends import cpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch
from gpuacs.backends.samples import sample_worlds
from gpuacs.engine.codes import Status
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


def test_packed_bytes_run_as_their_worlds_do():
    reference, worlds = ReferenceBatch.of(sample_worlds()), sample_worlds()
    batch = Batch.pack(worlds)
    cpu.run_batch(batch)
    batch.unpack(worlds)
    assert all(world.done for world in worlds)
    assert reference.difference(Batch.pack(worlds)) is None


def test_runs_of_one_workload_store_it_once():
    batch = Batch.pack(sample_worlds())
    assert len(set(batch.column("requests", "submit"))) == 1
    assert len(set(batch.column("schedule", "status"))) == len(batch.tables)


def test_a_difference_names_its_run_and_field():
    reference = ReferenceBatch.of(worlds := sample_worlds())
    worlds[5].schedule.decided_at[3] += 1
    assert reference.difference(Batch.pack(worlds)) == (
        "run 5 differs from the CPU's in schedule.decided_at"
    )
    worlds[5].schedule.decided_at[3] -= 1
    worlds[2].now += 1
    assert reference.difference(Batch.pack(worlds)) == "run 2 differs from the CPU's in now"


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
    reference, worlds = ReferenceBatch.of(sample_worlds()), sample_worlds()
    cpu.run(worlds, time_limit=1e-9)
    assert not any(world.done for world in worlds)
    seen = []
    cpu.run(worlds, watch=seen.append)
    assert seen[-1].decided == seen[-1].requests == 60
    assert reference.difference(Batch.pack(worlds)) is None
