"""Placements: saved options with variants, and how well each variant does."""

from collections import defaultdict
from typing import Annotated, Any

from fastapi import Path, Query, Response

from heatlink import times
from heatlink.api.access import Role
from heatlink.api.call import Call
from heatlink.api.routing import Name, new_router, open_to
from heatlink.datasets import placements
from heatlink.datasets.state import State
from heatlink.errors import Invalid
from heatlink.evaluation.experiments import figures
from heatlink.lists import sources
from heatlink.lists.answers import answers
from heatlink.lists.plan import Plan
from heatlink.schemas.common import DatasetName, Fresh, Paging, Versioned
from heatlink.schemas.placements import (
    NewPlacement,
    Placement,
    PlacementPage,
    PlacementStats,
    Preview,
    StatsOptions,
)
from heatlink.schemas.recommendations import Options, Recommendations
from heatlink.store import tallies

router = new_router("Placements")
PlacementName = Annotated[DatasetName, Path(examples=["default"])]


class FreshPaging(Paging, Fresh):
    pass


@router.get("/placements", response_model=PlacementPage)
async def list_placements(
    call: Call, dataset: Name, paging: Annotated[FreshPaging, Query()]
) -> Any:
    """Every placement, by name."""
    state = await call.state_of(dataset, paging.min_version)
    names = [name for name in state.placements.names if name > (paging.cursor or "")]
    page = [_shown(state, name) for name in names[: paging.limit]]
    return {"placements": page, "next": page[-1]["name"] if len(names) > len(page) else None}


@router.get("/placements/{name}", response_model=Placement)
async def get_placement(
    call: Call, dataset: Name, name: PlacementName, fresh: Annotated[Fresh, Query()]
) -> Any:
    """Its options and variants, as they were saved."""
    return _shown(await call.state_of(dataset, fresh.min_version), name)


@router.put("/placements/{name}", response_model=Placement, responses={201: {"model": Placement}})
async def save_placement(
    call: Call, dataset: Name, name: PlacementName, body: NewPlacement, response: Response
) -> Any:
    """Create or replace it. If its variants change, counting starts anew."""
    live = await call.dataset(dataset)
    catalogue = (await call.service.state(live)).items
    for options in body.layers:
        catalogue.check(options)
    is_new, _ = await call.service.writer.run(live, lambda edit: placements.save(edit, name, body))
    response.status_code = 201 if is_new else 200
    return _shown(await call.service.state(live), name)


@router.post("/placements/{name}/preview", response_model=Recommendations)
@open_to(Role.READ)
async def preview_placement(call: Call, dataset: Name, name: PlacementName, body: Preview) -> Any:
    """The list that these options would give, with attributes. Nothing is saved or counted."""

    def work(state: State, budget: int) -> Any:
        for layer in body.layers:
            state.items.check(layer)
        placement, for_basket = (
            placements.unsaved(name, body, state.settings),
            body.items is not None,
        )
        request, variant = Options(with_attributes=True), placement.variants.index(body.variant)
        options, scoring = placement.resolve(request, variant, for_basket)
        plan = Plan(state, options, scoring, for_basket=for_basket, budget=budget)
        [items] = answers(plan, sources.of_one(plan, body.user, body.items), budget)
        return {"items": items, **plan.stated}

    return await call.query(dataset, None, 0, work)


@router.delete("/placements/{name}", response_model=Versioned)
async def delete_placement(call: Call, dataset: Name, name: PlacementName) -> Any:
    """Delete it. `default` and `similar` only lose their options and variants."""
    live = await call.dataset(dataset)
    _, version = await call.service.writer.run(live, lambda edit: placements.delete(edit, name))
    return {"version": version}


@router.get("/placements/{name}/stats", response_model=PlacementStats)
async def get_placement_stats(
    call: Call, dataset: Name, name: PlacementName, wanted: Annotated[StatsOptions, Query()]
) -> Any:
    """Each variant's lists, users and conversions, over the last 90 days."""
    state = await call.state_of(dataset, wanted.min_version)
    runs, key = state.placements[name].saved["runs"], state.placements.dataset
    if wanted.earlier >= len(runs):
        raise Invalid(f"earlier may be at most {len(runs) - 1}, the number of changes on record.")
    run = runs[-1 - wanted.earlier]
    await call.service.blocking.run(call.service.store_counts)
    totals = await call.service.read(lambda conn: tallies.sums(conn, key, run["run"], False))
    stats = figures(run["names"], totals) | {"since": run["since"]}
    if wanted.by_day:
        days = defaultdict(list)
        for row in await call.service.read(lambda conn: tallies.sums(conn, key, run["run"], True)):
            days[row.day].append(row)
        stats["days"] = [
            {"day": times.from_micros(day * times.DAY), **figures(run["names"], days[day])}
            for day in sorted(days)
        ]
    return stats


def _shown(state: State, name: str) -> dict[str, Any]:
    return {"name": name, "version": state.version, **state.placements[name].saved}
