"""Conduction that is weighed by its evidence: the number of users that two items share.

    for each source β, of weight w, and each item α that n of its v visited users l have
        heat[α] += w · v^-source_exponent · Σ_l k_l^-user_exponent · (n − u) / (n + evidence)

u = min(k_β / WELL_KNOWN, 1). So one user alone can put nothing beside a well-known item, while a
rare item, or any in a tiny dataset, still has neighbours. With `minutes`, a user shares only those
items that they had within so long of the source.
"""

from typing import Any

import numpy as np

from heatlink.arrays import Array, inner
from heatlink.scoring.formula import WELL_KNOWN
from heatlink.scoring.intrinsics import prefetch
from heatlink.scoring.query import Query
from heatlink.scoring.walk import degree_powers, degree_sum, row_of, seconds_of


@inner
def spread(query: Query, position: int, reached: Array, count: Any) -> Any:
    """Add one source's heat. `reached` and `count` are as in `ordered.spread`."""
    users, formula, scratch = query.users, query.formula, query.scratch
    source, visits = query.sources.items[position], int(np.int64(query.visits[position]))
    visited, tallies, heat = row_of(query.items, source)[-visits:], scratch.tallies, scratch.heat
    visited_at = seconds_of(query.items, source)[-visits:]
    by_user = degree_powers(users, visited, -formula.user_exponent, scratch.powers[1])
    work, size = degree_sum(users, visited), len(query.items.spans)
    is_dense = work > size  # listing the items that it meets would not pay
    met, met_count = np.empty(min(work, size) + 1, np.uint32), np.uint64(0)
    for visit, user in enumerate(visited):
        prefetch(users.cells, np.int64(users.spans[visited[min(visit + 4, visits - 1)], 0]))
        tally = complex(by_user[visit], 1)
        items = row_of(users, user)
        if formula.minutes:
            seconds, at, reach = seconds_of(users, user), visited_at[visit], 60 * formula.minutes
            items = items[np.searchsorted(seconds, at - reach) :]
            items = items[
                : len(items) - len(seconds) + np.searchsorted(seconds, at + reach, "right")
            ]
        if is_dense:
            for item in items:
                tallies[item] += tally
        else:
            for item in items:
                met[met_count] = item
                met_count += np.uint64(tallies[item].imag == 0)
                tallies[item] += tally
    for item in range(size if is_dense else 0):
        met[met_count] = item
        met_count += np.uint64(tallies[item].imag != 0)
    weight = query.sources.weights[position] * float(visits) ** -formula.source_exponent
    unproven = min(query.items.spans[source, 1] / WELL_KNOWN, 1.0)
    for item in met[:met_count]:
        warmth, shared = tallies[item].real, tallies[item].imag
        gained = weight * warmth * (shared - unproven) / (shared + formula.evidence)
        if len(reached):
            reached[count] = item
            count += np.uint64((heat[item] == 0) & (gained > 0))
        heat[item], tallies[item] = heat[item] + gained, 0
    return count
