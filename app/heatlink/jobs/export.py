"""Every user's list. The result holds keys; ids are joined on when it is downloaded."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heatlink.arrays import Array, cores
from heatlink.datasets.recommender import Recommender
from heatlink.diffusion.family import uses_rows
from heatlink.errors import TooLarge
from heatlink.jobs.attempt import Attempt, packed_arrays
from heatlink.schemas.recommendations import Options
from heatlink.store import blobs

MAX_ROWS = 50_000_000
USERS_PER_TASK = 200


def run(attempt: Attempt) -> None:
    state = attempt.dataset()
    lists = Recommender(state, attempt.options(Options))
    users = np.flatnonzero(state.graph.users.degrees)
    if len(users) * lists.options.limit > MAX_ROWS:
        raise TooLarge(f"An export holds at most {MAX_ROWS:,} rows. Lower the limit.")
    if uses_rows(lists.formula):
        state.engine.settle(attempt.settings.cache_mb << 20)
    view = state.view()

    def block(start: int) -> dict[str, Array]:
        attempt.check()
        chosen = users[start : start + USERS_PER_TASK]
        items, scores, used = lists.rank_users(view, chosen)
        rows, places = np.nonzero(used)
        attempt.report(start / len(users))
        return {
            "user": chosen[rows].astype(np.int32),
            "place": (places + 1 + lists.options.offset).astype(np.int32),
            "item": items[used].astype(np.int32),
            "score": scores[used],
        }

    with ThreadPoolExecutor(cores()) as pool:
        blocks = list(pool.map(block, range(0, len(users), USERS_PER_TASK)))
    empty = {name: np.empty(0, np.int32) for name in ("user", "place", "item", "score")}
    columns = {
        name: np.concatenate([none, *(part[name] for part in blocks)])
        for name, none in empty.items()
    }
    attempt.store(blobs.LISTS, packed_arrays(**columns))
    attempt.store_result({"users": len(users), "rows": len(columns["user"]), **lists.stated})
