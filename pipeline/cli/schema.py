"""`gpuacs schema`."""

from typing import Annotated

import typer


def schema(
    kind: Annotated[
        str, typer.Argument(metavar="scenario|study", help="That of a study covers tune too.")
    ],
) -> None:
    """Print a JSON Schema, with which an editor completes and checks your files."""
    from pipeline.cli.json_schemas import text_of

    print(text_of(kind))
