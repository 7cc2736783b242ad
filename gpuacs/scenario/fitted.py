"""The settings of a synthetic stand-in for a trace."""

from typing import Annotated, ClassVar

from gpuacs.scenario.classes import Classes
from gpuacs.scenario.fields import Section, one_of, whole
from gpuacs.scenario.generated import Generated
from gpuacs.workload.arrays import MAX_ROWS, Workload
from gpuacs.workload.fitted import FITS, generate


class Fitted(Section):
    misplaced: ClassVar = dict.fromkeys(
        Generated.model_fields, "is a setting of the containers generator. This one is fitted."
    ) | {"requests": "is that of the trace that this generator is fitted to. Set max_requests."}

    generator: Annotated[str, one_of("generator", FITS)]
    max_requests: Annotated[int, whole(0, MAX_ROWS)] | None = None
    classes: Classes = None

    def build(self, seed: int) -> Workload:
        fit = FITS[self.generator]
        most = fit.requests if self.max_requests is None else self.max_requests
        return generate(fit, min(most, fit.requests), seed)
