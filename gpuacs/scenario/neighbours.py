"""The sections `interference` and `virtualization`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, PlainValidator, model_validator

from gpuacs.build.leases import MAX_RATIO, LeaseSettings
from gpuacs.engine.codes import Migration
from gpuacs.errors import suggestion
from gpuacs.scenario.fields import (
    Cores,
    Memory,
    Seconds,
    Section,
    absolute_path,
    number,
    one_of,
    whole,
)
from gpuacs.scenario.scheduler import names
from gpuacs.text.document import as_name
from gpuacs.text.units import CPU, MAX_GPUS, MEMORY, TIME
from gpuacs.text.validation import FieldError
from gpuacs.workload.matrix import BUILT_IN, Matrix
from gpuacs.workload.speeds import speed_of

MAX_COUNT = 2**19  # of tenants, or of a tenant's nodes


def row_of(name: str, given: Any) -> dict[str, float]:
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


class InterferenceSettings(Section):
    matrix: Annotated[Any, PlainValidator(matrix_source), PlainSerializer(spelled)] = "gavel_v100"
    gpu: Annotated[str, BeforeValidator(as_name)] | None = None  # in Gavel's file

    @property
    def given(self) -> Matrix | None:
        """None if it is in a file."""
        return self.matrix if isinstance(self.matrix, Matrix) else BUILT_IN.get(self.matrix)

    @model_validator(mode="after")
    def gpu_is_of_a_file(self) -> Self:
        if self.gpu and self.given:
            raise FieldError(("gpu",), "chooses from Gavel's file, but the matrix is not a file")
        return self


class NodeSettings(Section):
    cpu: Cores | None = None
    ram: Memory | None = None
    gpu: Annotated[int, whole(0, MAX_GPUS)] = 0

    @model_validator(mode="after")
    def has_cores(self) -> Self:
        if self.cpu == 0:
            raise FieldError(("cpu",), "a node needs more than 0 cores")
        return self


class VirtualizationSettings(Section):
    tenants: Annotated[int, whole(1, MAX_COUNT)] = 5
    ratio: Annotated[float, number(1, MAX_RATIO)] = 3.0
    node: NodeSettings = NodeSettings()
    nodes: Annotated[int, whole(1, MAX_COUNT)] | None = None
    start: Annotated[str, one_of("start", ("spread", "packed"))] = "spread"
    migration: Annotated[str, one_of("kind of migration", names(Migration))] = "none"
    penalty: Seconds = 60
    use: Annotated[float, number(0.001, MAX_RATIO)] | None = None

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
