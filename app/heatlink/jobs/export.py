"""Every user's list. The result holds keys; ids are joined on when it is downloaded."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.errors import TooLarge
from heatlink.jobs.attempt import Attempt, packed_arrays
from heatlink.lists import pipeline, sources
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.scoring.top import NO_ITEM
from heatlink.scoring.walk import is_plain
from heatlink.store import blobs

MAX_ROWS = 50_000_000


def run(attempt: Attempt) -> None:
    state, options = attempt.dataset(), attempt.options(Options)
    users = np.flatnonzero(state.graph.users.degrees)
    if len(users) * options.limit > MAX_ROWS:
        raise TooLarge(f"An export holds at most {MAX_ROWS:,} rows. Lower the limit.")
    if is_plain(Plan.of(state, options).task.formulas.first):
        state.engine.settle(attempt.settings.cache_mb << 20)
    plan = Plan.of(state, options)

    def rows_of(block: slice) -> dict[str, Array]:
        attempt.check()
        lists = pipeline.run(plan, sources.of_user_keys(plan, users[block]))
        used = rows, _, places = np.nonzero(lists.items != NO_ITEM)
        attempt.report(block.start / len(users))
        return {
            "user": users[block][rows].astype(np.int32),
            "place": (places + 1 + options.offset).astype(np.int32),
            "item": lists.items[used],
            "score": lists.scores[used],
        }

    with ThreadPoolExecutor(cores()) as pool:
        blocks = list(pool.map(rows_of, pipeline.blocks(plan, len(users))))
    empty = {name: np.empty(0, np.int32) for name in ("user", "place", "item", "score")}
    columns = {
        name: np.concatenate([none, *(part[name] for part in blocks)])
        for name, none in empty.items()
    }
    attempt.store(blobs.LISTS, packed_arrays(**columns))
    attempt.store_result({"users": len(users), "rows": len(columns["user"]), **plan.stated})
