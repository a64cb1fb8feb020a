"""Every user's or every item's list. The result holds keys; ids are joined on at its download."""

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.counter import ListCounter
from heatlink.datasets.receipts import Seat
from heatlink.datasets.state import LOADED_FIELDS, load
from heatlink.errors import TooLarge
from heatlink.jobs.attempt import Attempt, as_json, packed_arrays
from heatlink.jobs.team import Team
from heatlink.lists import pipeline, sources
from heatlink.lists.blocks import Columns, joined
from heatlink.lists.plan import Plan
from heatlink.lists.serving import Serving
from heatlink.schemas.recommendations import ExportOptions
from heatlink.scoring.top import NO_ITEM
from heatlink.scoring.walk import is_plain
from heatlink.store import blobs

MAX_ROWS = 50_000_000


def run(attempt: Attempt) -> None:
    team, options = Team(attempt), attempt.options(ExportOptions)
    with team.reading([attempt.job.dataset], LOADED_FIELDS, lambda links: 1) as [contents]:
        state = load(contents)
    of_items = options.subject == "items"
    subjects = np.flatnonzero(state.items.visible if of_items else state.graph.users.degrees)
    first, serving = Plan.of(state, options, of_items), Serving(state, options, of_items)
    if len(subjects) * first.options.limit > MAX_ROWS:
        raise TooLarge(f"An export holds at most {MAX_ROWS:,} rows. Lower the limit.")
    if is_plain(first.task.formulas.first):
        state.engine.settle(attempt.settings.cache_mb << 20)
    else:
        state.engine.windows.allow(attempt.settings.cache_mb << 20, cores())
    # A feed of items is not shown to anybody yet, so it is not counted.
    is_counted = bool(options.placement) and not of_items

    def seats_of(keys: Array) -> list[Seat]:
        users = state.users.ids.get_each(keys.tolist()) if is_counted else [None] * len(keys)
        return [*map(serving.seat_of, users)]

    def rows_of(block: slice) -> Columns:
        attempt.check()
        attempt.report(block.start / max(len(subjects), 1))
        keys = subjects[block]
        plans = [*serving.by_plan(seats_of(keys))] or [(first, [])]
        return joined(_rows(plan, keys[positions]) for plan, positions in plans)

    parts = team.map(rows_of, pipeline.blocks(first, max(len(subjects), 1)))
    if attempt.is_helping:
        return
    columns, counter = joined(parts), ListCounter()
    attempt.store(blobs.LISTS, packed_arrays(**columns))
    if is_counted:
        order = np.argsort(columns["user"], kind="stable")
        lists = np.split(columns["item"][order], columns["user"][order].searchsorted(subjects[1:]))
        receipts = (
            as_json({"key": key, **serving.receipt(counter, seat, items)})
            for key, seat, items in zip(subjects, seats_of(subjects), lists, strict=False)
        )
        attempt.store(blobs.RECEIPTS, b"\n".join(receipts))
    counts = {options.subject: len(subjects), "rows": len(columns["place"])}
    attempt.store_result(counts | first.stated)
    counter.flush(attempt.db)


def _rows(plan: Plan, keys: Array) -> Columns:
    queries = (sources.of_item_keys if plan.for_basket else sources.of_user_keys)(plan, keys)
    lists = pipeline.run(plan, queries)
    used = rows, _, places = np.nonzero(lists.items != NO_ITEM)
    origins = np.zeros_like(lists.items, np.uint8) if lists.origins is None else lists.origins
    return (
        {"source" if plan.for_basket else "user": keys[rows].astype(np.int32)}
        | {"place": (places + 1 + plan.options.offset).astype(np.int32)}
        | {"item": lists.items[used], "score": lists.scores[used], "origin": origins[used]}
    )
