"""A scenario: everything that decides one run."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import ValidationError, model_validator

from gpuacs.errors import InputError
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.fields import Section, SettingError, whole
from gpuacs.scenario.scheduler import SchedulerSettings
from gpuacs.scenario.topologies import FatTree, Pool
from gpuacs.scenario.workload import Generated, Traced, WorkloadSettings, is_path
from gpuacs.workload.trace import Header, read_header

MAX_SEED = 2**63 - 1


def pool_of_log(given: Any, header: Header, trace: object) -> Any:
    """A batch log's data centre: its own machine, unless the user describes a network."""
    if not isinstance(given, dict) or not isinstance(server := given.get("server", {}), dict):
        return given
    if given.get("topology", "pool") != "pool" or not given.keys() <= Pool.model_fields.keys():
        return given
    if header.processors is None and "cpu" not in server:
        raise SettingError(
            ("workload", "trace"),
            f"{trace} states no machine size (MaxProcs or MaxNodes). "
            "Give its processors as datacenter.server.cpu.",
        )
    return {"topology": "pool", "server": {"cpu": header.processors, "ram": 0} | server}


class Scenario(Section):
    """A validated, unchangeable scenario. Its arguments are the sections of a scenario file.

    >>> Scenario(datacenter={"k": 8}, scheduler={"placement": "topsis"}).workload.requests
    35000
    """

    misplaced: ClassVar = dict.fromkeys(
        (
            "name",
            "base",
            "variants",
            "grid",
            "exclude",
            "repetitions",
            "time_limit",
            "metric",
            "baseline",
            "published",
        ),
        "is a key of a study, not of a scenario. Run a study with gpuacs sweep.",
    ) | {"requests": "is not a key of a scenario. Give a workload file with --trace."}

    seed: Annotated[int, whole(0, MAX_SEED)] = 1
    datacenter: DatacenterSettings = FatTree()
    workload: WorkloadSettings = Generated()
    scheduler: SchedulerSettings = SchedulerSettings()

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as errors:
            raise SettingError.first_of(errors) from None

    @model_validator(mode="before")
    @classmethod
    def with_machine_of_log(cls, given: Any) -> Any:
        workload = given.get("workload") if isinstance(given, dict) else None
        trace = dict(workload).get("trace") if isinstance(workload, dict | Traced) else None
        if not is_path(trace):
            return given
        try:
            header = read_header(Path(str(trace)))
        except InputError as error:
            raise SettingError(("workload", "trace"), str(error)) from None
        if not header.is_batch_log:
            return given
        return given | {"datacenter": pool_of_log(given.get("datacenter", {}), header, trace)}

    def settings(self) -> dict[str, Any]:
        """Every setting, as a scenario file would hold it."""
        return self.model_dump(mode="json")
