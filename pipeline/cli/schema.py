"""`gpuacs schema`."""

from typing import Annotated

import typer


def schema(
    kind: Annotated[
        str, typer.Argument(metavar="scenario|study", help="That of a study covers tune too.")
    ],
) -> None:
    """Print a JSON Schema of scenarios or studies, for your editor."""
    from pipeline.cli.json_schemas import text_of

    print(text_of(kind))
