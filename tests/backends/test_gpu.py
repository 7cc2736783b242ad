"""A real GPU against the CPU. These need only NumPy, Numba, numba-cuda and CuPy."""

import pytest

from gpuacs.backends import cpu, gpu
from gpuacs.backends.comparison import ReferenceBatch, differing_field
from gpuacs.backends.compiler.plugin import run_time_error
from gpuacs.backends.gpu_shapes import SHAPES
from gpuacs.backends.samples import sample_worlds
from gpuacs.build.plugin import OwnFunction, Plugin
from gpuacs.engine.parts import ALL
from gpuacs.policies.capture import capture
from tests.policies.examples import PLUGIN, SQUARES

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def needs_a_gpu():
    """Skip only if CuPy finds no GPU. A kernel that does not compile or load is a failure."""
    try:
        gpu.cupy_module()
    except gpu.NoGpuError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("threads", SHAPES)
@pytest.mark.parametrize(("k", "requests"), [(4, 60), (8, 300)])
def test_every_policy_equals_the_cpu_bit_for_bit(k, requests, threads):
    gpu.prepare(ALL, shapes=SHAPES)
    reference = ReferenceBatch.of(sample_worlds(k, requests, parts=ALL))
    assert reference.difference(gpu.run_batch(reference.batch, whole=True, threads=threads)) is None


def test_a_plugin_equals_the_cpu_bit_for_bit():
    reference = ReferenceBatch.of(sample_worlds(8, 300, parts=ALL, plugin=PLUGIN))
    assert reference.difference(gpu.run_batch(reference.batch, whole=True)) is None


def test_an_index_past_an_array_stops_the_run():
    def astray(server, pod):
        return SQUARES[server.number]

    (world,) = sample_worlds(plugin=Plugin(OwnFunction(capture(astray, "placement"))))[:1]
    gpu.run([world])
    assert "IndexError: index 3 is out of bounds" in str(run_time_error(world))


def test_a_batch_of_unlike_runs_comes_back_into_its_worlds():
    def mixed():
        return sample_worlds(2, 20) + sample_worlds(12, 200, seed=2) + sample_worlds(4, 0)

    cpu.run(expected := mixed())
    gpu.run(worlds := mixed())
    assert set(map(differing_field, worlds, expected)) == {None}
