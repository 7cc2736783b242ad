"""A scenario: everything that decides one run."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import PrivateAttr, ValidationError, model_validator

from gpuacs.errors import InputError, quoted
from gpuacs.formats.workloads.trace import has_elastic_jobs, is_batch_log, machine_of
from gpuacs.scenario import neighbours
from gpuacs.scenario.combinations import UNSCORED, check_combination
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.fields import Section, setting, whole
from gpuacs.scenario.generators import ContainerGenerator, ElasticSettings
from gpuacs.scenario.scheduler import SchedulerSettings, default_placement
from gpuacs.scenario.topologies import FatTree, Pool, Tree, check_tree, with_default_tree
from gpuacs.scenario.workload import TraceSettings, WorkloadSettings, workload_settings
from gpuacs.text.validation import FieldError
from gpuacs.workload.generator import link_count

MAX_SEED = 2**63 - 1
STUDY_KEYS = (
    *("name", "base", "variants", "grid", "exclude", "repetitions", "time_limit"),
    *("metric", "baseline", "published"),
)
IS_STUDY_KEY = "is a key of a study, not of a scenario. Run a study with gpuacs sweep."


def is_own_machine(given: Any) -> bool:
    """Tell whether a `datacenter` section names no network, and at most adjusts a log's pool."""
    if not isinstance(given, dict) or not isinstance(given.get("server", {}), dict):
        return False
    return given.get("topology", "pool") == "pool" and given.keys() <= Pool.model_fields.keys()


def pool_of_log(server: dict[str, Any], log: TraceSettings) -> dict[str, Any]:
    """Return the `datacenter` section of a batch log's own machine, with `server` set over it."""
    machine = None if {"cpu", "gpu"} <= server.keys() else machine_of(log.trace, log.options())
    if machine is None and "cpu" not in server:
        raise InputError(
            f"{log.trace} states no machine size (MaxProcs or MaxNodes in SWF, nb_res in Batsim, "
            "the Start times in sacct). Give its processors as datacenter.server.cpu."
        )
    size = {"cpu": machine.cores, "gpu": machine.gpus} if machine else {}
    return {"topology": "pool", "server": size | {"ram": 0} | server}


def is_elastic(workload: object) -> bool:
    """Tell whether a workload has elastic jobs."""
    if isinstance(workload, TraceSettings):
        return has_elastic_jobs(workload.trace, workload.options())
    return isinstance(workload, ElasticSettings)


def with_defaults(given: dict[str, Any], workload: object) -> dict[str, Any]:
    """Fill in the defaults that depend on the workload.

    A batch log runs on its own machine under easy, and elastic jobs on a tree under locality.
    """
    datacenter, has_jobs = given.get("datacenter", {}), is_elastic(workload)
    is_log = isinstance(workload, TraceSettings) and is_batch_log(
        workload.trace, workload.options()
    )
    if is_log and isinstance(workload, TraceSettings) and is_own_machine(datacenter):
        given = given | {"datacenter": pool_of_log(datacenter.get("server", {}), workload)}
    elif has_jobs:
        given = given | {"datacenter": with_default_tree(datacenter)}
    try:
        scheduler = SchedulerSettings.model_validate(given.get("scheduler", {}))
    except ValueError:
        return given  # the field's own validation reports the error
    return given | {"scheduler": scheduler.with_defaults(is_log, has_jobs)}


class Scenario(Section):
    """A validated, unchangeable scenario. Its arguments are the sections of a scenario file.

    >>> Scenario(datacenter={"k": 8}, scheduler={"placement": "topsis"}).workload.requests
    35000
    """

    misplaced: ClassVar = dict.fromkeys(STUDY_KEYS, IS_STUDY_KEY) | {
        "requests": "is not a key of a scenario. Give a workload file with --trace.",
        "tune": "is a key of a search, not of a scenario. Run a search with gpuacs tune.",
    }

    seed: Annotated[int, whole(0, MAX_SEED)] = setting(1, "The seed of every random draw.")
    datacenter: DatacenterSettings = setting(FatTree(), "The servers and their network.")
    workload: WorkloadSettings = setting(
        ContainerGenerator(), "The requests, which are generated or read from a trace."
    )
    scheduler: SchedulerSettings = setting(
        SchedulerSettings(), "The policies that order, place and route the requests."
    )
    interference: neighbours.InterferenceSettings | None = setting(
        None,
        "Makes the containers on a server slow each other. {} switches it on, with the defaults.",
    )
    virtualization: neighbours.VirtualizationSettings | None = setting(
        None,
        "Runs pods in tenants' VMs, on oversubscribed hosts. {} switches it on, with the defaults.",
    )
    _has_elastic_jobs: bool = PrivateAttr(False)  # kept, since the file may be gone later

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as errors:
            raise FieldError.first_of(errors) from None

    @model_validator(mode="before")
    @classmethod
    def with_defaults_of_workload(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        try:
            workload = workload_settings(given.get("workload", {}))
        except ValueError:
            return given  # the field's own validation reports the error
        try:
            return with_defaults(given | {"workload": workload}, workload)
        except InputError as error:
            raise FieldError(("workload", "trace"), str(error)) from None

    @model_validator(mode="after")
    def combines(self) -> Self:
        """Refuse settings that do not combine. A trace's links are checked when it is read."""
        uses, placement = self._uses(), self.scheduler.placement_kind
        self._has_elastic_jobs = "elastic jobs" in uses
        if self._has_elastic_jobs and not self.has_chosen_placement:
            placement += ", the default placement for elastic jobs"
        check_combination(uses, placement)
        if (classes := getattr(self.workload, "classes", None)) and not self.interference:
            cause = f"{quoted(classes)} have no effect without speeds. Set interference.matrix too."
            raise FieldError(("workload", "classes"), cause)
        if "elastic jobs" in uses and isinstance(self.datacenter, Tree):
            check_tree(self.datacenter, self.scheduler.dispatch)
        return self

    @property
    def has_chosen_placement(self) -> bool:
        """Whether the placement differs from the default. A stored scenario always names one."""
        return self.scheduler.placement_kind != default_placement(self._has_elastic_jobs)

    def _uses(self) -> set[str]:
        """Return the features in use, by their names in `combinations.py`."""
        workload, placement = self.workload, self.scheduler.placement_kind
        has = {
            "affinity": placement == "affinity",
            UNSCORED: placement in ("locality", "affinity", "round_robin", "random"),
            "groups": self.scheduler.groups != "none",
            "a run without interference": not self.interference,
            "virtualization": self.virtualization,
            "links": isinstance(workload, ContainerGenerator)
            and link_count(workload.links, workload.containers),
            "elastic jobs": is_elastic(workload),
            "a network that is not a tree": not isinstance(self.datacenter, Tree),
        }
        return {name for name, is_used in has.items() if is_used}

    def settings(self) -> dict[str, Any]:
        """Return every setting, as a scenario file would hold it.

        With elastic jobs, the dispatch's own order is left out, so that another dispatch that is
        set over these settings takes its own.
        """
        settings = self.model_dump(mode="json")
        if self._has_elastic_jobs and self.scheduler.has_order_of_dispatch:
            settings["scheduler"].pop("queue", None)
        return settings
