"""`workload.classes`, which generators and traces share."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gpuacs.errors import quoted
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
