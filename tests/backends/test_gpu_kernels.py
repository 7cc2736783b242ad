"""Caching kernels, dividing them among processes, and choosing their shapes."""

import os
import subprocess
import sys
from importlib import metadata

import pytest

from gpuacs.backends import gpu_kernels
from gpuacs.backends.batch import Batch
from gpuacs.backends.gpu_kernels import MEASURE, SET_UP, cubins, listing_of, loop_kernel
from gpuacs.backends.gpu_shapes import NARROW, SINGLE, WIDE, ShapeRace, shapes_for
from gpuacs.backends.samples import paper_world
from gpuacs.engine.parts import Part


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Lists the kernels that this process is asked to compile. Each cubin is its number."""
    built = []

    def compile_here(kernel, capability):
        built.append(kernel)
        return b"%d" % len(built), "ptx", "report"

    monkeypatch.setenv("GPUACS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(gpu_kernels, "compile_here", compile_here)
    monkeypatch.setattr(metadata, "version", lambda _: "1")
    return built


def test_a_kernel_with_more_parts_serves_but_one_with_fewer_does_not(built):
    def cubin(parts, threads=NARROW, capability=(9, 0)):
        return cubins([loop_kernel(parts, threads)], capability)[0]

    assert cubin(Part.GRAPHS) == b"1"
    assert cubin(Part.GRAPHS | Part.RESERVE) == b"2"
    assert cubin(Part.RESERVE) == b"2"
    assert cubin(Part.RESERVE, capability=(7, 5)) == b"3"
    assert cubin(Part.RESERVE, WIDE) == b"4"
    assert listing_of(b"4") == ("ptx", "report")


@pytest.mark.parametrize(("status", "expected"), [(0, [b"afar", b"1"]), (1, [b"2", b"1"])])
def test_what_another_process_fails_to_compile_is_compiled_here(
    built, monkeypatch, status, expected
):
    answer = "sys.stdout.buffer.write(pickle.dumps([(b'afar', '', '')]))"
    command = [sys.executable, "-c", f"import pickle, sys; {answer}; sys.exit({status})"]
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(
        gpu_kernels, "start_compiler", lambda *_: subprocess.Popen(command, stdout=subprocess.PIPE)
    )
    kernels = [SET_UP, loop_kernel(Part.CORE, NARROW)]
    assert cubins(kernels, (9, 0)) == cubins(kernels, (9, 0)) == expected


def test_each_long_compilation_gets_a_core_of_its_own(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    narrow, wide = (loop_kernel(Part.CORE, threads) for threads in (NARROW, WIDE))
    shares = gpu_kernels.shares_of([SET_UP, narrow, MEASURE, wide])
    assert shares == [[narrow], [wide], [SET_UP, MEASURE]]


@pytest.mark.parametrize(
    ("wheels", "chosen", "is_set"),
    [([], {}, True), (["nvvm"], {}, False), ([], "CUDA_PATH", False)],
)
def test_cuda_home_follows_nvcc_unless_something_else_says_where_nvvm_is(
    tmp_path, monkeypatch, wheels, chosen, is_set
):
    toolkit = tmp_path.resolve() / "cuda-13.0"
    for folder in ("bin", "nvvm"):
        (toolkit / folder).mkdir(parents=True)
    (toolkit / "bin/nvcc").touch(0o755)
    (tmp_path / "nvcc").symlink_to(toolkit / "bin/nvcc")
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)} | (chosen and {chosen: "other"}))
    monkeypatch.setattr(metadata, "distributions", lambda name: wheels)
    gpu_kernels.set_cuda_home()
    assert os.environ.get("CUDA_HOME") == (str(toolkit) if is_set else None)


@pytest.mark.parametrize(
    ("k", "placement", "runs", "rival"),
    [
        (8, "ahp", 1, None),
        (8, "ahp", 160, None),
        (8, "ahp", 161, SINGLE),
        (14, "ahp", 80, WIDE),
        (14, "ahp", 81, None),
        (14, "ahp", 161, None),
        (8, "ahp_published", 80, WIDE),
        (4, "ahp_published", 80, None),
    ],
)
def test_a_shape_is_tried_only_where_it_may_pay(k, placement, runs, rival):
    batch = Batch.of([paper_world(k, 5, 5, placement)]).repeated(runs)
    assert shapes_for(batch, multiprocessors=10) == [NARROW, rival][: 1 + bool(rival)]


def seconds_by_shape(pace_at, slices=400):
    """Race two shapes through slices of 50 ms, and return the time that each was given."""
    race, seconds = ShapeRace([NARROW, SINGLE]), {NARROW: 0.0, SINGLE: 0.0}
    for number in range(slices):
        seconds[race.shape] += 0.05
        race.record(0.05 * pace_at(race.shape, number), 0.05)
    return seconds


@pytest.mark.parametrize(("fast", "slow"), [(NARROW, SINGLE), (SINGLE, NARROW)])
def test_the_slower_shape_gets_little_of_the_time(fast, slow):
    seconds = seconds_by_shape(lambda shape, _: 2 if shape == fast else 1)
    assert 0 < seconds[slow] < seconds[fast] / 20


def test_a_shape_that_becomes_the_faster_takes_over():
    seconds = seconds_by_shape(lambda shape, number: 100 if shape == NARROW else number)
    assert seconds[SINGLE] > 1.5 * seconds[NARROW] > 7.5


def test_a_slice_too_short_to_time_is_no_trial():
    race = ShapeRace([NARROW, SINGLE])
    race.record(16, 0.0001)
    assert race.shape == NARROW
    race.record(128, 0.01)
    assert race.shape == SINGLE
