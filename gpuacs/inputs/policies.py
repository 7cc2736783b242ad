"""The users' policies that scenarios name. Each file is run once, and its code goes to workers."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from gpuacs.backends import cpu
from gpuacs.build import gpu_lookahead, kubernetes_rules
from gpuacs.build.plugin import OwnFunction, Plugin
from gpuacs.build.problem import Scheduler
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError, suggestion
from gpuacs.policies import files
from gpuacs.policies.code import PolicyCode
from gpuacs.scenario.scheduler import SchedulerSettings, is_own
from gpuacs.storage.checksums import CHECKSUMS, Checksums
from gpuacs.storage.urls import is_copy, local_file, matching
from gpuacs.workload.arrays import Workload

LONGEST_SIDE, MOST_WEIGHTS = 128, 4096  # of an array that is compiled, item by item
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
            file, _, name = given.rpartition(":")
            if is_copy(path := local_file(file)):
                for module in matching(path.parent, "*.py"):  # which it may import
                    local_file(module)
            self.loaded[key, given] = files.load(path, name, key)
            if key == "queue" and files.STORED_NAME.fullmatch(path.name):
                local_file(path.with_name(CHECKSUMS))
                recorded = Checksums.read(path.parent) or Checksums()
                self.stored[given] = {each[ORDER_DIGITS:]: each for each in recorded.orders}
        return self.loaded[key, given]

    def used_by(self, settings: SchedulerSettings) -> Iterator[tuple[str, PolicyCode]]:
        """Yield the key and the code of each policy of the user's in these settings."""
        for key, given in settings.own().items():
            yield key, self.code(key, given)

    def sources(self, every: Iterable[SchedulerSettings]) -> dict[str, str]:
        """Return the source of every policy that these schedulers use, by its file name."""
        return {c.file_name: c.source for each in set(every) for _, c in self.used_by(each)}

    def check(self, every: Collection[SchedulerSettings]) -> None:
        """Load and compile the policies, and refuse a parameter that none of them takes.

        One that only some take is allowed, so that a grid can cross it with every variant.
        """
        known: dict[str, object] = {}
        given: dict[str, object] = {}
        for settings in every:
            known |= dict.fromkeys(check_built_in(settings))
            for _, code in self.used_by(settings):
                known |= code.parameters | code.signature.arrays
            given |= settings.parameters.items()
        for name in given.keys() - known.keys():
            advice = suggestion(name, known) if known else "They are for a policy of your own."
            raise InputError(f"scheduler.parameters.{name}: no function takes this. {advice}")
        for plugin in filter(None, dict.fromkeys(map(self.plugin, every))):
            cpu.prepare_plugin(plugin)

    def compiled(
        self, settings: SchedulerSettings
    ) -> dict[str, tuple[OwnFunction, tuple[float, ...]]]:
        """Return the functions that are compiled, with their parameters, by their keys."""
        return {
            key: compiled_function(code, settings)
            for key, code in self.used_by(settings)
            if key == "placement" or code.is_compiled_order
        }

    def plugin(self, settings: SchedulerSettings) -> Plugin | None:
        functions = {key: function for key, (function, _) in self.compiled(settings).items()}
        return Plugin(functions.get("placement"), functions.get("queue")) if functions else None

    def order(self, settings: SchedulerSettings, workload: Workload) -> Int64s | None:
        """Run the user's queue order, if there is one. Another call may give another order."""
        if not (code := dict(self.used_by(settings)).get("queue")) or code.is_compiled_order:
            return None
        from gpuacs.inputs.queue_order import request_order  # it loads Polars

        return request_order(workload, code, as_arguments(parameter_values(code, settings)))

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
        """Build the scheduler, with the user's code and the order that `order` gave."""
        scheduler, compiled = settings.build(), self.compiled(settings)
        if "placement" in compiled:
            scheduler = replace(scheduler, parameters=compiled["placement"][1])
        if "queue" in compiled:
            scheduler = replace(scheduler, queue="own", order_parameters=compiled["queue"][1])
        if compiled:
            scheduler = replace(scheduler, plugin=self.plugin(settings))
        if code := dict(self.used_by(settings)).get("dispatch"):
            from gpuacs.scheduling.driver import Driver  # few runs need its modules

            driver = partial(Driver, code, dispatch_arguments(code, settings))
            scheduler = replace(scheduler, driver=driver)
        return scheduler if order is None else replace(scheduler, queue=partial(fixed_order, order))

    def hashed(self, settings: SchedulerSettings, dumped: dict[str, Any]) -> dict[str, Any]:
        """Return the settings to be hashed, with each policy as its digest and its parameters."""
        dumped.pop("parameters", None)
        given = settings.parameters
        if taken := given and {n: given[n] for n in check_built_in(settings) if n in given}:
            dumped["parameters"] = taken
        for key, code in self.used_by(settings):
            dumped[key] = [code.digest, parameter_values(code, settings)]
        return dumped


