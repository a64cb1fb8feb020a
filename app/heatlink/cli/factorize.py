"""`heatlink factorize`: a file here, with no server, or a dataset's links through one."""

import secrets
import shutil
import signal
import tempfile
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
    FactorizationResult,
    FileFactorization,
)

FORMATS = ("json", "xlsx", "npz", "png")
SHOWN = 20


@options_of(FileFactorization)
def factorize(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    dataset: Annotated[
        str | None, typer.Option("--dataset", "-d", help="Factorize its links.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", help="A .json, .xlsx, .npz or .png file; repeat for more."),
    ] = None,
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
    result: FactorizationResult
    if file:
        with reported():
            result = _locally(file, FileFactorization.model_validate(given(options)), outputs)
    else:
        with connected(str(dataset)) as client, following(client) as progress:
            result = remote = client.factorize(progress=progress, **given(options))
            for path, form in outputs.items():
                path.write_bytes(client.result(remote.job, form))
    if as_json:
        show_json(result)
    else:
        _show(result)


def _locally(
    file: Path, options: FileFactorization, outputs: dict[Path, str]
) -> FactorizationResult:
    from heatlink.factorization.solver import compile_kernels
    from heatlink.formats.factors import FactorFiles
    from heatlink.formats.matrices import read_matrix
    from heatlink.jobs.solving import Outcome, new_solver, packed

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        progress_bar() as update,
    ):
        upload = shutil.copyfile(file, Path(folder, "upload"))  # it is unpacked beside itself
        found = read_matrix(upload, file.name, options, options.adds_no_ones)
        seed = secrets.randbits(32) if options.seed is None else options.seed
        solver = new_solver(packed(found), options, seed)
        update({"fraction": 0, "stage": "loading kernels; the first run compiles them"})
        compile_kernels()
        signal.signal(signal.SIGINT, lambda *_: solver.interrupt())
        stopped_by = solver.run(
            each=lambda: update(solver.history[-1] | {"fraction": solver.fraction})
        )
        outcome = Outcome(solver, stopped_by)
        outcome.label(found)
        files = FactorFiles(outcome.summary, outcome.members, outcome.errors)
        for path, form in outputs.items():
            if form == "png":
                path.write_bytes(outcome.picture)
            else:
                files.write(path, form, None)
        files.write(document := Path(folder, "result"), "json", None)
        return FactorizationResult.model_validate_json(document.read_bytes())


def _show(result: FactorizationResult) -> None:
    def some(indices: list[int], labels: list[str | None] | None) -> str:
        names = [str(labels[index] if labels else index + 1) for index in indices[:6]]
        return ", ".join(names) + (", …" if len(indices) > 6 else "")

    rows = [
        {"Factor": number, "Rows": len(factor.rows), "Columns": len(factor.columns)}
        | {"First rows": some(factor.rows, result.row_labels)}
        | {"First columns": some(factor.columns, result.column_labels)}
        for number, factor in enumerate(result.factors[:SHOWN], 1)
    ]
    show_table(rows)
    if result.rank > SHOWN:
        say(f"… and {result.rank - SHOWN} more; --output writes them all.")
    say(
        f"{result.shape[0]:,} × {result.shape[1]:,} at rank {result.rank}: error"
        f" {result.error:,} ({result.false_positives:,} ones added, {result.false_negatives:,}"
        f" missed). Stopped by {result.stopped_by} after {result.generations:,} generations and"
        f" {result.seconds:.1f} s, with seed {result.seed}."
    )
