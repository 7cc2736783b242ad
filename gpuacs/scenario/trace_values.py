"""Checking the values of a trace's settings: its source, columns, window, split and fill."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from gpuacs.errors import quoted
from gpuacs.formats.workloads.trace import Origin, Paths
from gpuacs.scenario.fields import (
    NAME,
    NULL,
    TRUTH,
    Parser,
    Schema,
    Seconds,
    absolute_path,
    alternatives,
    amount,
    any_of,
    are_paths,
    array,
    errors_at,
    named,
    number,
    one_of,
    whole_seconds,
)
from gpuacs.text.document import as_name
from gpuacs.text.header import MAX_COLUMNS
from gpuacs.text.units import TIME, TRUTHS
from gpuacs.workload.inline_frame import InlineFrame, as_frame, is_polars
from gpuacs.workload.splitting import PATTERNS


def origin(given: Any) -> Origin:
    """Validate where a trace comes from: a path, several paths or a Polars frame."""
    if isinstance(given, InlineFrame) or is_polars(given):
        return given if isinstance(given, InlineFrame) else as_frame(given)
    if are_paths(given):
        paths = Paths(dict.fromkeys(map(absolute_path, given)))
        return paths if len(paths) > 1 else paths[0]
    if hasattr(given, "columns"):
        raise ValueError("is a frame, but not of Polars. Convert it, as polars.from_pandas does.")
    return absolute_path(given)


def spelled_origin(given: Origin) -> str | list[str]:
    return list(given) if isinstance(given, Paths) else str(given)


@dataclass(frozen=True)
class Columns:
    """The titles of a table without a header, or else a map from our names to a table's own."""

    titles: tuple[str, ...] = ()
    mapped: tuple[tuple[str, str | None], ...] = ()

    def spelled(self) -> list[str] | dict[str, str | None]:
        return list(self.titles) or dict(self.mapped)


def named_columns(given: Any) -> Columns | None:
    from gpuacs.formats.workloads.plain.columns import meaning_of

    if isinstance(given, Columns | None):
        return given
    if isinstance(given, Mapping):
        mapped: dict[str, tuple[str, str | None]] = {}
        for key, title in sorted((str(key), title) for key, title in given.items()):
            with errors_at(key):
                if (quantity := meaning_of(key).quantity) in mapped:
                    raise ValueError(f"gives the same as {mapped[quantity][0]}")
                mapped[quantity] = key, None if title is None else as_name(title)
        return Columns(mapped=tuple(mapped.values())) if mapped else None
    titles = given.split(",") if isinstance(given, str) else given
    if not isinstance(titles, list | tuple) or not 2 <= len(titles) <= MAX_COLUMNS:
        raise ValueError(
            f"{quoted(given)} is neither a list of a table's columns, nor a map such as "
            "{submit: arrived, ram_gb: memory}"
        )
    return Columns(tuple(as_name(title).partition("%")[0].strip() for title in titles))  # JobID%20


def describe_columns(schema: Schema) -> None:
    """Fill in the JSON Schema of `columns`. This waits for a caller, since it loads Polars."""
    from gpuacs.formats.workloads.plain.columns import QUANTITIES

    ours = "|".join(
        alternatives(words.split()) + f"(?:_{alternatives(units)})?" * bool(units)
        for words, units in QUANTITIES.values()
    ).replace("_", "_?")
    # A spelling such as "RAM (GB)" goes unchecked.
    mapped = named(any_of(NAME.schema, NULL), f"(?:{ours}|.*[^a-z_].*)")
    schema |= any_of(mapped, array(NAME.schema, 2), {"type": "string", "pattern": ","}, NULL)


def time_window(given: Any) -> tuple[Any, Any]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise ValueError(f"{quoted(given)} is not [from, until], as in [7d, 14d] or [7d, null]")
    opens, closes = TIME.parse(given[0] or 0), None if given[1] is None else TIME.parse(given[1])
    if closes is not None and closes <= opens:
        raise ValueError(f"{quoted(given)} ends no later than it begins")
    return TIME.spell(opens), None if closes is None else TIME.spell(closes)


LIMIT = whole_seconds(1)
PATTERN = one_of("way to split jobs", PATTERNS)


def split_pattern(given: Any) -> str | None:
    """Validate `split`, where true means unlinked and false means none."""
    if (wanted := TRUTHS.get(str(given).lower())) is not None or given is None:
        return "unlinked" if wanted else None
    return str(PATTERN.parse(given))


OFFERED = number(0.001, 100)


def fill_test(given: Any) -> float | str | None:
    if given is None or given == "as_listed":
        return given if given is None else str(given)
    try:
        return float(OFFERED.parse(given))
    except ValueError:
        cause = "is neither as_listed, nor a share of the GPUs from 0.001 to 100, such as 1.3"
        raise ValueError(f"{quoted(given)} {cause}") from None


Window = Annotated[
    tuple[Seconds, Seconds | None],
    Parser(time_window, array(any_of(amount(TIME).schema, NULL), 2, 2)),
]
Split = Annotated[str | None, Parser(split_pattern, any_of(PATTERN.schema, TRUTH.schema, NULL))]
Fill = Annotated[
    float | str | None, Parser(fill_test, any_of(OFFERED.schema, {"const": "as_listed"}, NULL))
]
DecimalMark = Annotated[str, one_of("decimal mark", ("point", "comma"))]
