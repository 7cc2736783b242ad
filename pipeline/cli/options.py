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
Backend = Annotated[str, typer.Option(metavar="auto|cpu|gpu", help="Where to simulate.")]
TrackingUri = Annotated[
    str | None,
    typer.Option(
        metavar="URI",
        help="The MLflow store. Default: $MLFLOW_TRACKING_URI if set, or mlflow.db in this folder.",
    ),
]
Out = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="A folder or s3:// URL for the results. Default: results/NAME."
    ),
]
Address = Annotated[
    str | None,
    typer.Option(
        metavar="RAY",
        help="The address of a Ray cluster, or local for this machine. "
        "Default: $RAY_ADDRESS if set, or local.",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(metavar="N", help="The most worker processes to use. Default: one per core."),
]
