"""A scenario: everything that decides one run."""

from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import (
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from gpuacs.engine.codes import Placement
from gpuacs.errors import InputError, quoted
from gpuacs.scenario import neighbours
from gpuacs.scenario.combinations import NEEDS_NODES, UNSCORED, check_combination
from gpuacs.scenario.datacenter import DatacenterSettings, SiteServers
from gpuacs.scenario.defaults import is_elastic, with_defaults
from gpuacs.scenario.energy import EnergySettings
from gpuacs.scenario.failures import FailureSettings
from gpuacs.scenario.fields import Section, setting, whole
from gpuacs.scenario.generators import ContainerGenerator
from gpuacs.scenario.scheduler import SchedulerSettings, default_placement
from gpuacs.scenario.site import SiteSection, SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.topologies import FatTree, Pool, Tree, check_tree
from gpuacs.scenario.workload import WorkloadSettings, workload_settings
from gpuacs.text.validation import FieldError
from gpuacs.workload.generator import link_count

MAX_SEED = 2**63 - 1
STUDY_KEYS = (
    *("name", "base", "variants", "grid", "exclude", "repetitions", "time_limit"),
    *("metric", "baseline", "published"),
)
IS_STUDY_KEY = "is a key of a study, not of a scenario. Run a study with gpuacs sweep."


class Layout(NamedTuple):
    """The settings that decide a scenario's servers and their network."""

    datacenter: DatacenterSettings
    slurm: SlurmSettings | None = None  # if its slurm.conf gives the nodes
    site: SiteSettings | None = None  # if its partitions have machines

    @property
    def scale(self) -> float:
        return self.datacenter.scale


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
    slurm: SlurmSettings | None = setting(
        None, "A Slurm site's own files, which give the nodes, the policies and the limits."
    )
    site: SiteSection = setting(
        None, "Partitions, caps and outages. With infer, they are found from a log's starts."
    )
    failures: FailureSettings | None = setting(
        None, "Makes servers, switches and links fail, and gives requests checkpoints."
    )
    energy: EnergySettings | None = setting(
        None, "The carbon intensity and the price of electricity, and waiting for lower ones."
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
        except FieldError:
            raise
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

    @model_validator(mode="after")
    def has_one_set_of_servers(self) -> Self:
        """Refuse a site whose servers another section gives too."""
        datacenter, slurm, site = self.layout
        if slurm and site:
            cause = "cannot be set beside slurm.conf. To add one, set slurm.partitions."
            raise FieldError(("site", "partitions"), cause)
        if site and not isinstance(datacenter, Pool | SiteServers):
            cause = "are pools, so the data centre can only be a pool for all other jobs"
            raise FieldError(("site", "partitions"), cause)
        server = datacenter.server
        if site and (server[0] if isinstance(server, tuple) else server).power:
            cause = "cannot be set beside site.partitions, whose machines have no watts"
            raise FieldError(("datacenter", "server", "power"), cause)
        if site and self.failures and self.failures.mtbf:
            raise FieldError(("failures", "mtbf"), f"is that of one node, {NEEDS_NODES}")
        if isinstance(datacenter, SiteServers) and not (slurm or site):
            raise FieldError(("datacenter",), "needs slurm.conf or site.partitions for its servers")
        return self

    @model_serializer(mode="wrap")
    def without_absent_sections(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        absent = [
            key for key in ("slurm", "site", "failures", "energy") if getattr(self, key) is None
        ]
        return {key: value for key, value in serialise(self).items() if key not in absent}

    @property
    def layout(self) -> Layout:
        slurm = self.slurm if self.slurm and self.slurm.conf else None
        return Layout(
            self.datacenter, slurm, self.site if self.site and self.site.partitions else None
        )

    @property
    def is_slowed(self) -> bool:
        """Whether something can slow its requests."""
        return bool(
            self.interference or self.virtualization or self.datacenter.sharing == "max_min"
        )

    @property
    def follows_slurm(self) -> bool:
        """Whether it has a `slurm` section, or a policy that then takes Slurm's defaults."""
        scheduler = self.scheduler
        return bool(self.slurm) or scheduler.queue == "multifactor" or scheduler.dispatch == "slurm"

    @property
    def has_chosen_placement(self) -> bool:
        """Whether the placement differs from the default. A stored scenario always names one."""
        default = "slurm" if self.layout.slurm else default_placement(self._has_elastic_jobs)
        if self.scheduler.placement == "kube_scheduler":  # the default of manifests
            return "placement" in self.scheduler.model_fields_set
        return self.scheduler.placement_kind != default

    def _uses(self) -> set[str]:
        """Return the features in use, by their names in `combinations.py`."""
        workload, placement = self.workload, self.scheduler.placement_kind
        has = {
            "affinity": placement == "affinity",
            UNSCORED: Placement.LOCALITY <= Placement[placement.upper()] < Placement.OWN,
            "groups": self.scheduler.groups != "none",
            "a run without interference": not self.interference,
            "virtualization": self.virtualization,
            "links": isinstance(workload, ContainerGenerator)
            and link_count(workload.links, workload.containers),
            "elastic jobs": is_elastic(workload),
            "shared links": self.datacenter.sharing == "max_min",
            "powering down": self.datacenter.power_down,
            "failures": self.failures and self.failures.has_outages,
            "a site": self.site or self.layout.slurm,
            "slurm": "slurm" in (self.scheduler.dispatch, placement),
            "preemption": self.scheduler.preemption != "none",
            "reserve": self.scheduler.dispatch == "reserve",
            "a pool": isinstance(self.datacenter, Pool) or self.layout.site,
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
