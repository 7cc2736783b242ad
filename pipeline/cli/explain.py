"""`gpuacs explain`: say why one request of a stored run waited, or was rejected."""

from typing import Annotated

import typer

from pipeline.cli import terminal


def explain(
    given: Annotated[str, typer.Argument(metavar="DIR", help="A folder written by run --out.")],
    request: Annotated[
        str,
        typer.Argument(metavar="REQUEST", help="A name in requests.parquet, such as a job's id."),
    ],
) -> None:
    """Say why a request waited, or was rejected."""
    from gpuacs import InputError
    from gpuacs.storage import urls
    from gpuacs.storage.manifests import RUN
    from pipeline.explain.causes import Explainer
    from pipeline.explain.wording import story
    from pipeline.report import stored

    result = stored.result_in(folder := urls.reading(given))
    if result.manifest != RUN:
        raise InputError(
            f"{folder}: holds a sweep, which keeps no single requests. Run one of its "
            "configurations with gpuacs run --out."
        )
    stored.check_sound(result)
    paragraphs = story(Explainer(stored.read_run(result)), request)
    terminal.say("\n\n".join("\n".join(lines) for lines in paragraphs))
