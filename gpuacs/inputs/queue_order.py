"""A user's own queue order: keys that a Polars expression or a function gives the requests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.codes import WHOLE_GPU
from gpuacs.engine.language import Int64s
from gpuacs.errors import InputError
from gpuacs.policies.code import PolicyCode, cause_of
from gpuacs.scale import CORE, GB, MBPS, SECOND
from gpuacs.workload.arrays import NO_DEADLINE, Workload, group_sums
from gpuacs.workload.schema import known_in_advance, with_other_columns


def bandwidths_of(workload: Workload) -> tuple[Int64s, Int64s]:
    """Return each request's minimum and maximum bandwidth, summed over its links or its VMs."""
    least = group_sums(workload.link_min, workload.first_link)
    most = group_sums(workload.link_max, workload.first_link)
    if profiles := workload.profiles:
        jobs = np.flatnonzero(np.diff(profiles.first_option))
        vms = np.diff(workload.first_container)[jobs]
        least[jobs] = vms * profiles.bandwidth[profiles.first_option[jobs]]
        most[jobs] = vms * profiles.bandwidth[profiles.first_option[jobs + 1] - 1]
    return least, most


def requests_of(workload: Workload) -> pl.DataFrame:
    """Return the frame that a queue order sees. It has no runtime, which no scheduler knows."""

    def summed(amounts: Int64s) -> Int64s:
        return group_sums(amounts, workload.first_container)

    gpu: Any = summed(workload.gpu)
    if workload.gpu_share is not None and workload.gpu_share.any():
        gpu = gpu + summed(workload.gpu_share) / WHOLE_GPU
    least, most = bandwidths_of(workload)
    deadline = np.where(workload.deadline == NO_DEADLINE, np.nan, workload.deadline / SECOND)
    ours = pl.DataFrame(
        {
            "request": pl.Series(workload.request_names).cast(pl.String),
            "submit": workload.submit / SECOND,
            "walltime": workload.walltime / SECOND,
            "deadline": pl.Series(deadline, nan_to_null=True),
            "containers": np.diff(workload.first_container),
            "pods": np.diff(workload.first_pod),
            "links": np.diff(workload.first_link),
            "cpu_min": summed(workload.cpu_min) / CORE,
            "cpu_max": summed(workload.cpu_max) / CORE,
            "ram_min_gb": summed(workload.ram_min) / GB,
            "ram_max_gb": summed(workload.ram_max) / GB,
            "gpu": gpu,
            "bandwidth_min_mbps": least / MBPS,
            "bandwidth_max_mbps": most / MBPS,
        }
    )
    if profiles := workload.profiles:
        is_elastic = pl.Series(np.diff(profiles.first_option) > 0)
        vms = pl.when(is_elastic).then(pl.col("containers"))
        ours = ours.with_columns(reward=pl.Series(profiles.reward), vms=vms)
    return with_other_columns(ours, known_in_advance(workload), ["runtime"])


def is_numbers_as_text(key: pl.Series) -> bool:
    if key.dtype not in (pl.String, pl.Categorical):
        return False
    numbers = key.drop_nulls().cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return len(numbers) > 0 and not numbers.fill_nan(None).has_nulls()


def check_not_text(key: pl.Series, requests: pl.DataFrame) -> None:
    """Refuse numbers that would be sorted as text. The requests' names are meant as text."""
    is_names = key.name in ("request", "") and key.equals(requests["request"])
    if not is_names and is_numbers_as_text(key):
        column = f'pl.col("{key.name}")' if key.name in requests.columns else "key"
        column += ".cast(str)" * (key.dtype != pl.String) + ".cast(float)"
        raise ValueError(
            "gives a key of numbers that are text, so 100 would come before 20. "
            f"Sort by their values with {column}."
        )


def keys_of(requests: pl.DataFrame, given: Any) -> list[pl.Series]:
    """Turn what a queue order returned into columns to sort by, and check them."""
    kinds = pl.Expr, pl.Series, np.ndarray
    several = isinstance(given, list | tuple) and given and isinstance(given[0], kinds)
    keys = []
    for each in given if several else [given]:
        if isinstance(each, pl.Expr):
            keys += requests.select(each).get_columns()
        elif isinstance(each, pl.Series | np.ndarray | list):
            keys.append(pl.Series(each))
        else:
            raise TypeError(f"the result is a {type(each).__name__}, not an expression or a column")
    for key in keys:
        if len(key) != len(requests):
            raise ValueError(f"gives {len(key):,} keys for {len(requests):,} requests")
        if key.dtype.is_float() and key.is_nan().any():
            raise ValueError(f"gives NaN for request {requests['request'].filter(key.is_nan())[0]}")
        check_not_text(key, requests)
    return keys


def request_order(workload: Workload, code: PolicyCode, values: Mapping[str, Any]) -> Int64s:
    """Run a queue order, and return the requests' numbers in that order.

    The least key comes first and nulls come last. Ties keep the order of arrival.
    """
    requests = requests_of(workload)
    if requests.is_empty():
        return np.zeros(0, np.int64)
    try:
        order = code.value()
        keys = keys_of(requests, order(requests, **values) if callable(order) else order)
        keyed = pl.DataFrame({str(number): key for number, key in enumerate(keys)})
        ranked = keyed.with_row_index().sort(keyed.columns, nulls_last=True, maintain_order=True)
    except Exception as error:  # the user's code may raise anything
        cause = cause_of(error)
        if isinstance(error, pl.exceptions.ColumnNotFoundError):
            cause = f"{cause.partition(';')[0]}. The columns are {', '.join(requests.columns)}."
        raise InputError(f"{code.location_of(error)}: {cause}") from None
    return ranked["index"].to_numpy().astype(np.int64)
