"""A quantity that changes over time in steps: the carbon intensity or the price of electricity."""

from functools import cached_property

import numpy as np

from gpuacs.engine.codes import END_OF_TIME
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.records import record


@record(frozen=True)
class StepSeries:
    """`value[i]` holds from `time[i]` until `time[i + 1]`. The last time is the series' end."""

    name: str  # for an error: the setting's key and the file, as in "energy.carbon: nl.parquet"
    time: Int64s  # microseconds on the run's clock, ascending; they may be negative
    value: Float64s  # for each kWh: grams, or money

    @classmethod
    def constant(cls, name: str, value: float) -> "StepSeries":
        return cls(name, np.array([-1, END_OF_TIME], np.int64), np.array([value], np.float64))

    @cached_property
    def area(self) -> Float64s:
        """The series' integral from its beginning until each of its times."""
        return np.append(0.0, np.cumsum(self.value * np.diff(self.time)))

    def integral(self, start: Int64s, end: Int64s) -> Float64s:
        """Return the integral over each of some periods, which the series must cover."""
        first, last = (np.searchsorted(self.time[1:-1], each, "right") for each in (start, end))
        head = self.value[first] * (np.minimum(end, self.time[first + 1]) - start)
        rest = self.area[last] - self.area[first + 1] + self.value[last] * (end - self.time[last])
        return np.asarray(head + np.where(last > first, rest, 0.0))
