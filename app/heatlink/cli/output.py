"""What the terminal shows: tables, progress bars, and errors with their exit codes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer
from pydantic import BaseModel, ValidationError
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from heatlink.errors import Problem
from heatlink.schemas.common import UNFIT_CHARACTERS, describe_errors
from heatlink.scoring.algorithms import in_brief

if TYPE_CHECKING:
    from heatlink.client import Client
    from heatlink.schemas.jobs import Job

FAILED, BAD_INPUT, UNREACHABLE, DENIED, INTERRUPTED = 1, 2, 3, 4, 130
_EXIT_CODES = {401: DENIED, 403: DENIED, 413: BAD_INPUT, 422: BAD_INPUT, 503: UNREACHABLE}


def inert(value: object) -> str:
    """Users' text must not steer the terminal."""
    return re.sub(f"[{UNFIT_CHARACTERS}]", " ", "" if value is None else str(value))


def say(text: str, error: bool = False) -> None:
    typer.echo(inert(text), err=error)


def show_json(answer: BaseModel | Sequence[BaseModel]) -> None:
    answers = [answer] if isinstance(answer, BaseModel) else answer
    text = ",".join(each.model_dump_json(exclude_unset=True) for each in answers)
    typer.echo(text if isinstance(answer, BaseModel) else f"[{text}]")


def show_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row maps the headings to its cells."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in rows[0] if rows else ["There are none."]:
        is_numeric = all(isinstance(row[heading], int | float) for row in rows)
        table.add_column(heading, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(inert(_formatted(cell))) for cell in row.values()))
    Console(width=None if Console().is_terminal else 200).print(table)


def _formatted(cell: Any) -> Any:
    return f"{cell:.4g}" if isinstance(cell, float) else f"{cell:,}" if type(cell) is int else cell


def described(scoring: BaseModel) -> str:
    """Such as `bhc lambda=0.84`."""
    values = scoring.model_dump(
        exclude_none=True, exclude={"items", "version", "list_id", "variant"}
    )
    parameters = (f"{name}={value}" for name, value in in_brief(values).items())
    return " ".join([values["algorithm"], *parameters])


@contextmanager
def progress_bar() -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yields a function that takes a job's progress. The bar shows only on a terminal."""
    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=1)

        def update(progress: Mapping[str, Any]) -> None:
            names = [name for name in ("rank", "error", "added", "trials") if name in progress]
            text = ", ".join(f"{name} {progress[name]:,}" for name in names) or progress.get(
                "stage", ""
            )
            bar.update(task, completed=progress["fraction"], description=text)

        yield update


@contextmanager
def following(client: Client) -> Iterator[Callable[[Job], None]]:
    """Shows a job's progress, and cancels the job on Ctrl-C."""
    seen: list[str] = []
    with progress_bar() as update:

        def watch(job: Job) -> None:
            seen[:] = [job.id]
            update({"stage": job.status} | job.progress.model_dump())

        try:
            yield watch
        except KeyboardInterrupt:
            for id_ in seen:
                say(f"Job {id_} is {client.cancel(id_).status}.", error=True)
            raise typer.Exit(INTERRUPTED) from None


@contextmanager
def reported() -> Iterator[None]:
    from heatlink.client import ApiError, Unreachable

    try:
        yield
        return
    except ApiError as error:
        hint = " The command line reads its key from HEATLINK_KEY." if error.status == 401 else ""
        detail, code = error.detail + hint, _EXIT_CODES.get(error.status, FAILED)
    except Problem as error:
        detail, code = str(error), _EXIT_CODES.get(error.status, FAILED)
    except ValidationError as error:
        detail, code = describe_errors(error.errors()), BAD_INPUT
    except OSError as error:
        detail, code = str(error), UNREACHABLE if isinstance(error, Unreachable) else FAILED
    say(f"Error: {detail}", error=True)
    raise typer.Exit(code)


@contextmanager
def connected(dataset: str = "default") -> Iterator[Client]:
    from heatlink.client import Client

    with reported(), Client(dataset=dataset, retries=2) as client:
        yield client
