"""The users' code that scenarios name, run once and then carried wherever they run."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from gpuacs.backends import cpu
from gpuacs.build.plugin import Plugin
from gpuacs.build.problem import Scheduler
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError, suggestion
from gpuacs.policies import files
from gpuacs.policies.code import Code
from gpuacs.scenario.scheduler import SchedulerSettings, is_own
from gpuacs.storage.checksums import Checksums
from gpuacs.workload.arrays import Workload

HALF = 32  # of a hash's digits. Only the first half depends on what a user's queue order gives.


def with_order(settings_hash: str, order: Int64s | None) -> str:
    """Return the input hash of a run that has these settings, and this order of the user's."""
    if order is None:
        return settings_hash
    whole = hashlib.sha256(settings_hash.encode() + order.astype("<i8").tobytes())
    return whole.hexdigest()[:HALF] + settings_hash[HALF:]


@dataclass(frozen=True)
class OwnPolicies:
    loaded: dict[tuple[str, str], Code] = field(default_factory=dict)  # by key, and FILE.py:NAME
    # For a queue order that a result keeps: that result's input hashes, by their second halves.
    stored: dict[str, dict[str, str]] = field(default_factory=dict)

    def code(self, key: str, given: Code | str) -> Code:
        if isinstance(given, Code):
            return given
        if (key, given) not in self.loaded:
            path, _, name = given.rpartition(":")
            self.loaded[key, given] = files.load(Path(path), name, key)
            if key == "queue" and files.KEPT.fullmatch(Path(path).name):
                recorded = Checksums.read(Path(path).parent) or Checksums()
                self.stored[given] = {each[HALF:]: each for each in recorded.orders}
        return self.loaded[key, given]

    def used_by(self, settings: SchedulerSettings) -> Iterator[tuple[str, Code]]:
        for key, given in settings.own().items():
            yield key, self.code(key, given)

    def sources(self, every: Iterable[SchedulerSettings]) -> dict[str, str]:
        """Of all the code that these schedulers use, by the name of its file."""
        return {c.file_name: c.source for each in set(every) for _, c in self.used_by(each)}

    def check(self, every: Iterable[SchedulerSettings]) -> None:
        """Load and compile. A parameter need suit only one of them, so that a grid can cross it."""
        known: dict[str, float | None] = {}
        given: dict[str, float] = {}
        for settings in every:
            for key, code in self.used_by(settings):
                known |= code.parameters
                if key == "placement":
                    cpu.prepare_plugin(Plugin(code))
            given |= settings.parameters.items()
        for name in given.keys() - known.keys():
            advice = suggestion(name, known) if known else "They are for a policy of your own."
            raise InputError(f"scheduler.parameters.{name}: no function takes this. {advice}")

    def order(self, settings: SchedulerSettings, workload: Workload) -> Int64s | None:
        """Run the user's queue order, if there is one. Another call may give another order."""
        if not (code := dict(self.used_by(settings)).get("queue")):
            return None
        from gpuacs.inputs.queue_order import by_code  # it loads Polars

        return by_code(workload, code, values_for(code, settings))

    def stored_hash(self, settings: SchedulerSettings, input_hash: str) -> str | None:
        """Return that of the run with the same settings, in the result that keeps the order."""
        return self.stored.get(settings.queue, {}).get(input_hash[HALF:])

    def check_repeats(self, settings: SchedulerSettings, input_hash: str) -> None:
        """Refuse to pass another run off as the stored one."""
        if self.stored_hash(settings, input_hash) not in (None, input_hash):
            raise InputError(
                f"{settings.queue}: gives another order than it gave for the result beside it, so "
                "that cannot be repeated. It may read a file that has changed, the clock or random "
                "numbers. To run it as it is now, use the scenario or study that names your "
                "own file."
            )

    def scheduler(self, settings: SchedulerSettings, order: Int64s | None) -> Scheduler:
        scheduler = settings.build()
        if code := dict(self.used_by(settings)).get("placement"):
            parameters = tuple(values_for(code, settings).values())
            scheduler = replace(scheduler, plugin=Plugin(code), parameters=parameters)
        return scheduler if order is None else replace(scheduler, queue=partial(as_given, order))

    def hashed(self, settings: SchedulerSettings, dumped: dict[str, Any]) -> dict[str, Any]:
        """The section as a hash sees it: code by its source, with only the values that it takes."""
        dumped.pop("parameters", None)
        for key, code in self.used_by(settings):
            dumped[key] = [code.digest, values_for(code, settings)]
        return dumped


def has_own_order(settings: SchedulerSettings) -> bool:
    return is_own(settings.queue)


def as_given(order: Int64s, *_: object) -> Int64s:
    return order


def values_for(code: Code, settings: SchedulerSettings) -> dict[str, float]:
    values = {name: settings.parameters.get(name, own) for name, own in code.parameters.items()}
    for name in (name for name, value in values.items() if value is None):
        raise InputError(
            f"{code.origin()}: {name} has no default. Set scheduler.parameters.{name}."
        )
    return values
