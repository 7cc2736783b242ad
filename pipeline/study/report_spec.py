"""What a study asks of its report: a metric to rank by, a baseline, and published values."""

from dataclasses import dataclass

from gpuacs.errors import quoted
from gpuacs.text.document import Place
from pipeline.study.names import NameIndex
from pipeline.study.settings import PublishedSettings


@dataclass(frozen=True)
class Published:
    source: str
    values: dict[str, dict[str, float]]  # by configuration, then by metric


@dataclass(frozen=True)
class ReportSpec:
    metric: str | None = None
    baseline: str | None = None
    published: Published | None = None


def published_for(
    given: PublishedSettings | None, place: Place, declared: NameIndex, running: NameIndex
) -> Published | None:
    """Match published values to the configurations that run.

    Args:
        given: The study's `published` section.
        place: Where that section is, for errors.
        declared: The configurations of the study as written. Each entry must match just one.
        running: The configurations that options and exclusions leave.
    """
    if given is None:
        return None
    by_name = {}
    for pattern, values in given.values.items():
        at = place.at("values", pattern)
        name, *others = sorted(declared.require(pattern, at))
        if others:
            both = f"{quoted(name)} and {quoted(others[0])}"
            raise at.error(f"fits more than one configuration, such as {both}")
        if name in by_name:
            raise at.error(f"gives {quoted(name)} values for the second time")
        by_name[name] = values
    kept = {name: values for name, values in by_name.items() if name in running.known}
    return Published(given.source, kept) if kept else None
