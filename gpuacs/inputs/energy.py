"""The series of carbon intensity and price on a scenario's clock."""

from collections.abc import Iterator
from dataclasses import replace

from gpuacs.build.problem import Problem
from gpuacs.build.shifting import shifted
from gpuacs.build.step_series import StepSeries
from gpuacs.errors import InputError
from gpuacs.inputs.files import InputFiles
from gpuacs.scenario.energy import SERIES
from gpuacs.scenario.fields import as_date, since_1970
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import TraceSettings
from gpuacs.workload.arrays import NO_DEADLINE


def date_at_zero(files: InputFiles, scenario: Scenario) -> int | None:
    """Return the date at time 0: as set, the log's own, or the first that all series cover."""
    assert scenario.energy
    series = [files.series(scenario.energy, key) for key in scenario.energy.files]
    if not (beginnings := [int(each.time[0]) for each in series if each.is_dated]):
        return None
    if scenario.energy.start:
        return since_1970(scenario.energy.start)
    epoch = files.epoch(scenario.workload)
    return max(beginnings) if epoch is None else epoch


def on_clock(files: InputFiles, scenario: Scenario, key: str) -> StepSeries | None:
    """Return the carbon intensity or the price. A series without dates is on the run's clock."""
    assert scenario.energy
    if not isinstance(given := getattr(scenario.energy, key), str):
        return None if given is None else StepSeries.constant(f"energy.{key}", given)
    series = files.series(scenario.energy, key)
    zero = series.is_dated and date_at_zero(files, scenario)
    return StepSeries(f"energy.{key}: {series.name}", series.time - (zero or 0), series.value)


def with_energy(files: InputFiles, scenario: Scenario, problem: Problem) -> Problem:
    if not (settings := scenario.energy):
        return problem
    carbon, price = (on_clock(files, scenario, key) for key in SERIES)
    problem = replace(problem, carbon=carbon, price=price)
    if settings.shifts:
        return shifted(problem, getattr(problem, settings.shift), settings.margin)
    return problem


def check_dates(files: InputFiles, scenario: Scenario) -> None:
    """Refuse a series that lies wholly before time 0, or after a log's last arrival."""
    assert scenario.energy
    settings, zero, source = scenario.energy, date_at_zero(files, scenario), scenario.workload
    if zero is None:
        if settings.start and settings.files:
            raise InputError("energy.start: needs a series with dates")
        return
    submit = files.trace(source).workload.submit if isinstance(source, TraceSettings) else None
    for key, path in settings.files.items():
        series = files.series(settings, key)
        is_late = submit is not None and series.time[0] > zero + submit.max(initial=0)
        if series.is_dated and (is_late or series.time[-1] <= zero):
            first, last = (as_date(int(each)) for each in series.time[[0, -1]])
            raise InputError(
                f"{path}: does not cover the run. It lasts from {first} to {last}, and time 0 is "
                f"{as_date(zero)}. Set energy.start to a date within it."
            )


def has_deadlines(files: InputFiles, scenario: Scenario) -> bool:
    source = scenario.workload
    if getattr(source, "deadline_factor", None):
        return True
    is_trace = isinstance(source, TraceSettings)
    return is_trace and bool((files.trace(source).workload.deadline != NO_DEADLINE).any())  # type: ignore[arg-type]


def notes_on_energy(files: InputFiles, scenarios: list[Scenario]) -> Iterator[str]:
    """Read and check the series, and yield the notes on them."""
    used = [
        each
        for each in scenarios
        if each.energy and any(getattr(each.energy, key) is not None for key in SERIES)
    ]
    for layout in dict.fromkeys(each.layout for each in used):
        if files.datacenter(layout).watts is None:
            pool = ", and site to none, since a site's machines have none" if layout.site else ""
            raise InputError(
                "energy: needs the servers' watts. Set datacenter.server.power, as in "
                f"{{idle: 100, peak: 300}}{pool}."
            )
    for each in {(each.energy, each.workload): each for each in used}.values():
        assert each.energy
        check_dates(files, each)
        for key in each.energy.files:
            series = files.series(each.energy, key)
            skipped = [f"skipped {series.tally.reasons()}"] if series.tally.skipped else []
            if notes := "; ".join(skipped + series.tally.notes):
                yield f"{series.name}: {notes}"
        if each.energy.shifts and not has_deadlines(files, each):
            yield "energy.shift holds only requests with deadlines. Set workload.deadline_factor."
