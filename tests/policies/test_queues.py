"""A user's queue order."""

import re

import polars as pl
import pytest

import gpuacs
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


def order_of_table(folder, queue, scores=("100", "9", "20")):
    rows = [f"{name},0,10,4,{score}" for name, score in zip((3, 10, 2), scores, strict=True)]
    (folder / "jobs.csv").write_text("\n".join(["id,submit,runtime,cpu,score", *rows]))
    settings = {"datacenter": pool(cpu=4), "workload.trace": folder / "jobs.csv"}
    began = starts(gpuacs.simulate(settings | {"scheduler.queue": queue}))
    return sorted(began, key=began.get)


@pytest.mark.parametrize("scores", [("100", "9", "20"), ("1e2", "", "-0.5")])
def test_numbers_that_would_be_sorted_as_text_are_refused(tmp_path, scores):
    with pytest.raises(InputError, match=re.escape('pl.col("score").cast(float)')):
        order_of_table(tmp_path, pl.col("score"), scores)


def test_a_cast_sorts_by_value_and_words_and_names_sort_as_text(tmp_path, caplog):
    assert order_of_table(tmp_path, pl.col("score").cast(float)) == ["10", "2", "3"]
    assert order_of_table(tmp_path, pl.col("score"), ("b", "c", "1")) == ["2", "3", "10"]
    assert order_of_table(tmp_path, pl.col("request")) == ["10", "2", "3"]
    assert "only copied to the results: score" in caplog.text
