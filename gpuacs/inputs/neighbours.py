"""Checking and completing the inputs of interference and virtualization. Raises InputError."""

from gpuacs.build.leases import Leases, lease
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.scenario.combinations import check_combination
from gpuacs.scenario.neighbours import VirtualizationSettings
from gpuacs.scenario.workload import TraceSettings
from gpuacs.text.header import folded
from gpuacs.text.validation import FieldError
from gpuacs.workload.arrays import Workload
from gpuacs.workload.generator import with_classes
from gpuacs.workload.matrix import Matrix


def drawn_classes(settings: object) -> tuple[str, ...]:
    """Return the classes that `workload.classes` lists for requests to draw from."""
    return getattr(settings, "classes", None) or ()


def has_class_column(workload: Workload) -> bool:
    from gpuacs.text.table import COPIED  # it loads Polars

    columns = (each for group in workload.other_columns.values() for each in group)
    return any(folded(each.name.removeprefix(COPIED)) == "class" for each in columns)


def check_classes(settings: object, traced: Workload | None, matrix: Matrix) -> None:
    """Refuse a class that the matrix lacks, and a trace in which no container would have one."""
    origin, drawn = getattr(settings, "trace", ""), drawn_classes(settings)
    own = traced.class_names if traced else ()
    for where, names in ((origin, own), ("workload.classes", drawn)):
        if missing := [name for name in names if name not in matrix.classes]:
            advice = suggestion(missing[0], matrix.classes)
            raise InputError(
                f"{where}: the class {quoted(missing[0])} is not in interference.matrix. {advice}"
            )
    if traced and traced.requests and not own and not drawn:
        give = "Give them classes"
        if has_class_column(traced):
            give = "A table's class column is only copied. Give the classes in a workload file"
        raise InputError(
            f"{origin}: no container has a class, so interference would slow nothing. {give}, "
            f"or draw some: set workload.classes to {quoted(matrix.classes[:2])}, say."
        )


def classed(workload: Workload, settings: object, matrix: Matrix, seed: int) -> Workload:
    """Return the workload with a class drawn for each request, if the settings ask for that.

    A generated workload that lists no classes draws from all those of the matrix.
    """
    classes = drawn_classes(settings) or (
        () if isinstance(settings, TraceSettings) else matrix.classes
    )
    return with_classes(workload, classes, seed) if classes else workload


def leases_for(settings: VirtualizationSettings, hosts: Datacenter, workload: Workload) -> Leases:
    """Size the tenants' nodes, and place them on the hosts."""
    try:
        check_combination(["virtualization", *["links"] * bool(len(workload.link_min))])
    except FieldError as error:
        raise InputError(str(error)) from None
    try:
        return lease(hosts, workload, settings.lease_settings())
    except ValueError as error:
        raise InputError(f"virtualization.{error}") from None
