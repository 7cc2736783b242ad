"""A study with a `tune` section, validated before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from gpuacs.errors import suggestion
from gpuacs.scenario.layers import Layer
from gpuacs.scenario.model import MAX_SEED
from gpuacs.text.units import whole_number
from pipeline.study.model import MAX_RUNS, Configuration, Study, StudyFile, StudySource, changes_of
from pipeline.study.report_spec import ReportSpec
from pipeline.tuning.goals import Goals, read_goals
from pipeline.tuning.space import Space, read_space

KEYS = ("maximize", "minimize", "constraints", "search", "trials", "batch", "confirm")
BESIDE = ("name", "repetitions", "time_limit")
SETTABLE = (*BESIDE, *(f"tune.{key}" for key in KEYS if key != "search"))  # by --set
MAX_TRIALS = MAX_CONFIRM = 10_000
MOST_ROUNDS = 3  # of confirmation, each on seeds of its own


@dataclass(frozen=True)
class Search:
    examples: Study  # of the base and the space's extremes; all that is read or compiled ahead
    space: Space
    goals: Goals
    trials: int
    batch: int
    confirm: int  # seeds

    def study_of(self, configurations: list[Configuration]) -> Study:
        return replace(self.examples, configurations=configurations)

    def on_unseen_seeds(self, configurations: list[Configuration], attempt: int) -> Study:
        offset = self.examples.repetitions + attempt * self.confirm
        moved = [replace(each, scenario=each.repetition(offset)) for each in configurations]
        return replace(self.examples, configurations=moved, repetitions=self.confirm)


def check_keys(file: StudyFile) -> None:
    given, place = file.given, file.place
    if "tune" not in given:
        raise place.error(
            "has no tune section, so there is nothing to search. "
            "Add one, or run it with gpuacs sweep, or pipeline.sweep."
        )
    for key in given:
        if key not in ("base", "tune", *BESIDE):
            raise place.at(key).error(
                "is a key of a sweep. Beside tune, put what varies under tune.search, "
                "and the rest under base."
            )
    if not isinstance(given["tune"], Mapping):
        raise place.at("tune").error(f"needs a mapping with the keys {', '.join(KEYS)}")
    for key in given["tune"]:
        if key not in KEYS:
            outside = key in ("base", *BESIDE)
            cause = "belongs beside tune" if outside else f"unknown key. {suggestion(key, KEYS)}"
            raise place.at("tune", str(key)).error(cause)


def read_search(source: StudySource, options: Layer) -> Search:
    file = StudyFile.read(source, options)
    check_keys(file)
    name, repetitions, time_limit = file.basics()
    last = file.scenario_options(SETTABLE)
    space = read_space(*file.lookup("tune", "search"), file.base(), last)
    goals = read_goals(file, space)
    trials = file.own("tune.trials", partial(whole_number, least=1, most=MAX_TRIALS), 100)
    batch = file.own("tune.batch", partial(whole_number, least=1, most=MAX_TRIALS), 10)
    confirm = file.own("tune.confirm", partial(whole_number, least=1, most=MAX_CONFIRM), 10)
    if (runs := trials * repetitions) > MAX_RUNS:
        raise file.place.error(f"the search has {runs:,} runs; the limit is {MAX_RUNS:,}")
    if space.base.seed + repetitions + MOST_ROUNDS * confirm - 1 > MAX_SEED:
        raise file.place.at("tune").error(f"would take the seed past its limit, {MAX_SEED:,}")
    metric = "engine_seconds" if "engine_seconds" in goals.metrics else [*goals.metrics, None][0]
    examples = [Configuration("", None, {}, scenario) for scenario in space.examples()]
    study = Study(name, examples, repetitions, time_limit, ReportSpec(metric), changes_of(last))
    return Search(study, space, goals, trials, batch, confirm)
