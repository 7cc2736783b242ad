"""The `workload` section: the generator, or a trace."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.generated import Generated as Generated
from gpuacs.scenario.traces import TRACE_KEYS
from gpuacs.scenario.traces import Traced as Traced
from gpuacs.workload.frames import is_polars


def by_source(given: Any) -> Any:
    if is_polars(given):
        given = {"trace": given}
    keys = given if isinstance(given, dict) else {}
    if isinstance(given, Traced) or "trace" in keys:
        return Traced.model_validate(given)
    if stray := [key for key in keys if key in TRACE_KEYS]:
        cause = "is a setting of a trace, but this workload is generated. Set workload.trace too."
        raise SettingError((stray[0],), cause)
    return Generated.model_validate(given)


WorkloadSettings = Annotated[Generated | Traced, BeforeValidator(by_source)]
