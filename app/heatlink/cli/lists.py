"""Commands that show lists."""

from typing import Annotated, Any

import typer

from heatlink.cli.options import DatasetOption, JsonOption, given, options_of
from heatlink.cli.output import connected, described, say, show_json, show_table
from heatlink.schemas.recommendations import AudienceOptions, Options, Recommendations


@options_of(Options, "min_version")
def recommend(
    user: Annotated[
        str | None, typer.Argument(help="With no user and no items: popular items.")
    ] = None,
    item: Annotated[
        list[str] | None, typer.Option(help="A basket's item; repeat for more.")
    ] = None,
    dataset: DatasetOption = "default",
    as_json: JsonOption = False,
    **options: Any,
) -> None:
    """List the top items for a user or a basket. With one --item, its similar items."""
    with connected(dataset) as client:
        _show(client.recommend(user, item or None, **given(options)), as_json, options["offset"])


@options_of(Options, "min_version", "algorithm")
def together(
    item: str, dataset: DatasetOption = "default", as_json: JsonOption = False, **options: Any
) -> None:
    """List the items linked in the same visit or order as an item."""
    with connected(dataset) as client:
        _show(client.together(item, **given(options)), as_json, options["offset"])


@options_of(Options, "min_version", "algorithm")
def again(
    user: str, dataset: DatasetOption = "default", as_json: JsonOption = False, **options: Any
) -> None:
    """List a user's own items, by how likely they are to want them again."""
    with connected(dataset) as client:
        _show(client.again(user, **given(options)), as_json, options["offset"])


@options_of(AudienceOptions, "min_version")
def audience(
    item: str, dataset: DatasetOption = "default", as_json: JsonOption = False, **options: Any
) -> None:
    """List the users who lack an item, and would rank it highest."""
    with connected(dataset) as client:
        answer = client.audience(item, **given(options))
    if as_json:
        return show_json(answer)
    return show_table([{"User": user.id, "Score": user.score} for user in answer.users])


def _show(answer: Recommendations, as_json: bool, offset: int | None) -> None:
    if as_json:
        return show_json(answer)
    rows = []
    for place, found in enumerate(answer.items, 1 + (offset or 0)):
        rows.append({"#": place, "Item": found.id, "Title": found.title, "Score": found.score})
        rows[-1]["Source"] = found.source
        if found.because is not None:
            rows[-1]["Because"] = "; ".join(reason.title or reason.id for reason in found.because)
        if found.attributes is not None:
            rows[-1]["Categories"] = ", ".join(found.categories or ())
            rows[-1]["Attributes"] = ", ".join(f"{k}={v}" for k, v in found.attributes.items())
    show_table(rows)
    if answer.list_id:
        say(f"Variant {answer.variant}, list_id {answer.list_id}")
    return say(f"{described(answer)}, version {answer.version}")
