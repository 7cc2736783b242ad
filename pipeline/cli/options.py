"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, as in scheduler.placement=topsis. The value is YAML. Repeatable.",
    ),
]
Backend = Annotated[str, typer.Option(metavar="auto|cpu|gpu", help="Where the engine runs.")]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI",
        help="The MLflow store. Default: MLFLOW_TRACKING_URI, else mlflow.db in this folder.",
    ),
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where results go. Default: results/NAME.")
]
Address = Annotated[
    str | None,
    typer.Option(metavar="RAY", help="A Ray cluster, or local. Default: RAY_ADDRESS, else local."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="At most this many actors. Default: one a core.")
]
