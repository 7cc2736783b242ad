"""The columns and the table that carbon, prices and sleeping servers add to a result."""

from typing import Any

import numpy as np
import polars as pl

from gpuacs.build.energy import accounts_of, server_watts
from gpuacs.build.step_series import StepSeries
from gpuacs.engine.language import Float64s
from gpuacs.engine.measure.row import Total
from gpuacs.engine.state.energy import Watts
from gpuacs.results.chunks import Chunk
from gpuacs.results.holdings import Holdings, holdings
from gpuacs.results.metrics import KWH
from gpuacs.results.run import Run
from gpuacs.scale import SECOND

PER_UNIT = {"energy_kwh": 1, "carbon_kg": 1000, "energy_cost": 1}  # of each account, times a kWh
SERIES = {"series": pl.String, "start": pl.Float64, "end": pl.Float64, "value": pl.Float64}


def shares_of_idle(held: Holdings, series: StepSeries) -> Float64s:
    """Return each holding's part of a series' integral, if a server's pods share it by CPU."""
    weight, count = np.maximum(held.cpu, 1), len(held.cpu)
    time, server = np.append(held.booked, held.end), np.tile(held.server, 2)
    order = np.lexsort((time, server))
    load, time = np.cumsum(np.append(weight, -weight)[order])[:-1], time[order]
    spans = series.integral(time[:-1], np.where(load > 0, time[1:], time[:-1]))
    so_far = np.empty(2 * count)
    so_far[order] = np.append(0.0, np.cumsum(spans / np.maximum(load, 1)))
    return weight * (so_far[count:] - so_far[:count])


def drawn_by(run: Run, held: Holdings, watts: Float64s, series: StepSeries) -> Float64s:
    """Return what each holding is charged in one account."""
    while_running = series.integral(held.start, held.end)
    if run.problem.leases:  # pods move, so each core that is granted pays the run's mean power
        weight = np.maximum(held.cpu, 1).astype(np.float64)
        core_time = max(float(weight @ (held.end - held.start)), 1.0)
        return np.asarray(run.world.measures.row[Total.ENERGY] / core_time * weight * while_running)
    own = watts[held.server]
    added = held.cpu * own[:, Watts.CPU] + held.gpu * own[:, Watts.GPU]
    return np.asarray(added * while_running + own[:, Watts.ON] * shares_of_idle(held, series))


def charges(run: Run) -> dict[str, Float64s]:
    """Return each request's energy, and its carbon and cost where the run has their series."""
    if "energy" not in run.features or (watts := server_watts(run.problem)) is None:
        return {}
    held, count, found = holdings(run), run.workload.requests, {}
    for (name, unit), series in zip(PER_UNIT.items(), accounts_of(run.problem), strict=True):
        if series:
            drawn = drawn_by(run, held, watts, series) if len(held.cpu) else np.zeros(0)
            found[name] = np.bincount(held.request, drawn, count) / (unit * KWH)
    return found


def of_requests(chunk: Chunk) -> dict[str, Any]:
    if chunk.run.charges is None:  # a large table is built a chunk at a time
        chunk.run.charges = charges(chunk.run)
    return {name: values[chunk.requests] for name, values in chunk.run.charges.items()}


def of_servers(run: Run) -> dict[str, Any]:
    """Return the watts of each server's GPUs, and the time for which it slept."""
    columns: dict[str, Any] = {}
    if (watts := run.datacenter.gpu_watts) is not None:
        columns["gpu_idle_watts"], columns["gpu_peak_watts"] = watts.T
    if run.problem.power_down and run.world.energy.is_used:
        columns["asleep"] = run.world.energy.off_time / SECOND
    return columns


def energy_series(run: Run) -> pl.DataFrame:
    """Build `energy_series`: the steps of the carbon intensity and the price during the run."""
    found, (begin, end) = [pl.DataFrame(schema=SERIES)], run.span
    for name, series in (("carbon", run.problem.carbon), ("price", run.problem.price)):
        if series:
            time = np.clip(series.time, begin, end)
            steps = np.flatnonzero(np.diff(time))
            columns = time[steps] / SECOND, time[steps + 1] / SECOND, series.value[steps]
            found.append(pl.DataFrame([[name] * len(steps), *columns], SERIES, orient="col"))
    return pl.concat(found)


WHOLE_TABLES = {"energy_series": energy_series}
