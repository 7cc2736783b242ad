"""The records with which a run's energy, carbon and cost are measured."""

import numpy as np

from gpuacs.build.memory import Allocator, blank
from gpuacs.build.problem import Problem
from gpuacs.build.step_series import StepSeries
from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Float64s
from gpuacs.engine.measure.row import Total
from gpuacs.engine.state.energy import ACCOUNTS, Energy, PowerModel
from gpuacs.errors import InputError
from gpuacs.scale import HOUR
from gpuacs.workload.arrays import firsts_of

TIME = StepSeries.constant("time", 1.0)


def accounts_of(problem: Problem) -> tuple[StepSeries | None, ...]:
    """Return the series that weighs the power in each account, or None if that is not kept."""
    return TIME, problem.carbon, problem.price


def server_watts(problem: Problem) -> Float64s | None:
    """Return a row of `Watts` for each physical server, or None if their power is unknown.

    A server whose `empty` watts are below its idle ones is switched off when empty, GPUs and all.
    Any other stays on, unless servers power down, and then it draws nothing asleep.
    """
    datacenter = problem.physical
    if datacenter.watts is None:
        return None
    idle, peak, empty = datacenter.watts.astype(np.float64).T
    gpu_idle, gpu_peak = (0, 0) if datacenter.gpu_watts is None else datacenter.gpu_watts.T
    idle_gpus = datacenter.gpu * gpu_idle
    off = np.where(empty < idle, empty, 0 if problem.power_down else empty + idle_gpus)
    for_cpu = (peak - idle) / np.maximum(datacenter.cpu, 1)
    for_gpu = np.broadcast_to((gpu_peak - gpu_idle) / WHOLE_GPU, datacenter.servers)
    return np.column_stack([idle + idle_gpus, off, for_cpu, for_gpu])


def new_energy(problem: Problem, memory: Allocator) -> Energy:
    if (watts := server_watts(problem)) is None:
        return blank(Energy)
    kept, servers = [each for each in accounts_of(problem) if each], len(watts)
    model = PowerModel(
        watts=watts.ravel(),
        first=firsts_of([len(each.time) if each else 0 for each in accounts_of(problem)]),
        time=np.concatenate([each.time for each in kept]),
        value=np.concatenate([np.append(each.value, 0.0) for each in kept]),
        area=np.concatenate([each.area for each in kept]),
    )
    since, on_until, awake_at, off_time = (memory.zeros(servers, np.int64) for _ in range(4))
    drawn, down = memory.zeros(servers * ACCOUNTS, np.float64), memory.zeros(servers, np.int32)
    return Energy(1, model, drawn, since, on_until, awake_at, off_time, down)


def uncovered_error(problem: Problem, totals: Float64s) -> InputError:
    """Return the error for a run whose totals say that a series does not cover it."""
    begin, end = totals[Total.UNCOVERED_BEGIN], totals[Total.UNCOVERED_END]
    kept = [each for each in (problem.carbon, problem.price) if each]
    series = max(kept, key=lambda each: max(each.time[0] - begin, end - each.time[-1]))
    hours = [f"{time / HOUR:,.6g} h" for time in (series.time[0], series.time[-1], begin, end)]
    return InputError(
        "{}: does not cover the run. On the run's clock, it lasts from {} to {}, and the run from "
        "{} to {}. Give a longer series, or set another energy.start.".format(series.name, *hours)
    )
