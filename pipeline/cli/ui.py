"""`gpuacs ui`."""

from typing import Annotated

import typer

from gpuacs.errors import InputError
from pipeline.cli import options, terminal

MOST_LINKS = 10


def ui(
    folder: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR]", help="A folder with an mlflow.db, such as a Ray job's --out."
        ),
    ] = None,
    tracking_uri: options.TrackingUri = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Default: 5000, or else any free port."),
    ] = None,
) -> None:
    """Browse the logged studies in MLflow, on this machine."""
    from gpuacs.storage.urls import reading
    from pipeline.cli.passwords import hide_password
    from pipeline.tracking import server
    from pipeline.tracking.store import TrackingStore

    hide_password(tracking_uri)
    if folder and tracking_uri:
        raise InputError("Give a folder or --tracking-uri, not both.")
    store = TrackingStore.in_folder(reading(folder)) if folder else TrackingStore.of(tracking_uri)
    studies = server.studies(store)

    def print_links(url: str) -> None:
        for study in studies[:MOST_LINKS]:
            terminal.say(f"{study.name}: {url}/{study.runs}")
            if study.has_moved:
                terminal.say("  Its folder has moved. To see its files here, repeat its sweep.")
            elif study.report:
                terminal.say(f"  its report: {url}/{study.report}")
        if not studies:
            terminal.say(f"No runs yet: {url}")

    if store.is_server:
        print_links(store.without_user)
        return
    terminal.tell("Starting MLflow...")
    with server.serving(store, port) as running:
        print_links(running.url)
        terminal.tell("Ctrl-C stops it.")
        running.wait()
