"""The `heatlink` command. Heavy modules load only inside the commands that need them."""

from typing import Annotated

import typer

from heatlink.cli.failures import reported

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Live recommendations by biased heat conduction, and Boolean matrix factorization."""


@app.command()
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
    """Run the service."""
    from heatlink.api.server import serve

    with reported():
        serve(host, port, processes, workers, demo)
