"""What interference and virtualization ask of a scenario's files. Faults are InputErrors."""

from gpuacs.datacenter.table import Datacenter
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.packing.leases import Leases, lease
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.neighbours import NO_LINKS, Virtualization
from gpuacs.scenario.workload import Traced
from gpuacs.workload.classes import with_classes
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.table import Workload


def classed(workload: Workload, scenario: Scenario, matrix: Matrix) -> Workload:
    """A generator that is given no classes draws from all of the matrix."""
    classes, is_traced = getattr(scenario.workload, "classes", None), isinstance(scenario.workload, Traced)
    origin = getattr(scenario.workload, "trace", "")
    for where, names in ((origin, workload.class_names), ("workload.classes", classes or ())):
        if missing := [name for name in names if name not in matrix.classes]:
            advice = suggestion(missing[0], matrix.classes)
            raise InputError(
                f"{where}: the class {quoted(missing[0])} is not in interference.matrix. {advice}"
            )
    if classes or not is_traced:
        return with_classes(workload, classes or matrix.classes, scenario.seed)
    if workload.requests and not workload.class_names:
        raise InputError(
            f"{origin}: no container has a class, so interference would slow nothing. Give them "
            f"classes, or draw some: set workload.classes to {quoted(matrix.classes[:2])}, say."
        )
    return workload


def leases_for(settings: Virtualization, site: Datacenter, workload: Workload) -> Leases:
    if len(workload.link_min):
        raise InputError(f"virtualization: {NO_LINKS}, but the workload's requests have some")
    try:
        return lease(site, workload, settings.terms())
    except ValueError as error:
        raise InputError(f"virtualization.{error}") from None
