"""A scenario: everything that decides one run."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from gpuacs.build.neighbours import PICKS
from gpuacs.errors import InputError
from gpuacs.scenario import elastic, neighbours
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.fields import Section, SettingError, whole
from gpuacs.scenario.scheduler import AnyScheduler, SchedulerSettings, by_dispatch
from gpuacs.scenario.topologies import FatTree, Pool
from gpuacs.scenario.workload import Generated, Traced, WorkloadSettings, by_source
from gpuacs.workload.frames import is_polars
from gpuacs.workload.trace import is_batch_log, machine_of

MAX_SEED = 2**63 - 1
OF_STUDIES = (
    *("name", "base", "variants", "grid", "exclude", "repetitions", "time_limit"),
    *("metric", "baseline", "published"),
)
IS_OF_A_STUDY = "is a key of a study, not of a scenario. Run a study with gpuacs sweep."


def is_traced(settings: Any) -> bool:
    workload = settings.get("workload") if isinstance(settings, dict) else None
    if isinstance(workload, dict):
        return "trace" in workload
    return isinstance(workload, Traced) or is_polars(workload)


def is_own_machine(given: Any) -> bool:
    """Whether a `datacenter` section describes no network, and at most adjusts a log's pool."""
    if not isinstance(given, dict) or not isinstance(given.get("server", {}), dict):
        return False
    return given.get("topology", "pool") == "pool" and given.keys() <= Pool.model_fields.keys()


def pool_of_log(server: dict[str, Any], log: Traced) -> dict[str, Any]:
    machine = None if {"cpu", "gpu"} <= server.keys() else machine_of(log.trace, log.options())
    if machine is None and "cpu" not in server:
        raise InputError(
            f"{log.trace} states no machine size (MaxProcs or MaxNodes in SWF, nb_res in Batsim, "
            "the Start times in sacct). Give its processors as datacenter.server.cpu."
        )
    size = {"cpu": machine.cores, "gpu": machine.gpus} if machine else {}
    return {"topology": "pool", "server": size | {"ram": 0} | server}


def with_default_dispatch(given: dict[str, Any], is_log: bool) -> dict[str, Any]:
    """Batch machines backfill, so a log runs under easy wherever that can be used.

    The dispatch stays out of `model_fields_set`, which tells that the user named none.
    """
    try:
        scheduler = by_dispatch(given.get("scheduler", {}))
    except ValueError:
        return given  # the field's own validation words the fault
    if "dispatch" in (named := scheduler.model_fields_set):
        return given | {"scheduler": scheduler}
    sections = given.get("interference"), given.get("virtualization")
    backfills = is_log and neighbours.may_backfill(scheduler.placement, sections)
    values = dict(scheduler) | {"dispatch": "easy" if backfills else "greedy"}
    return given | {"scheduler": SchedulerSettings.model_construct(named, **values)}


class Scenario(Section):
    """A validated, unchangeable scenario. Its arguments are the sections of a scenario file.

    >>> Scenario(datacenter={"k": 8}, scheduler={"placement": "topsis"}).workload.requests
    35000
    """

    misplaced: ClassVar = dict.fromkeys(OF_STUDIES, IS_OF_A_STUDY) | {
        "requests": "is not a key of a scenario. Give a workload file with --trace.",
        "tune": "is a key of a search, not of a scenario. Run a search with gpuacs tune.",
    }

    seed: Annotated[int, whole(0, MAX_SEED)] = 1
    datacenter: DatacenterSettings = FatTree()
    workload: WorkloadSettings = Generated()
    scheduler: AnyScheduler = SchedulerSettings()
    interference: neighbours.Interference | None = None
    virtualization: neighbours.Virtualization | None = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as errors:
            raise SettingError.first_of(errors) from None

    @model_validator(mode="before")
    @classmethod
    def with_defaults_of_log(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        try:
            log = by_source(given["workload"]) if is_traced(given) else None
        except ValueError:
            log = None  # the field's own validation words the fault
        if not isinstance(log, Traced):
            return with_default_dispatch(given, False)
        given, site = given | {"workload": log}, given.get("datacenter", {})
        try:
            if (is_log := is_batch_log(log.trace, log.options())) and is_own_machine(site):
                given |= {"datacenter": pool_of_log(site.get("server", {}), log)}
        except InputError as error:
            raise SettingError(("workload", "trace"), str(error)) from None
        return with_default_dispatch(given, is_log)

    @model_validator(mode="before")
    @classmethod
    def with_tree_for_elastic_jobs(cls, given: Any) -> Any:
        if isinstance(given, dict) and elastic.is_elastic(given.get("scheduler")):
            return given | {"datacenter": elastic.with_default_tree(given.get("datacenter", {}))}
        return given

    @model_validator(mode="after")
    def fits_one_model(self) -> Self:
        neighbours.check(self.interference, self.virtualization, self.workload, self.scheduler)
        elastic.check(self.datacenter, self.workload, self.scheduler.dispatch)
        return self

    @model_serializer(mode="wrap")
    def those_in_use(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A model that is not used is left out, and so does not count in the hash."""
        return {key: value for key, value in serialise(self).items() if value is not None}

    def settings(self) -> dict[str, Any]:
        """Every setting, as a scenario file would hold it."""
        return self.model_dump(mode="json")


def model_of(scenario: Scenario) -> str | None:
    """The package of `gpuacs.models` that runs it; None for the core engine."""
    if not isinstance(scenario.scheduler, SchedulerSettings):
        return "elastic"
    is_slowed = scenario.interference or scenario.virtualization
    return "neighbours" if is_slowed or scenario.scheduler.placement in PICKS else None
