"""The sections `interference` and `virtualization`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from gpuacs.build.leases import MAX_RATIO, LeaseSettings
from gpuacs.engine.codes import Migration
from gpuacs.errors import suggestion
from gpuacs.scenario.fields import (
    NAME,
    TEXT,
    Cores,
    Gpus,
    Memory,
    Seconds,
    Section,
    absolute_path,
    any_of,
    named,
    number,
    one_of,
    setting,
    whole,
)
from gpuacs.scenario.scheduler import names
from gpuacs.storage.urls import local_file
from gpuacs.text.document import as_name
from gpuacs.text.units import CPU, MEMORY, TIME
from gpuacs.text.validation import FieldError
from gpuacs.workload.matrix import BUILT_IN, Matrix
from gpuacs.workload.speeds import speed_of

MAX_COUNT = 2**19  # of tenants, or of a tenant's nodes


def row_of(name: str, given: Any) -> dict[str, float]:
    """Validate one class's speeds beside each other class."""
    if not isinstance(given, Mapping):
        raise FieldError((name,), "needs a speed beside each class, as in {a: 0.5, b: 1}")
    row = {}
    for beside, speed in given.items():
        try:
            row[as_name(beside)] = speed_of(speed)
        except ValueError as error:
            raise FieldError((name, str(beside)), str(error)) from None
    return row


def matrix_source(given: Any) -> Matrix | str:
    """Validate a matrix that is given in place, by a built-in name or by a path."""
    if isinstance(given, Mapping):
        return Matrix.of({as_name(name): row_of(str(name), row) for name, row in given.items()})
    if isinstance(given, Matrix) or (isinstance(given, str) and given in BUILT_IN):
        return given
    if not os.path.lexists(local_file(path := absolute_path(given))):
        advice = suggestion(os.path.basename(path), BUILT_IN)  # noqa: PTH119
        raise ValueError(f"{path}: there is no such file, nor a built-in matrix. {advice}")
    return path


def spelled(matrix: Matrix | str) -> Any:
    return matrix.rows() if isinstance(matrix, Matrix) else matrix


SPEED = number(0, 1).schema
ROW = any_of(named(SPEED), SPEED)  # a speed stands alone under a dotted key, such as a.b
MatrixSource = Annotated[
    Any,
    PlainValidator(matrix_source),
    PlainSerializer(spelled),
    WithJsonSchema(any_of({"type": "string", "enum": list(BUILT_IN)}, TEXT, named(ROW))),
]


class InterferenceSettings(Section):
    matrix: MatrixSource = setting(
        "gavel_v100",
        "Each class's speed beside each other class: a built-in matrix, a file or rows in place.",
    )
    gpu: Annotated[str, NAME] | None = setting(
        None, "Which GPU's figures to take from Gavel's file. The default is v100."
    )

    @property
    def given(self) -> Matrix | None:
        """The matrix, or None if it must be read from a file."""
        return self.matrix if isinstance(self.matrix, Matrix) else BUILT_IN.get(self.matrix)

    @model_validator(mode="after")
    def gpu_is_of_a_file(self) -> Self:
        if self.gpu and self.given:
            raise FieldError(("gpu",), "chooses from Gavel's file, but the matrix is not a file")
        return self


class NodeSettings(Section):
    cpu: Cores | None = setting(
        None, "A node's cores. By default it has those of the smallest host."
    )
    ram: Memory | None = setting(
        None, "A node's memory. By default it has the most that lets every host reach the ratio."
    )
    gpu: Gpus = setting(0, "A node's GPUs.")

    @model_validator(mode="after")
    def has_cores(self) -> Self:
        if self.cpu == 0:
            raise FieldError(("cpu",), "a node needs more than 0 cores")
        return self


class VirtualizationSettings(Section):
    tenants: Annotated[int, whole(1, MAX_COUNT)] = setting(
        5, "How many tenants there are. Requests are dealt to them in turn."
    )
    ratio: Annotated[float, number(1, MAX_RATIO)] = setting(
        3.0, "The most virtual cores that a host may have for each real one."
    )
    node: NodeSettings = setting(NodeSettings(), "The size of every node, which is a tenant's VM.")
    nodes: Annotated[int, whole(1, MAX_COUNT)] | None = setting(
        None, "How many nodes each tenant has."
    )
    start: Annotated[str, one_of("start", ("spread", "packed"))] = setting(
        "spread",
        "Whether the nodes begin spread over the hosts, or packed into one host after another.",
    )
    migration: Annotated[str, one_of("kind of migration", names(Migration))] = setting(
        "none", "What moves off an overloaded host."
    )
    penalty: Seconds = setting(
        60, "How long a migration pauses what it moves, for each 4GB of memory."
    )
    use: Annotated[float, number(0.001, MAX_RATIO)] | None = setting(
        None,
        "Takes as hosts only the fewest servers that the mean demand fills to at most this share.",
    )

    def lease_settings(self) -> LeaseSettings:
        return LeaseSettings(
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
