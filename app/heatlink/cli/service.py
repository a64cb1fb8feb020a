"""Commands that work on the database itself, with the service's settings."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from heatlink.cli.output import reported, say


def serve(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, HEATLINK_ADMIN_KEY must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    processes: Annotated[int, typer.Option(min=1, help="API processes.")] = 1,
    workers: Annotated[int, typer.Option(min=0, help="Job worker processes.")] = 1,
    demo: Annotated[
        bool, typer.Option("--demo", help="Add a synthetic dataset named demo.")
    ] = False,
) -> None:
    """Run the service: the API, the console and a job worker."""
    from heatlink.api.server import serve

    with reported():
        serve(host, port, processes, workers, demo)


def worker() -> None:
    """Run jobs, with no API."""
    from heatlink.jobs.worker import work

    with reported():
        work()


def compile_kernels() -> None:
    """Compile the kernels now, so that no first start or first job has to."""
    from heatlink.jobs import worker

    worker.compile_kernels()


def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Copy the database to a new file, also while it is serving."""
    from heatlink.settings import Settings
    from heatlink.store.backup import back_up
    from heatlink.store.database import Database

    with reported(), closing(Database(Settings().url)) as db:
        back_up(db, file)
    say(f"Wrote {file}.")


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill a new database, SQLite or Postgres, from a backup."""
    from heatlink.settings import Settings
    from heatlink.store.backup import restore
    from heatlink.store.database import Database

    with reported(), closing(Database(Settings().url)) as db:
        restore(file, db)
    say(f"Restored {file}.")
