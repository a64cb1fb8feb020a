"""Commands that get data in and out."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from heatlink.cli.options import DatasetOption, JsonOption, given, options_of
from heatlink.cli.output import connected, following, say, show_json, show_table
from heatlink.schemas.datasets import Kind, NewLink
from heatlink.schemas.imports import ImportOptions
from heatlink.schemas.jobs import Status
from heatlink.schemas.recommendations import ExportOptions


@options_of(ImportOptions)
def import_file(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    dataset: DatasetOption = "default",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """Import links or items from a file. A dataset that does not exist is created."""
    with connected(dataset) as client, following(client) as progress:
        client.create()
        result = client.import_file(file, progress=progress, **given(options))
    if as_json:
        return show_json(result)
    used = ", ".join(f"{name!r} as the {role}" for role, name in result.columns.items())
    say(f"Read as {result.read_as}: {used}.")
    if options["dry_run"]:
        show_table(result.preview)
        say(f"Rows checked: {result.rows_read:,}. Nothing was stored.")
    else:
        say(
            f"{result.rows_read:,} rows: {result.added:,} added, {result.existing:,} already there."
        )
    hidden = "would be hidden" if options["dry_run"] else "were hidden"
    for count, what in (
        (result.updated, "Items updated"),
        (result.blocks, "Rows that are blocks"),
        (result.hidden, f"Items that the file lacks, which {hidden}"),
    ):
        if count:
            say(f"{what}: {count:,}.")
    for reason, count in result.skipped.items():
        rows = ", ".join(map(str, result.examples.get(reason, [])))
        say(f"Skipped {count:,} for {reason}" + (f", such as rows {rows}." if rows else "."))
    for warning in result.warnings:
        say(f"Warning: {warning}", error=True)
    return None


@options_of(NewLink, "user", "item")
def link(user: str, item: str, dataset: DatasetOption = "default", **fields: Any) -> None:
    """Add a link. With --kind block, the item is never listed for the user."""
    with connected(dataset) as client:
        answer = client.add_links([(user, item)], **given(fields))
    say(f"{'Added' if answer.added else 'Updated'} the link, at version {answer.version}.")


def links(
    user: Annotated[str | None, typer.Argument()] = None,
    item: Annotated[str | None, typer.Option(help="List this item's links instead.")] = None,
    dataset: DatasetOption = "default",
    as_json: JsonOption = False,
) -> None:
    """List a user's or an item's links."""
    if (user is None) == (item is None):
        raise typer.BadParameter("give a user, or else --item")
    with connected(dataset) as client:
        found = client.links(user) if user else client.item_links(item or "")
    if as_json:
        return show_json(found)
    rows = [
        ({"Item": each.item, "Title": each.title} if user else {"User": each.user})
        | {"Kind": each.kind, "Weight": each.weight, "Count": each.count}
        | {"Last (UTC)": each.last_at and f"{each.last_at:%Y-%m-%d %H:%M}"}
        for each in found
    ]
    return show_table(rows)


@options_of(Kind)
def kinds(
    names: Annotated[list[str] | None, typer.Argument(help="Kinds to declare or change.")] = None,
    dataset: DatasetOption = "default",
    **options: Any,
) -> None:
    """Declare kinds of link, and list them. A dataset that does not exist is created."""
    with connected(dataset) as client:
        if names:
            client.create()
            client.configure(kinds=dict.fromkeys(names, given(options)))
        declared = client.info().kinds.items()
    show_table([{"Kind": n, "Weight": k.weight, "Relist": str(k.relist)} for n, k in declared])


def datasets(as_json: JsonOption = False) -> None:
    """List the datasets."""
    with connected() as client:
        found = client.datasets()
    if as_json:
        return show_json(found)
    return show_table([{"Dataset": d.name, "Links": d.links, "Version": d.version} for d in found])


def jobs(
    id: Annotated[str | None, typer.Argument(help="Show only this job.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the job.")] = False,
    status: Status | None = None,
    limit: int = 20,
    as_json: JsonOption = False,
) -> None:
    """List the latest jobs, or show or cancel one."""
    if cancel and id is None:
        raise typer.BadParameter("--cancel needs a job's id")
    with connected() as client:
        one = client.cancel if cancel else client.job
        found = [one(id)] if id else client.jobs(limit, status=status)
    if as_json:
        return show_json(found[0] if id else found)
    rows = [
        {"Job": job.id, "Kind": job.kind, "Dataset": job.dataset, "Status": job.status}
        | {
            "Done": f"{job.progress.fraction:.0%}",
            "Created (UTC)": f"{job.created_at:%Y-%m-%d %H:%M}",
            "Error": job.error and job.error.detail,
        }
        for job in found
    ]
    return show_table(rows)


@options_of(ExportOptions, "min_version", "explain", "with_attributes")
def export(
    table: Annotated[Literal["links", "items", "recommendations"], typer.Argument()] = "links",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file.")
    ] = None,
    dataset: DatasetOption = "default",
    **options: Any,
) -> None:
    """Write the links, the items, or every user's list. With no file, print CSV."""
    if table != "recommendations" and given(options):
        raise typer.BadParameter("scoring options and filters apply to recommendations only")
    form = "parquet" if output and output.suffix == ".parquet" else "csv"
    with connected(dataset) as client, following(client) as progress:
        if table == "recommendations":
            data = client.export_recommendations(form, progress=progress, **given(options))
        else:
            data = client.export(table, form)
        if output:
            output.write_bytes(data)
    if not output:
        sys.stdout.buffer.write(data)
