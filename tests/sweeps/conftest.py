import pytest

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
    """A folder in which a user has run a sweep, and what the command printed."""
    folder = tmp_path_factory.mktemp("user") / "100% of #1? é"
    folder.mkdir()
    (folder / "study.yaml").write_text(STUDY)
    (folder / "pipeline.py").write_text("raise SystemExit('a user module must not hide ours')")
    return folder, gpuacs_in(folder, "sweep", "study.yaml").stdout


@pytest.fixture(scope="module")
def ray_with_a_false_gpu():
    """A private Ray that claims a GPU, as one does whose node has a broken driver."""
    from pipeline.execution.cluster import private_ray

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
        patch.setenv("CUDA_VISIBLE_DEVICES", "99")
        with private_ray(workers=2, shared_bytes=0):
            yield
