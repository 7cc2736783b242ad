"""The tables in whole units, joined to one another."""

from dataclasses import dataclass

import polars as pl

from gpuacs.audit.amounts import Ints, in_whole_units
from gpuacs.audit.files import Files


@dataclass(frozen=True)
class Schedule:
    """Requests gain `row`, `accepted` and `time` (of the decision), and their members copy those.

    Links gain `source_server` and `target_server`, and `source_found` and `target_found`.
    Whatever a row's names do not lead to is null.
    """

    requests: pl.DataFrame
    containers: pl.DataFrame
    links: pl.DataFrame
    servers: pl.DataFrame
    network: pl.DataFrame
    timeline: pl.DataFrame


def ints(table: pl.DataFrame, name: str) -> Ints:
    return table[name].cast(pl.Int64).to_numpy()


def look_up(table: pl.DataFrame, index: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """A repeated key counts once, or damaged names could multiply the rows without bound."""
    single = index.unique(keys, keep="first")
    return table.hstack(
        table.select(keys).join(single, on=keys, how="left", maintain_order="left").drop(keys)
    )


def schedule_of(files: Files) -> Schedule:
    tables = {name: in_whole_units(table) for name, table in files.tables.items()}
    requests = (
        tables.pop("requests")
        .with_row_index("row")
        .with_columns(
            accepted=pl.col("status") != "rejected",
            time=pl.coalesce("start", "rejected_at", "submit"),
        )
    )
    owners = requests.select("request", "row", "accepted", "time")
    containers = look_up(tables.pop("containers"), owners, "request")
    links = look_up(tables.pop("links"), owners, "request")
    for end in ("source", "target"):
        hosts = containers.select(
            "row",
            pl.col("container").alias(end),
            pl.col("server").alias(f"{end}_server"),
            pl.col("row").is_not_null().alias(f"{end}_found"),
        )
        links = look_up(links, hosts, "row", end)
    return Schedule(requests, containers, links, **tables)
