"""The `workload` section: a generator, or a trace."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gpuacs.scenario.elastic_jobs import DrawnJobs, ElasticJobs, SwimJobs, is_swim
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.generated import Generated as Generated
from gpuacs.scenario.traces import TRACE_KEYS
from gpuacs.scenario.traces import Traced as Traced
from gpuacs.workload.fitted import FITS
from gpuacs.workload.inline_frame import is_polars

FORCED = "format", "swim"


def names_swim(keys: dict[str, Any]) -> bool:
    """A SWIM trace has no runtimes, so it is always an input of the elastic generator."""
    if keys.get("generator") == "elastic" or keys.get("format") == "swim":
        return True
    return not (keys.get("format") or keys.get("columns")) and is_swim(keys["trace"])


def by_source(given: Any) -> Any:
    if isinstance(given, ElasticJobs | Fitted):
        return given
    if is_polars(given):
        given = {"trace": given}
    keys = given if isinstance(given, dict) else {}
    if "trace" in keys and names_swim(keys):
        return SwimJobs.model_validate({k: v for k, v in keys.items() if (k, v) != FORCED})
    if isinstance(given, Traced) or "trace" in keys:
        return Traced.model_validate(given)
    if stray := [key for key in keys if key in TRACE_KEYS]:
        cause = "is a setting of a trace, but this workload is generated. Set workload.trace too."
        raise SettingError((stray[0],), cause)
    if str(keys.get("generator")) in FITS:
        return Fitted.model_validate(given)
    return (DrawnJobs if keys.get("generator") == "elastic" else Generated).model_validate(given)


WorkloadSettings = Annotated[
    Generated | Traced | DrawnJobs | SwimJobs | Fitted, BeforeValidator(by_source)
]
