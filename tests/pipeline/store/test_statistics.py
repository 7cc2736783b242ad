import polars as pl
import pytest

from gpuacs.results.metrics import REPORTED
from pipeline.store.statistics import summarise


def summary_of(**groups):
    rows = [
        {"configuration": name, "seed": 1, "status": "failed" if value is None else "ok"}
        | dict.fromkeys(REPORTED, value)
        for name, values in groups.items()
        for value in values
    ]
    table = summarise(pl.DataFrame(rows, schema_overrides=dict.fromkeys(REPORTED, pl.Float64)))
    return table.select("runs_ok", "utility_mean", "utility_ci_low", "utility_ci_high").rows()


def test_intervals_are_students_for_the_runs_that_finished():
    # Tables give t = 4.3027 for 2 degrees of freedom and 12.7062 for 1.
    three, two = summary_of(z=[1.0, 2.0, 3.0], a=[1.0, None, 3.0])
    assert three == pytest.approx((3, 2, 2 - 4.3027 / 3**0.5, 2 + 4.3027 / 3**0.5), abs=1e-4)
    assert two == pytest.approx((2, 2, 2 - 12.7062, 2 + 12.7062), abs=1e-4)


def test_one_value_has_no_interval_and_none_has_no_mean():
    assert summary_of(a=[5.0], b=[None]) == [(1, 5, None, None), (0, None, None, None)]
