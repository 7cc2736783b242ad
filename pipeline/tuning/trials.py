"""Trials: from points to scenarios, and from their runs to scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import TraceSettings
from pipeline.report.sweep.work import Shares
from pipeline.study.model import Configuration
from pipeline.study.settings import SERVERS
from pipeline.tuning.dimensions import as_number
from pipeline.tuning.goals import Goals, Scores
from pipeline.tuning.space import Point, Space, Values


@dataclass
class Trial:
    number: int  # from 1
    point: Point
    values: Values
    scenario: Scenario | None = None  # None if its values do not go together
    status: str = "invalid"  # or, once it has run, ok, failed or timeout
    error: str | None = None
    summary: Mapping[str, Any] | None = None  # a row of means and intervals
    scores: Scores | None = None  # None unless all its runs finished, and every goal has a value

    @classmethod
    def of(
        cls, number: int, point: Point, space: Space, inputs: Inputs, needed: set[str]
    ) -> "Trial":
        trial = cls(number, point, space.values(point))
        try:
            scenario = space.scenario(trial.values)
            add_files(inputs, scenario)
            for name in sorted(needed - enforced_resources(scenario, inputs)):
                raise InputError(
                    f"no server has any {name}, so the jobs' need of it would be ignored"
                )
            trial.scenario = scenario
        except InputError as error:
            trial.error = str(error)
        return trial

    def configuration(self, name: str = "trial {}") -> Configuration:
        assert self.scenario
        return Configuration(name.format(self.number), None, self.values, self.scenario)


def enforced_resources(scenario: Scenario, inputs: Inputs) -> set[str]:
    """Return ram and gpu, less any that a batch log's jobs ask for but no server has."""
    ignored = set(inputs.ignored(scenario.workload, scenario.layout))
    if ignored and isinstance(scenario.workload, TraceSettings):
        jobs = inputs.trace(scenario.workload).workload
        ignored &= {
            name for name, asked in (("ram", jobs.ram_max), ("gpu", jobs.gpu)) if asked.any()
        }
    return {"ram", "gpu"} - ignored


def input_caches(inputs: Inputs) -> list[dict[Any, Any]]:
    """Return the caches of input files that are keyed by several settings together."""
    return [inputs.traces, inputs.datacenters, inputs.swims, inputs.matrices, inputs.slurms]


def add_files(inputs: Inputs, scenario: Scenario) -> None:
    """Read a scenario's files, if its mix of choices reads them in a way that no other did."""
    try:
        inputs.hash_of(scenario)
    except KeyError:
        for known, new in zip(
            input_caches(inputs), input_caches(Inputs.read([scenario])), strict=True
        ):
            known.update(new | known)


def goal_value(
    name: str, configuration: Configuration, summary: Mapping[str, Any], inputs: Inputs
) -> float | None:
    if name in REPORTED:
        mean: float | None = summary[f"{name}_mean"]
        return mean
    if name == SERVERS:
        return inputs.datacenter(configuration.scenario.layout).servers
    return as_number(configuration.grid.get(name))


def scores_of(
    goals: Goals,
    configuration: Configuration,
    summary: Mapping[str, Any],
    shares: Shares,
    inputs: Inputs,
) -> Scores | None:
    """Return the goals' values, or None if one has no value or a run did not finish."""
    found = {name: goal_value(name, configuration, summary, inputs) for name in goals.places}
    known = {name: value for name, value in found.items() if value is not None}
    is_whole = known == found and summary["runs_ok"] == summary["runs"]
    return {**shares, **known} if is_whole else None


def check_measured(goals: Goals, trials: list[Trial]) -> None:
    """Raise an InputError if a goal is a metric that these scenarios do not have."""
    rows = [t.summary for t in trials if t.summary and t.summary["accepted_mean"]]
    for name in goals.metrics:
        if rows and all(row[f"{name}_mean"] is None for row in rows):
            advice = " Set datacenter.server.power." if name == "energy_kwh" else ""
            raise goals.places[name].error(f"these scenarios give {name} no value.{advice}")
