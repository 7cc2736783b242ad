"""Parsing one entry of an interference matrix."""

from gpuacs.errors import quoted
from gpuacs.text.units import plain_number

SLOWEST = 0.001  # so that the costs of any number of neighbours add up within 64 bits


def speed_of(value: object) -> float:
    """Parse a relative speed: from SLOWEST to 1, or 0 for classes that cannot share a server."""
    try:
        speed = float(plain_number(value, 0, 1))
    except ValueError:
        speed = None
    if speed is None or 0 < speed < SLOWEST:
        raise ValueError(
            f"{quoted(value)} is not a speed. Give a share of the speed alone, from {SLOWEST} "
            "to 1, or 0 for a pair that cannot share a server."
        )
    return speed + 0.0  # not -0.0
