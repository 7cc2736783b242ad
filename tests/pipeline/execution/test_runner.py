"""What a GPU's worker does when a kernel proves faulty after its first check has passed."""

import pytest

from gpuacs import Scenario
from gpuacs.backends import gpu
from gpuacs.backends.gpu_shapes import NARROW, WIDE
from gpuacs.engine.parts import COMMON
from gpuacs.inputs import Inputs
from pipeline.execution import runner


@pytest.mark.parametrize(("gpu_only", "backends"), [(True, set()), (False, {"cpu"})])
def test_a_faulty_shape_fails_no_run_and_costs_the_worker_its_gpu(monkeypatch, gpu_only, backends):
    def check(parts, shapes=()):
        if WIDE in shapes:
            raise gpu.NoGpuError("run 3 differs")

    monkeypatch.setattr(runner, "self_check", check)
    monkeypatch.setattr(gpu, "prepare_for_batch", lambda batch: [NARROW, WIDE])
    monkeypatch.setattr(gpu, "free_bytes", lambda: 2**30)
    worker = runner.BatchRunner(Inputs(), None, gpu_only, host_bytes=2**30)
    assert worker.start(True, COMMON) is None
    outcomes, fault = worker.run([Scenario(datacenter={"k": 2}, workload={"requests": 5})] * 64)
    assert {each.backend for each in outcomes} == backends
    assert "run 3 differs" in fault
