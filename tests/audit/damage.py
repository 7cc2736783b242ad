"""Changing a result's files, and reading what the audit then says."""

from dataclasses import replace

import polars as pl

from gpuacs.audit.checks import audit_files
from gpuacs.audit.files import Files, columns_of, where_needed


def files_of(result):
    wanted = columns_of(result.summary["features"])
    tables = {name: getattr(result, name) for name in wanted}
    for name, table in tables.items():
        others = [column for column in where_needed(result.summary, name) if column in table]
        tables[name] = table.select(*wanted[name], *others)
    return Files(result.summary, tables)


def changed(files, table, change):
    return replace(files, tables=files.tables | {table: change(files.tables[table])})


def edited(files, table, where, **values):
    """`where` gives the values that the rows to change have."""
    kinds = files.tables[table].schema
    chosen = pl.all_horizontal(pl.col(name) == value for name, value in where.items())
    assert files.tables[table].filter(chosen).height
    columns = {
        name: pl.when(chosen).then(pl.lit(value, kinds[name])).otherwise(name)
        for name, value in values.items()
    }
    return changed(files, table, lambda rows: rows.with_columns(**columns))


def complaints(files):
    """The examples of each check that fails."""
    return {each.check: each.examples for each in audit_files(files).findings if each.count}
