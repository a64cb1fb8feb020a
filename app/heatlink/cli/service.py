"""Commands that work on the database itself, with the service's settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heatlink.cli.output import reported, say
from heatlink.errors import Invalid

if TYPE_CHECKING:
    from heatlink.store.database import Database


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
    with _on_the_server():
        from heatlink.api.server import serve

        serve(host, port, processes, workers, demo)


def worker() -> None:
    """Run jobs, with no API."""
    with _on_the_server():
        from heatlink.jobs.worker import work

        work()


def compile_kernels() -> None:
    """Compile the kernels now, so that no first start or first job has to."""
    with _on_the_server():
        from heatlink.jobs import worker

        worker.compile_kernels()


def backup(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Copy the database to a new file, also while it is serving."""
    with _on_the_server(), closing(_database()) as db:
        from heatlink.store.backup import back_up

        back_up(db, file)
    say(f"Wrote {file}.")


def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill a new database, SQLite or Postgres, from a backup. No server may be using it."""
    with _on_the_server(), closing(_database()) as db:
        from heatlink.store.backup import restore

        restore(file, db)
    say(f"Restored {file}.")


def _database() -> Database:
    from heatlink.settings import Settings
    from heatlink.store.database import Database

    return Database.of(Settings())


@contextmanager
def _on_the_server() -> Iterator[None]:
    with reported():
        try:
            import fcntl  # noqa: F401
        except ImportError:
            raise Invalid(
                "The service needs POSIX file locks, which Windows lacks. Run it in WSL or Docker."
            ) from None
        yield
