"""Every user's or every item's list. The result holds keys; ids are joined on at its download."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.counter import ListCounter
from heatlink.errors import TooLarge
from heatlink.jobs.attempt import Attempt, as_json, packed_arrays
from heatlink.lists import pipeline, sources
from heatlink.lists.plan import Plan
from heatlink.lists.serving import Serving
from heatlink.schemas.recommendations import ExportOptions
from heatlink.scoring.top import NO_ITEM
from heatlink.scoring.walk import is_plain
from heatlink.store import blobs

MAX_ROWS = 50_000_000
Columns = dict[str, Array]


def run(attempt: Attempt) -> None:
    state, options = attempt.dataset(), attempt.options(ExportOptions)
    of_items = options.subject == "items"
    subjects = np.flatnonzero(state.items.visible if of_items else state.graph.users.degrees)
    first = Plan.of(state, options, of_items)
    if len(subjects) * first.options.limit > MAX_ROWS:
        raise TooLarge(f"An export holds at most {MAX_ROWS:,} rows. Lower the limit.")
    if is_plain(first.task.formulas.first):
        state.engine.settle(attempt.settings.cache_mb << 20)
    serving, counter, receipts = Serving(state, options, of_items), ListCounter(), []
    # A feed of items is not shown to anybody yet, so it is not counted.
    is_counted = bool(options.placement) and not of_items

    def rows_of(block: slice) -> list[Columns]:
        attempt.check()
        keys, parts = subjects[block], []
        users = state.users.ids.get_each(keys.tolist()) if is_counted else [None] * len(keys)
        seats = [*map(serving.seat_of, users)]
        for plan, positions in serving.by_plan(seats):
            own = keys[positions]
            queries = (sources.of_item_keys if of_items else sources.of_user_keys)(plan, own)
            lists = pipeline.run(plan, queries)
            used = rows, _, places = np.nonzero(lists.items != NO_ITEM)
            origins = (
                np.zeros_like(lists.items, np.uint8) if lists.origins is None else lists.origins
            )
            parts.append(
                {"source" if of_items else "user": own[rows].astype(np.int32)}
                | {"place": (places + 1 + options.offset).astype(np.int32)}
                | {"item": lists.items[used], "score": lists.scores[used], "origin": origins[used]}
            )
            for position, items in zip(positions, lists.items, strict=True) if is_counted else ():
                receipt = serving.receipt(counter, seats[position], items)
                receipts.append(as_json({"key": keys[position], **receipt}))
        attempt.report(block.start / len(subjects))
        return parts

    with ThreadPoolExecutor(cores()) as pool:
        blocks = pool.map(rows_of, pipeline.blocks(first, len(subjects)))
        parts = [part for block in blocks for part in block]
    names = "source" if of_items else "user", "place", "item", "score", "origin"
    columns = {
        name: np.concatenate([np.empty(0, np.uint8), *(part[name] for part in parts)])
        for name in names
    }
    attempt.store(blobs.LISTS, packed_arrays(**columns))
    if is_counted:
        attempt.store(blobs.RECEIPTS, b"\n".join(receipts))
    counts = {options.subject: len(subjects), "rows": len(columns["place"])}
    attempt.store_result(counts | first.stated)
    counter.flush(attempt.db)
