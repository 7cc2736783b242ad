"""A study with a `tune` section, validated before anything runs."""

from dataclasses import dataclass, replace

from gpuacs.scenario.layers import Layer
from gpuacs.scenario.model import MAX_SEED
from gpuacs.scenario.sources import scenario_layer
from pipeline.study.model import (
    Configuration,
    Study,
    StudyFile,
    StudySource,
    changes_of,
    percentiles_in,
)
from pipeline.study.report_spec import ReportSpec
from pipeline.study.settings import MAX_RUNS, SearchSettings, TuneSettings
from pipeline.tuning.goals import Goals, goals_of
from pipeline.tuning.space import Space, read_space

SETTABLE = (*SearchSettings.model_fields, *(f"tune.{key}" for key in TuneSettings.model_fields))
MOST_ROUNDS = 3  # of confirmation, each on seeds of its own


@dataclass(frozen=True)
class Search:
    """A validated search: what it varies, what it aims for and how long it goes on."""

    examples: Study  # the base and the space's extremes, whose inputs are read and compiled ahead
    space: Space
    goals: Goals
    trials: int
    batch: int
    confirm: int  # seeds

    @property
    def is_exact(self) -> bool:
        """Whether no trial depends on the seed, so that other seeds could confirm nothing."""
        return all(self.examples.exact)

    def study_of(self, configurations: list[Configuration]) -> Study:
        return replace(self.examples, configurations=configurations)

    def on_unseen_seeds(self, configurations: list[Configuration], attempt: int) -> Study:
        """Return a study of the configurations on the seeds of one round of confirmation.

        An exact search keeps its own seeds, so that no run is repeated.
        """
        if self.is_exact:
            return self.study_of(configurations)
        offset = self.examples.repetitions + attempt * self.confirm
        moved = [replace(each, scenario=each.repetition(offset)) for each in configurations]
        return replace(self.examples, configurations=moved, repetitions=self.confirm)


def read_search(source: StudySource, options: Layer) -> Search:
    """Read a search, and validate its base, each choice and both ends of each range.

    Args:
        source: A mapping, the path of a file or the name of a shipped study.
        options: The `--set` options, which override the study.
    """
    file = StudyFile.read(source, options)
    if "tune" not in file.given:
        raise file.place.error(
            "has no tune section, so there is nothing to search. "
            "Add one, or run it with gpuacs sweep, or pipeline.sweep."
        )
    settings, last = file.validate(SearchSettings, SETTABLE)
    tune, repetitions, place = settings.tune, settings.repetitions, file.place
    base = scenario_layer(settings.base, place.at("base"))
    space = read_space(tune.search, place.at("tune", "search"), base, last)
    goals = goals_of(tune, space, file)
    if (runs := tune.trials * repetitions) > MAX_RUNS:
        raise place.error(f"the search has {runs:,} runs; the limit is {MAX_RUNS:,}")
    if space.base.seed + repetitions + MOST_ROUNDS * tune.confirm - 1 > MAX_SEED:
        raise place.at("tune").error(f"would take the seed past its limit, {MAX_SEED:,}")
    metric = "engine_seconds" if "engine_seconds" in goals.metrics else [*goals.metrics, None][0]
    examples = [Configuration("", None, {}, scenario) for scenario in space.examples()]
    name, report = settings.name or file.default_name, ReportSpec(metric)
    asked = percentiles_in(goals.metrics, place.at("tune"))
    study = Study(name, examples, repetitions, settings.time_limit, report, changes_of(last), asked)
    return Search(study, space, goals, tune.trials, tune.batch, tune.confirm)
