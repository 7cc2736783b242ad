"""Local clocks, from the IANA time zones. Times are floats of microseconds since 1970."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from gpuacs.errors import quoted, suggestion
from gpuacs.text.tally import Mask

Float64s = NDArray[np.float64]

EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
MINUTE, WEEK = timedelta(minutes=1), timedelta(weeks=1)
LAST_WEEK = 130 * 52  # about the year 2100: a later date is a placeholder


class ClockChange(NamedTuple):
    """A change of a time zone's clocks, as for summer time."""

    at: int  # what the clocks showed as they changed
    shift: int  # negative if they went back

    @property
    def day(self) -> str:
        return f"{EPOCH + self.at * MICROSECOND:%Y-%m-%d}"


@dataclass(frozen=True)
class Clock:
    """A zone's clock over some weeks. The default is UTC."""

    offset: int = 0  # from UTC, at first
    changes: tuple[ClockChange, ...] = ()

    def bounds(self, local: Float64s) -> tuple[Float64s, Float64s]:
        """Convert local times to their earliest and latest UTC, which differ in a repeated hour."""
        at, shift = np.array(self.changes, np.float64).reshape(-1, 2).T
        offsets = self.offset + np.append(0, np.cumsum(shift))
        earliest = local - offsets[np.searchsorted(at + np.maximum(shift, 0), local, "right")]
        return earliest, local - offsets[np.searchsorted(at + shift, local, "right")]

    def skips(self, local: Float64s) -> Mask:
        """Return whether each local time is in an hour that the clocks skipped."""
        gaps = [end for at, shift in self.changes if shift > 0 for end in (at, at + shift)]
        is_inside: Mask = np.searchsorted(np.array(gaps, np.float64), local, "right") % 2 == 1
        return is_inside


@cache
def zone_names() -> dict[str, str]:
    """Return the zones' names by their lower case, without the machine's own `localtime`."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"} | {"UTC"})}


def zone_name(given: object) -> str:
    """Return a time zone's proper name, or raise a ValueError that suggests one."""
    names = zone_names()
    if isinstance(given, str) and given.lower() in names:
        return names[given.lower()]
    cities = {lower.rpartition("/")[2]: name for lower, name in names.items()}
    advice = suggestion(cities.get(str(given).replace(" ", "_").lower(), given), names.values())
    advice = "" if advice.startswith("Choose") else f". {advice}"
    raise ValueError(f"{quoted(given)} is not a time zone such as Europe/Stockholm{advice}")


def weeks_around(local: Float64s) -> range:
    """Return the weeks since 1970 that these times span."""
    known = np.clip(local[~np.isnan(local)] // (WEEK // MICROSECOND), 0, LAST_WEEK)
    return range(int(known.min()), int(known.max()) + 2) if len(known) else range(1)


def changes_in(zone: ZoneInfo, moments: list[datetime]) -> Iterator[ClockChange]:
    """Find a zone's clock changes between weekly moments by bisection, as zoneinfo lists none."""
    offsets = [zone.utcoffset(moment) or timedelta() for moment in moments]
    for low, (before, after) in zip(moments, pairwise(offsets), strict=False):
        if before != after:
            high = low + WEEK
            while high - low > MINUTE:
                middle = low + (high - low) // MINUTE // 2 * MINUTE
                low, high = (middle, high) if zone.utcoffset(middle) == before else (low, middle)
            shift = (after - before) // MICROSECOND  # a skipped hour counts as before the change
            yield ClockChange((high - EPOCH) // MICROSECOND - max(shift, 0), shift)


def clocks_over(weeks: range, zones: list[str]) -> Iterator[Clock]:
    """Yield each zone's clock over some weeks."""
    moments = [EPOCH + week * WEEK for week in range(weeks.start - 1, weeks.stop + 1)]
    for zone in map(ZoneInfo, zones):
        offset = zone.utcoffset(moments[0]) or timedelta()
        yield Clock(offset // MICROSECOND, tuple(changes_in(zone, moments)))


def clock_of(zone: str, local: Float64s) -> Clock:
    """Return a zone's clock over the span of some local times."""
    return Clock() if zone == "UTC" else next(clocks_over(weeks_around(local), [zone]))


@lru_cache(maxsize=4)
def changing_clocks(weeks: range) -> list[Clock]:
    """Return a clock for each way in which any zone changed in those weeks, commonest first."""
    alike = defaultdict(list)
    for clock in clocks_over(weeks, [name for name in zone_names().values() if name != "UTC"]):
        if clock.changes:
            alike[clock.changes].append(clock)
    return [group[0] for group in sorted(alike.values(), key=len, reverse=True)]
