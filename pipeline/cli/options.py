"""The options that several commands take."""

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
