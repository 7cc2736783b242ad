"""A real GPU against the CPU. These need only NumPy, Numba, numba-cuda and CuPy."""

import pytest

from gpuacs.backends import gpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch
from gpuacs.backends.compiler.plugin import run_time_error
from gpuacs.backends.samples import sample_worlds
from gpuacs.build.plugin import Plugin
from gpuacs.engine.parts import ALL
from gpuacs.policies.capture import capture
from tests.policies.examples import PLUGIN, SQUARES

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def needs_a_gpu():
    try:
        gpu.prepare()
    except gpu.NoGpuError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("threads", gpu.BLOCKS)
@pytest.mark.parametrize(("k", "requests"), [(4, 60), (8, 300)])
def test_every_policy_equals_the_cpu_bit_for_bit(k, requests, threads):
    reference = ReferenceBatch.of(sample_worlds(k, requests, parts=ALL))
    batch = reference.fresh()
    gpu.run_batch(batch, threads=threads)
    assert reference.difference(batch) is None


def test_a_plugin_equals_the_cpu_bit_for_bit():
    reference = ReferenceBatch.of(sample_worlds(8, 300, parts=ALL, plugin=PLUGIN))
    gpu.run_batch(batch := reference.fresh())
    assert reference.difference(batch) is None


def test_an_index_past_an_array_stops_the_run():
    def astray(server, pod):
        return SQUARES[server.number]

    (world,) = sample_worlds(plugin=Plugin(capture(astray, "placement")))[:1]
    gpu.run([world])
    assert "IndexError: index 3 is out of bounds" in str(run_time_error(world))


def test_a_batch_of_unlike_runs_comes_back_into_its_worlds():
    def mixed():
        return sample_worlds(2, 20) + sample_worlds(12, 200, seed=2) + sample_worlds(4, 0)

    reference, worlds = ReferenceBatch.of(mixed()), mixed()
    gpu.run(worlds)
    assert reference.difference(Batch.pack(worlds)) is None
