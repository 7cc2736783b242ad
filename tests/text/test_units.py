import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuacs.text.units import BANDWIDTH, CPU, MEMORY, TIME


@pytest.mark.parametrize(
    ("dimension", "value", "expected"),
    [
        (CPU, 0.1, 100),
        (CPU, "500m", 500),
        (CPU, "2 cores", 2000),
        (MEMORY, "250MB", 250 * 10**6),
        (MEMORY, "1.5 GiB", 3 * 2**29),
        (MEMORY, "4Gi", 2**32),
        (MEMORY, "256gb", 256 * 10**9),
        (MEMORY, 0, 0),
        (BANDWIDTH, "0.16Mbps", 160_000),
        (BANDWIDTH, "10 Gbit/s", 10**10),
        (TIME, "90min", 5400 * 10**6),
        (TIME, "2h", 7200 * 10**6),
        (TIME, 1700000000.000001, 1700000000_000001),
        (TIME, 1e-6, 1),
    ],
)
def test_amounts_become_exact_integers(dimension, value, expected):
    assert dimension.parse(value) == expected


@pytest.mark.parametrize(
    ("dimension", "value", "cause"),
    [
        (MEMORY, 256, "needs a unit"),
        (MEMORY, -5, "negative"),
        (MEMORY, "256G", "ambiguous"),
        (MEMORY, "4Gb", "bits"),
        (MEMORY, "1,5GB", "decimal point"),
        (MEMORY, "1Gbps", "unknown unit"),
        (BANDWIDTH, "10MB/s", "bytes"),
        (TIME, "5m", "min for minutes"),
        (TIME, "1e999", "above the limit"),
        (CPU, 0.0001, "below the smallest"),
        (CPU, -1, "negative"),
        (CPU, True, "not an amount"),
        (CPU, float("nan"), "not an amount"),
        (CPU, [1], "not an amount"),
    ],
)
def test_a_doubtful_amount_is_refused_with_its_cause(dimension, value, cause):
    with pytest.raises(ValueError, match=cause):
        dimension.parse(value)


@settings(derandomize=True, database=None)
@given(st.sampled_from([CPU, MEMORY, BANDWIDTH, TIME]), st.integers(0, 10**14))
def test_a_spelled_amount_reads_back(dimension, amount):
    assert dimension.parse(dimension.spell(amount)) == amount
