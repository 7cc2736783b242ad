"""`workload.classes`, which generators and traces share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializerFunctionWrapHandler, model_serializer

from gpuacs.errors import quoted
from gpuacs.scenario.fields import Section
from gpuacs.text.document import as_name
from gpuacs.workload.matrix import MAX_CLASSES


def class_list(given: Any) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = given if isinstance(given, list | tuple) else [given]
    if not 0 < len(names) <= MAX_CLASSES:
        raise ValueError(f"{quoted(given)} is not a list of 1 to {MAX_CLASSES:,} classes")
    return tuple(map(as_name, names))


Classes = Annotated[tuple[str, ...] | None, BeforeValidator(class_list)]


class Classed(Section):
    @model_serializer(mode="wrap")
    def without_unused_classes(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So a scenario that has none keeps its hash."""
        return {key: value for key, value in serialise(self).items() if key != "classes" or value}
