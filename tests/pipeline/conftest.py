import sys

import pytest
from uv import find_uv_bin

from tests.conftest import gpuacs_in

STUDY = """\
name: '[bold]../a study'
base:
  datacenter: {k: 4}
  workload: {requests: 300, arrival_window: 200, bandwidth: [1Mbps, 100Mbps]}
  scheduler: {dispatch: immediate}
variants:
  =ranked: {scheduler.placement: topsis}
  packed: {scheduler.placement: best_fit}
grid:
  workload.containers: [2, 4]
repetitions: 3
"""


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """A folder in which a user has run a sweep, under `uv run`, and what it printed."""
    folder = tmp_path_factory.mktemp("user") / "100% of [#1]? (é)"
    folder.mkdir()
    (folder / "study.yaml").write_text(STUDY)
    (folder / "pipeline.py").write_text("raise SystemExit('a user module must not hide ours')")
    (folder / "pyproject.toml").write_text('[project]\nname = "mine"\nversion = "1"\n')
    uv = [find_uv_bin(), "run", "--offline", "--no-project", "--python", sys.executable]
    return folder, gpuacs_in(folder, "sweep", "study.yaml", through=uv).stdout
