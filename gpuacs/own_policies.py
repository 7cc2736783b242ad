"""The users' code that scenarios name, run once and then carried wherever they run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from gpuacs.backends import cpu
from gpuacs.errors import InputError, suggestion
from gpuacs.packing.model import Scheduler
from gpuacs.packing.plugin import Plugin
from gpuacs.policies import files
from gpuacs.policies.code import Code
from gpuacs.scenario.scheduler import SchedulerSettings


@dataclass(frozen=True)
class OwnPolicies:
    loaded: dict[tuple[str, str], Code] = field(default_factory=dict)  # by key, and FILE.py:NAME

    def code(self, key: str, given: Code | str) -> Code:
        if isinstance(given, Code):
            return given
        if (key, given) not in self.loaded:
            path, _, name = given.rpartition(":")
            self.loaded[key, given] = files.load(Path(path), name, key)
        return self.loaded[key, given]

    def used_by(self, settings: object) -> Iterator[tuple[str, Code]]:
        for key, given in settings.own().items() if isinstance(settings, SchedulerSettings) else ():
            yield key, self.code(key, given)

    def sources(self, every: Iterable[object]) -> dict[str, str]:
        """Of all the code that these schedulers use, by the name of its file."""
        return {c.file_name: c.source for each in set(every) for _, c in self.used_by(each)}

    def check(self, every: Iterable[object]) -> None:
        """Load and compile. A parameter need suit only one of them, so that a grid can cross it."""
        known: dict[str, float | None] = {}
        given: dict[str, float] = {}
        for settings in every:
            for key, code in self.used_by(settings):
                known |= code.parameters
                if key == "placement":
                    cpu.prepare_plugin(Plugin(code))
            given |= getattr(settings, "parameters", {}).items()
        for name in given.keys() - known.keys():
            advice = suggestion(name, known) if known else "They are for a policy of your own."
            raise InputError(f"scheduler.parameters.{name}: no function takes this. {advice}")

    def scheduler(self, settings: SchedulerSettings) -> Scheduler:
        scheduler = settings.build()
        for key, code in self.used_by(settings):
            values = values_for(code, settings)
            if key == "placement":
                own = {"plugin": Plugin(code), "parameters": tuple(values.values())}
                scheduler = replace(scheduler, **own)  # type: ignore[arg-type]
            else:
                from gpuacs.own_order import by_code  # it loads Polars

                scheduler = replace(scheduler, queue=partial(by_code, code=code, values=values))
        return scheduler

    def hashed(self, settings: object, dumped: dict[str, Any]) -> dict[str, Any]:
        """The section as a hash sees it: code by its source, with only the values that it takes."""
        dumped.pop("parameters", None)
        for key, code in self.used_by(settings):
            dumped[key] = [code.digest, values_for(code, settings)]
        return dumped


def values_for(code: Code, settings: Any) -> dict[str, float]:
    values = {name: settings.parameters.get(name, own) for name, own in code.parameters.items()}
    for name in (name for name, value in values.items() if value is None):
        raise InputError(
            f"{code.origin()}: {name} has no default. Set scheduler.parameters.{name}."
        )
    return values
