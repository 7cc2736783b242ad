"""The sections `interference` and `virtualization`, and what they ask of the rest."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, model_validator

from gpuacs.build.leases import MAX_RATIO, Terms
from gpuacs.build.neighbours import PICKS
from gpuacs.errors import quoted, suggestion
from gpuacs.models.neighbours.world import Migration
from gpuacs.scenario.fields import Cores, Memory, Section, SettingError, number, one_of, whole
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.paths import absolute_path
from gpuacs.scenario.scheduler import SchedulerSettings, names
from gpuacs.scenario.traces import Seconds
from gpuacs.text.document import as_name
from gpuacs.text.units import CPU, MAX_GPUS, MEMORY, TIME
from gpuacs.workload.generator import link_count
from gpuacs.workload.matrix import BUILT_IN, Matrix
from gpuacs.workload.speeds import speed_of

DISPATCHES = ("immediate", "greedy", "strict")
MAX_COUNT = 2**19  # of tenants, or of a tenant's nodes


def row_of(name: str, given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise SettingError((name,), "needs a speed beside each class, as in {a: 0.5, b: 1}")
    row = {}
    for beside, speed in given.items():
        try:
            row[as_name(beside)] = speed_of(speed)
        except ValueError as error:
            raise SettingError((name, str(beside)), str(error)) from None
    return row


def matrix_source(given: Any) -> Matrix | str:
    if isinstance(given, Mapping):
        return Matrix.of({as_name(name): row_of(str(name), row) for name, row in given.items()})
    if isinstance(given, Matrix) or (isinstance(given, str) and given in BUILT_IN):
        return given
    if not os.path.lexists(path := absolute_path(given)):
        advice = suggestion(os.path.basename(path), BUILT_IN)  # noqa: PTH119
        raise ValueError(f"{path}: there is no such file, nor a built-in matrix. {advice}")
    return path


def spelled(matrix: Matrix | str) -> Any:
    return matrix.rows() if isinstance(matrix, Matrix) else matrix


class Interference(Section):
    matrix: Annotated[Any, PlainValidator(matrix_source), PlainSerializer(spelled)] = "gavel_v100"
    gpu: Annotated[str, BeforeValidator(as_name)] | None = None  # in Gavel's file

    @property
    def given(self) -> Matrix | None:
        """None if it is in a file."""
        return self.matrix if isinstance(self.matrix, Matrix) else BUILT_IN.get(self.matrix)

    @model_validator(mode="after")
    def gpu_is_of_a_file(self) -> Self:
        if self.gpu and self.given:
            raise SettingError(("gpu",), "chooses from Gavel's file, but the matrix is not a file")
        return self


class Node(Section):
    cpu: Cores | None = None
    ram: Memory | None = None
    gpu: Annotated[int, whole(0, MAX_GPUS)] = 0

    @model_validator(mode="after")
    def has_cores(self) -> Self:
        if self.cpu == 0:
            raise SettingError(("cpu",), "a node needs more than 0 cores")
        return self


class Virtualization(Section):
    tenants: Annotated[int, whole(1, MAX_COUNT)] = 5
    ratio: Annotated[float, number(1, MAX_RATIO)] = 3.0
    node: Node = Node()
    nodes: Annotated[int, whole(1, MAX_COUNT)] | None = None
    start: Annotated[str, one_of("start", ("spread", "packed"))] = "spread"
    migration: Annotated[str, one_of("kind of migration", names(Migration))] = "none"
    penalty: Seconds = 60
    use: Annotated[float, number(0.001, MAX_RATIO)] | None = None

    def terms(self) -> Terms:
        return Terms(
            tenants=self.tenants,
            ratio=round(self.ratio * 1000),
            nodes=self.nodes,
            cpu=None if self.node.cpu is None else CPU.parse(self.node.cpu),
            ram=None if self.node.ram is None else MEMORY.parse(self.node.ram),
            gpu=self.node.gpu,
            packed=self.start == "packed",
            migration=Migration[self.migration.upper()].value,
            penalty=TIME.parse(self.penalty),
            use=self.use,
        )


NO_LINKS = "takes no links, since nodes move and have no network of their own"


def may_backfill(placement: object, sections: Iterable[object]) -> bool:
    """`sections` are interference and virtualization, each None if it is not in use."""
    return placement not in PICKS and all(section is None for section in sections)


def check_scheduler(scheduler: Any, section: str | None) -> None:
    placement = scheduler.placement if isinstance(scheduler, SchedulerSettings) else None
    if placement == "affinity" and section != "interference":
        cause = "affinity needs the speeds of classes. Set interference.matrix too."
        raise SettingError(("scheduler", "placement"), cause)
    if placement == "locality" and section == "virtualization":
        cause = "locality plans by the network, which a tenant cannot see. best_fit is the nearest."
        raise SettingError(("scheduler", "placement"), cause)
    if (section or placement in PICKS) and scheduler.dispatch not in DISPATCHES:
        cause = f"plans by ends that {section} moves"
        if not placement:
            cause = f"is a model of its own, and cannot be combined with {section}"
        elif not section:
            cause = f"plans on servers that it expects again, which {placement} does not give"
        raise SettingError(
            ("scheduler", "dispatch"),
            f"{scheduler.dispatch} {cause}. Choose from: {', '.join(DISPATCHES)}.",
        )
    if placement and scheduler.groups != "none":
        if section == "virtualization":
            raise SettingError(("scheduler", "groups"), "a tenant cannot see the hosts' network")
        if placement in PICKS:
            raise SettingError(("scheduler", "groups"), f"{placement} ranks no groups")


def check(
    interference: Interference | None,
    virtualization: Virtualization | None,
    workload: object,
    scheduler: object,
) -> None:
    """What depends on a file is checked when it is read."""
    if interference and virtualization:
        raise SettingError(
            ("virtualization",),
            "cannot be combined with interference, whose speeds were measured on servers that "
            "are not oversubscribed. Set one of the two to null.",
        )
    section = "interference" if interference else "virtualization" if virtualization else None
    check_scheduler(scheduler, section)
    if (classes := getattr(workload, "classes", None)) and not interference:
        cause = f"{quoted(classes)} have no effect without speeds. Set interference.matrix too."
        raise SettingError(("workload", "classes"), cause)
    is_linked = isinstance(workload, Generated) and link_count(workload.links, workload.containers)
    if virtualization and is_linked:
        raise SettingError(("virtualization",), f"{NO_LINKS}. Set workload.links to none.")
