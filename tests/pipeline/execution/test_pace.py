"""How work is shared with a GPU, on devices whose times are given by arithmetic."""

import pytest

from pipeline.execution.pace import GPU_BATCH, GpuPace, Load
from pipeline.execution.run_queue import RunQueue

CORES = 10  # each does a run a second, as does the core of the GPU's actor


def sweep(runs, longest, per_run, compiling=0, finished=1):
    """When the last run ends, and the GPU's batches. No core takes over what the GPU was given."""
    pace, now, batches = GpuPace(), 0.0, []
    while runs > 0:
        size = pace.batch_size(Load(runs, 0, 1, CORES, 1.0), now)
        seconds = longest + per_run * size + compiling * (not batches) if size else 1
        now += seconds
        runs -= (size * finished if size else 1) + CORES * seconds
        if size:
            batches.append(size)
            pace.record(size, size * finished, seconds, longest, now)
    return now, batches


def test_a_fast_gpu_is_used_fully():
    """A full batch takes 50 + 4.096 s."""
    end, batches = sweep(500_000, longest=50, per_run=0.001)
    assert set(batches[1:-1]) == {GPU_BATCH}
    assert end == pytest.approx(500_000 / (CORES + GPU_BATCH / 54.096), rel=0.02)


@pytest.mark.parametrize("runs", [600, 1000, 3000, 5000, 20_000])
def test_a_gpus_last_batch_ends_no_later_than_the_cores(runs):
    end, batches = sweep(runs, longest=50, per_run=0.01)
    assert end <= (runs - sum(batches)) / CORES + 1
    assert end <= runs / (CORES + 1) + 1


def test_a_gpu_that_is_slow_only_in_small_batches_gets_large_ones():
    assert GPU_BATCH in sweep(100_000, longest=500, per_run=0.001)[1]


def test_a_gpu_is_not_judged_by_a_batch_that_waited_for_the_compiler():
    assert sweep(100_000, longest=5, per_run=0.001, compiling=600)[1][:3] == [64, 64, GPU_BATCH]


@pytest.mark.parametrize(("per_run", "finished"), [(3, 1), (0.001, 0)], ids=["slow", "timing_out"])
def test_a_gpu_that_does_less_than_its_core_is_only_tried_now_and_then(per_run, finished):
    end, batches = sweep(100_000, longest=50, per_run=per_run, finished=finished)
    assert set(batches) == {64}
    assert end == pytest.approx(100_000 / (CORES + 1), rel=0.02)


def test_gpus_share_the_last_runs_evenly():
    pace, given = GpuPace(), []
    pace.record(64, 64, seconds=50, longest_run=50, now=50)
    for _ in range(4):
        given.append(pace.batch_size(Load(4500 - sum(given), sum(given), 4, CORES, 1.0), 50))
    assert given == [(4500 - 50 * CORES) / 4] * 4


def test_cores_take_a_gpus_runs_last_and_each_run_counts_once():
    queue = RunQueue(range(6))
    queue.share(on_gpu := queue.take(4))
    assert [queue.take_for_core(3), queue.take_for_core(3)] == [[4, 5], [0, 1, 2]]
    queue.put_back_for_cores(queue.unshare(on_gpu))
    assert (queue.take(9), queue.take_for_core(9), len(queue)) == ([], [3], 0)
    assert [queue.finish(run) for run in (0, 1, 0)] == [True, True, False]
    assert queue.unfinished == 4
