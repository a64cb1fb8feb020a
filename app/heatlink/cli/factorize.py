"""`heatlink factorize`: a file here, with no server, or a dataset's links through one."""

import secrets
import shutil
import signal
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from heatlink.cli.options import JsonOption, given, options_of
from heatlink.cli.output import (
    connected,
    following,
    progress_bar,
    reported,
    say,
    show_json,
    show_table,
)
from heatlink.schemas.factorizations import (
    Assigned,
    FactorizationPart,
    FactorizationResult,
    FactorSummary,
    FileFactorization,
)
from heatlink.schemas.jobs import Part

FORMATS = ("json", "csv", "xlsx", "npz", "png")
SHOWN_FACTORS, SHOWN_NAMES = 20, 6
ENDINGS = {
    "stalled": "found nothing better",
    "time_limit": "ran out of time",
    "generations": "made all its generations",
    "target_error": "reached its target",
    "optimal": "proved that no fewer factors will do",
    "cancelled": "was cancelled",
}


@options_of(FileFactorization)
def factorize(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    dataset: Annotated[
        str | None, typer.Option("--dataset", "-d", help="Find taste groups in its links.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help=f"A file of type {', '.join(FORMATS)}; repeat for more."
        ),
    ] = None,
    part: Annotated[Part, typer.Option(help="What a CSV file holds.")] = "summary",
    all_names: Annotated[bool, typer.Option("--all", help="Show every factor and name.")] = False,
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Find a binary matrix's Boolean factors. A file needs no server; Ctrl-C keeps the best so
    far."""
    if (file is None) == (dataset is None):
        raise typer.BadParameter("give either a file or --dataset")
    outputs = {path: path.suffix[1:].lower() for path in output or ()}
    if any(form not in FORMATS or not path.parent.is_dir() for path, form in outputs.items()):
        raise typer.BadParameter(
            f"--output takes a file of type {', '.join(FORMATS)}, in a folder that exists"
        )
    if file and any(path.exists() and path.samefile(file) for path in outputs):
        raise typer.BadParameter("--output would overwrite the matrix")
    with reported(), ExitStack() as stack:
        if file:
            fetch = _locally(stack, file, FileFactorization.model_validate(given(options)))
        else:
            client = stack.enter_context(connected(str(dataset)))
            with following(client) as progress:
                fetch = partial(
                    client.result, client.factorize(progress=progress, **given(options)).job
                )
        for path, form in outputs.items():
            path.write_bytes(fetch(form, part if form == "csv" else None))
        result = FactorizationResult.model_validate_json(fetch("json", None))
        if as_json:
            return show_json(result)
        factors = FactorizationPart.model_validate_json(fetch("json", "summary")).summary
    return _show(result, factors or [], all_names)


def assign(
    result: Annotated[str, typer.Argument(help="A job's id, or a .json file from factorize.")],
    columns: Annotated[list[str], typer.Argument(help="The new row's columns, with spaces.")],
    as_json: JsonOption = False,
) -> None:
    """Choose a factorization's factors for a new row."""
    if "." in result and not result.endswith(".json"):
        raise typer.BadParameter("give a job's id, or a result that was saved as .json")
    if result.endswith(".json"):
        from heatlink.jobs.factor_result import FactorResult

        with reported():
            [answer] = FactorResult.of_document(Path(result).read_bytes()).assign([columns])
        found = Assigned.model_validate(answer)
    else:
        with connected() as client:
            [found] = client.assign(result, [columns])
    if as_json:
        return show_json(found)
    lines: dict[str, list[Any]] = {
        "Factors": [n + 1 for n in found.factors],
        "Missed": found.missed,
        "Added": found.added,
    }
    for heading, names in lines.items():
        say(f"{heading}: {', '.join(map(str, names)) or 'none'}")
    return None


def _locally(
    stack: ExitStack, file: Path, options: FileFactorization
) -> Callable[[str, str | None], bytes]:
    """Returns a function from a format and a part to that file."""
    from heatlink.factorization.solver import compile_kernels
    from heatlink.formats.matrices.layouts import read_matrix
    from heatlink.jobs.factor_result import FactorResult
    from heatlink.jobs.solving import labels_of, new_solver, packed

    folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
    with progress_bar() as update:
        upload = shutil.copyfile(file, Path(folder, "upload"))  # it is unpacked beside itself
        found = read_matrix(upload, file.name, options, options.adds_no_ones)
        seed = secrets.randbits(32) if options.seed is None else options.seed
        solver = new_solver(packed(found), options, seed, found.row_labels, found.column_labels)
        update({"fraction": 0, "stage": "loading kernels; the first run compiles them"})
        compile_kernels()
        signal.signal(signal.SIGINT, lambda *_: solver.interrupt())
        stopped_by = solver.run(
            each=lambda: update(solver.history[-1] | {"fraction": solver.fraction})
        )
    result = FactorResult.of(solver, stopped_by)
    result.facts |= labels_of(found)

    def fetch(form: str, part: str | None) -> bytes:
        result.write(path := Path(folder, "result"), form, part)
        return path.read_bytes()

    return fetch


def _show(result: FactorizationResult, factors: list[FactorSummary], all_names: bool) -> None:
    def listed(names: list[str]) -> str:
        shown = names if all_names or len(names) <= SHOWN_NAMES + 1 else names[:SHOWN_NAMES]
        return "; ".join(shown) + (f"; and {len(names) - len(shown):,} more" * (shown != names))

    if result.read_as:
        say(f"Read as {result.read_as}.")
    rows = [
        {"Factor": each.factor + 1, "Columns": listed(each.columns), "Rows": listed(each.rows)}
        | {"Covers": f"{each.share:.1%}", "Alone": f"{each.unique_share:.1%}"}
        for each in factors[: None if all_names else SHOWN_FACTORS]
    ]
    show_table(rows)
    if len(rows) < len(factors):
        say(f"… and {len(factors) - len(rows)} more; --all shows them.")
    unknown = f", with {result.unknown_cells:,} unknown cells," if result.unknown_cells else ""
    say(
        f"{result.shape[0]:,} × {result.shape[1]:,}{unknown} at rank {result.rank}: error"
        f" {result.error:,} ({result.false_positives:,} ones added, {result.false_negatives:,}"
        f" missed). The search {ENDINGS[result.stopped_by]}, after {result.generations:,}"
        f" generations and {result.seconds:.1f} s, with seed {result.seed}."
    )
    if (least := result.rank_lower_bound) is not None and least < result.rank:
        say(f"No exact factorization has fewer than {least} factors.")
