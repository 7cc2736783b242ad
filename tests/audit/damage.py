"""Changing a result's files, and reading what the audit then says."""

from dataclasses import replace

import polars as pl

from gpuacs.audit.checks import audit_files
from gpuacs.audit.files import COLUMNS, JOB_COLUMNS, Files


def files_of(result):
    tables = {name: getattr(result, name).select(*columns) for name, columns in COLUMNS.items()}
    if "vms" in result.requests:
        tables["requests"] = tables["requests"].hstack(result.requests.select(*JOB_COLUMNS))
    return Files(result.summary, tables)


def changed(files, table, change):
    return replace(files, tables=files.tables | {table: change(files.tables[table])})


def edited(files, table, where, **values):
    """`where` gives the values that the rows to change have."""
    kinds = JOB_COLUMNS | COLUMNS[table]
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