def has_own_order(settings: SchedulerSettings) -> bool:
    return is_own(settings.queue)


def fixed_order(order: Int64s, *_: object) -> Int64s:
    return order


def parameter_values(code: PolicyCode, settings: SchedulerSettings) -> dict[str, Any]:
    """Return the value of each number that the policy takes, and of each array that is set."""
    values = {name: settings.parameters.get(name, own) for name, own in code.parameters.items()}
    arrays = code.signature.arrays
    values |= {name: settings.parameters[name] for name in arrays if name in settings.parameters}
    for name, value in values.items():
        if value is None:
            raise InputError(
                f"{code.location()}: {name} has no default. Set scheduler.parameters.{name}."
            )
        is_known = name in arrays or code.parameters[name] is not None
        if is_known and isinstance(value, tuple) != (name in arrays):
            wanted = "an array" if name in arrays else "a number"
            raise InputError(
                f"scheduler.parameters.{name}: must be {wanted}, as its default is "
                f"at {code.location()}"
            )
    return values


def as_arguments(values: dict[str, Any]) -> dict[str, Any]:
    return {name: np.array(v) if isinstance(v, tuple) else v for name, v in values.items()}


def compiled_function(
    code: PolicyCode, settings: SchedulerSettings
) -> tuple[OwnFunction, tuple[float, ...]]:
    """Return a function to compile, and the values of its parameters laid flat.

    An array that is only a default stays a constant, unless the function computes with vectors.
    """
    values = as_arguments(parameter_values(code, settings))
    has_arrays = any(map(np.ndim, values.values()))
    if code.signature.arrays and (has_arrays or OwnFunction(code).uses_arrays):
        values |= {name: each for name, each in code.signature.arrays.items() if name not in values}
    shapes = tuple((name, np.shape(each)) for name, each in values.items() if np.ndim(each))
    for name, shape in shapes:
        if max(shape) > LONGEST_SIDE or math.prod(shape) > MOST_WEIGHTS:
            raise InputError(
                f"scheduler.parameters.{name}: a compiled function's array may have "
                f"{MOST_WEIGHTS:,} numbers, and {LONGEST_SIDE} along a side. This has {shape}."
            )
    flat = tuple(float(number) for each in values.values() for number in np.ravel(each))
    return OwnFunction(code, shapes), flat


def dispatch_arguments(code: PolicyCode, settings: SchedulerSettings) -> dict[str, Any]:
    """Return the parameters that are set for a dispatch. One with a whole default stays whole."""
    values = parameter_values(code, settings)
    return {
        name: int(value) if name in code.signature.integers and value.is_integer() else value
        for name, value in as_arguments(values).items()
        if name in settings.parameters
    }


def check_built_in(settings: SchedulerSettings) -> Iterable[str]:
    """Check the parameters of a built-in placement, and return the names of all that it takes."""
    placement = settings.placement_kind
    names = list(gpu_lookahead.PARAMETERS if placement == "gpu_lookahead" else ())
    names += kubernetes_rules.PROFILES.get(placement, ())
    arrays = [(n, "is not a number") for n in names if np.ndim(settings.parameters.get(n, 0))]
    numbers = settings.build().named
    for name, cause in (
        *arrays,
        *kubernetes_rules.parameter_errors(placement, numbers, True),
        *gpu_lookahead.parameter_errors(placement, numbers, True),
    ):
        raise InputError(f"scheduler.parameters.{name}: {cause}")
    return names
