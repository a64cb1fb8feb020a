"""Errors as one line and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from heatlink.errors import Problem


@contextmanager
def reported() -> Iterator[None]:
    from pydantic import ValidationError

    from heatlink.schemas.common import describe_errors

    try:
        yield
    except (Problem, ValidationError) as error:
        detail = describe_errors(error.errors()) if isinstance(error, ValidationError) else error
        typer.echo(f"Error: {detail}", err=True)
        raise typer.Exit(1) from None
