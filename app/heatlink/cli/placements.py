"""The `heatlink placements` commands."""

from typing import Annotated, Any

import orjson
import typer

from heatlink.cli.options import DatasetOption, JsonOption, given, options_of
from heatlink.cli.output import connected, say, show_json, show_table
from heatlink.schemas.placements import CONTROL, Figures, Placement, SavedOptions, StatsOptions

app = typer.Typer(
    help="Save list options under a name, and compare variants.", no_args_is_help=True
)
VariantOption = Annotated[str | None, typer.Option(help="Only this variant of the placement.")]


@app.command("list")
def list_placements(dataset: DatasetOption = "default", as_json: JsonOption = False) -> None:
    """List the placements, with their variants."""
    with connected(dataset) as client:
        found = client.placements()
    return show_json(found) if as_json else _show(*found)


@app.command()
@options_of(SavedOptions, "min_version", "placement", "offset")
def save(
    name: str,
    variant: VariantOption = None,
    share: Annotated[float | None, typer.Option(help="Of the users; half at first.")] = None,
    replace: Annotated[bool, typer.Option(help="Drop the options that are not given.")] = False,
    dataset: DatasetOption = "default",
    **options: Any,
) -> None:
    """Set a placement's options, or with --variant one variant's. The rest stays."""
    with connected(dataset) as client:
        former = next((each for each in client.placements() if each.name == name), None)
        saved = former.model_dump() if former else {"options": {}, "variants": {}}
        part = saved["variants"].setdefault(variant, {"share": 0.5}) if variant else saved
        part["options"] = ({} if replace else part.get("options", {})) | given(options)
        part |= {} if share is None else {"share": share}
        _show(client.save_placement(name, saved["options"], saved["variants"]))


@app.command()
def delete(name: str, variant: VariantOption = None, dataset: DatasetOption = "default") -> None:
    """Delete a placement, or with --variant one variant."""
    with connected(dataset) as client:
        if variant is None:
            client.delete_placement(name)
            return say(f"Deleted {name}.")
        saved = client.placement(name).model_dump()
        if saved["variants"].pop(variant, None) is None:
            raise typer.BadParameter(f"{name} has no variant {variant}")
        return _show(client.save_placement(name, saved["options"], saved["variants"]))


@app.command()
@options_of(StatsOptions, "min_version")
def stats(
    name: str, dataset: DatasetOption = "default", as_json: JsonOption = False, **options: Any
) -> None:
    """Show each variant's lists, users and conversions, with 95% intervals."""
    with connected(dataset) as client:
        answer = client.stats(name, **given(options))
    if as_json:
        return show_json(answer)
    if answer.days:
        show_table([{"Day": str(day.day)} | row for day in answer.days for row in _rows(day)])
    show_table(_rows(answer))
    if len(answer.variants) > 1 and answer.anonymous.lists:
        say(f"Lists with no user, which are in no variant's figures: {answer.anonymous.lists:,}.")
    return None


def _show(*placements: Placement) -> None:
    rows = []
    for placement in placements:
        rest = 1 - sum(variant.share for variant in placement.variants.values())
        parts = {CONTROL: (rest, placement.options)}
        parts |= {name: (each.share, each.options) for name, each in placement.variants.items()}
        rows += [
            {"Placement": placement.name, "Variant": name, "Share": f"{share:.0%}"}
            | {"Options": orjson.dumps(options).decode()}
            for name, (share, options) in parts.items()
        ]
    show_table(rows)


def _rows(figures: Figures) -> list[dict[str, Any]]:
    return [
        {"Variant": each.name, "Lists": each.lists, "Users": each.users}
        | {"Conversions": each.conversions}
        | {"Rate": "{:.1%} ({:.1%} to {:.1%})".format(each.rate, *each.interval)}
        | {"Lift": (span := each.lift_interval) and _LIFT.format(each.lift, *span)}
        | {"Differs": "" if each.name == CONTROL else "yes" if each.significant else "not clearly"}
        for each in figures.variants
    ]


_LIFT = "{:+.0%} ({:+.0%} to {:+.0%})"
