"""The users' policies that scenarios name. Each file is run once, and its code goes to workers."""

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
from gpuacs.policies.code import PolicyCode
from gpuacs.scenario.scheduler import SchedulerSettings, is_own
from gpuacs.storage.checksums import Checksums
from gpuacs.workload.arrays import Workload

ORDER_DIGITS = 32  # only these first digits of an input hash depend on a user's queue order


def with_order(settings_hash: str, order: Int64s | None) -> str:
    """Return the input hash of a run that has these settings, and this order of the user's."""
    if order is None:
        return settings_hash
    whole = hashlib.sha256(settings_hash.encode() + order.astype("<i8").tobytes())
    return whole.hexdigest()[:ORDER_DIGITS] + settings_hash[ORDER_DIGITS:]


@dataclass(frozen=True)
class OwnPolicies:
    """Loads users' policies, and remembers them."""

    loaded: dict[tuple[str, str], PolicyCode] = field(
        default_factory=dict
    )  # by key, and FILE.py:NAME
    # For each queue order in a result's folder: the result's input hashes, by their last digits.
    stored: dict[str, dict[str, str]] = field(default_factory=dict)

    def code(self, key: str, given: PolicyCode | str) -> PolicyCode:
        """Return a policy's code, running its file if this is the first use."""
        if isinstance(given, PolicyCode):
            return given
        if (key, given) not in self.loaded:
            path, _, name = given.rpartition(":")
            self.loaded[key, given] = files.load(Path(path), name, key)
            if key == "queue" and files.STORED_NAME.fullmatch(Path(path).name):
                recorded = Checksums.read(Path(path).parent) or Checksums()
                self.stored[given] = {each[ORDER_DIGITS:]: each for each in recorded.orders}
        return self.loaded[key, given]

    def used_by(self, settings: SchedulerSettings) -> Iterator[tuple[str, PolicyCode]]:
        """Yield the key and the code of each policy of the user's in these settings."""
        for key, given in settings.own().items():
            yield key, self.code(key, given)

    def sources(self, every: Iterable[SchedulerSettings]) -> dict[str, str]:
        """Return the source of every policy that these schedulers use, by its file name."""
        return {c.file_name: c.source for each in set(every) for _, c in self.used_by(each)}

    def check(self, every: Iterable[SchedulerSettings]) -> None:
        """Load and compile the policies, and refuse a parameter that none of them takes.

        One that only some take is allowed, so that a grid can cross it with every variant.
        """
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
        from gpuacs.inputs.queue_order import request_order  # it loads Polars

        return request_order(workload, code, parameter_values(code, settings))

    def stored_hash(self, settings: SchedulerSettings, input_hash: str) -> str | None:
        """Return the input hash of the stored run with these settings, if there is one."""
        return self.stored.get(settings.queue, {}).get(input_hash[ORDER_DIGITS:])

    def check_repeats(self, settings: SchedulerSettings, input_hash: str) -> None:
        """Raise if a stored queue order now gives another order than it gave the stored run."""
        if self.stored_hash(settings, input_hash) not in (None, input_hash):
            raise InputError(
                f"{settings.queue}: gives another order than it gave for the result beside it, so "
                "that cannot be repeated. It may read a file that has changed, the clock or random "
                "numbers. To run it as it is now, use the scenario or study that names your "
                "own file."
            )

    def scheduler(self, settings: SchedulerSettings, order: Int64s | None) -> Scheduler:
        """Build the scheduler, with the user's placement and the order that `order` gave."""
        scheduler = settings.build()
        if code := dict(self.used_by(settings)).get("placement"):
            parameters = tuple(parameter_values(code, settings).values())
            scheduler = replace(scheduler, plugin=Plugin(code), parameters=parameters)
        return scheduler if order is None else replace(scheduler, queue=partial(fixed_order, order))

    def hashed(self, settings: SchedulerSettings, dumped: dict[str, Any]) -> dict[str, Any]:
        """Return the settings to be hashed, with each policy as its digest and its parameters."""
        dumped.pop("parameters", None)
        for key, code in self.used_by(settings):
            dumped[key] = [code.digest, parameter_values(code, settings)]
        return dumped


def has_own_order(settings: SchedulerSettings) -> bool:
    return is_own(settings.queue)


def fixed_order(order: Int64s, *_: object) -> Int64s:
    return order


def parameter_values(code: PolicyCode, settings: SchedulerSettings) -> dict[str, float]:
    """Return the value of each parameter that the policy takes."""
    values = {name: settings.parameters.get(name, own) for name, own in code.parameters.items()}
    for name, value in values.items():
        if value is None:
            raise InputError(
                f"{code.location()}: {name} has no default. Set scheduler.parameters.{name}."
            )
    return values
