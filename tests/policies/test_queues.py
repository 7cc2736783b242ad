"""A user's queue order."""

import re

import polars as pl
import pytest

from gpuacs import InputError
from tests.cases import job, pool, simulate, starts

JOBS = [
    job("A", 0, 3, cpu=3),
    job("B", 0, 1, cpu=4, deadline=90),
    job("C", 0, 2, cpu=3, ram="2GB"),
    job("D", 0, 2, cpu=4, deadline=50),
]


def order(queue, **scheduler):
    began = starts(simulate(pool(cpu=4), JOBS, queue=queue, **scheduler))
    return "".join(sorted(began, key=began.get))


def nearest(requests, to):
    return (requests["walltime"] - to).abs().to_numpy()


@pytest.mark.parametrize(
    ("queue", "expected"),
    [
        (pl.col("walltime") * pl.col("cpu_min"), "BCDA"),
        (pl.col("deadline"), "DBAC"),
        ([-pl.col("cpu_max"), -pl.col("walltime")], "DBAC"),
        (lambda requests: requests["request"] != "C", "CABD"),
        (lambda requests: [-pl.col("ram_min_gb"), requests["walltime"]], "CBDA"),
        (lambda requests: [3, 2, 1, 0], "DCBA"),
    ],
)
def test_the_least_key_goes_first_nulls_last_and_ties_by_arrival(queue, expected):
    assert order(queue) == expected


def test_a_function_takes_parameters():
    assert order(nearest, parameters={"to": 2}) == "CDAB"


@pytest.mark.parametrize(
    ("queue", "message"),
    [
        (pl.col("runtime"), "The columns are request, submit, walltime"),
        (pl.col("gpu") / 0, "gives NaN for request A"),
        (pl.col("walltime").sum(), "gives 1 keys for 4 requests"),
        (lambda requests: requests.sort("walltime"), "is a DataFrame, not an expression"),
        (nearest, "to has no default. Set scheduler.parameters.to"),
        (lambda: 0, "a queue function takes requests"),
    ],
)
def test_what_is_no_order_is_refused(queue, message):
    with pytest.raises(InputError, match=re.escape(message)):
        order(queue)
