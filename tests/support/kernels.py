"""Calling the list kernels with one query."""

import numpy as np

from heatlink.graph.adjacency import NO_KEYS
from heatlink.graph.rows import Rows
from heatlink.scoring import explain
from heatlink.scoring.query import UNLIMITED, Eligible, new_stamp
from heatlink.scoring.top import NO_VALUES, Queries, Task, sharing_a_walk, top


def query_of(view, sources, formulas, count, mask=None, weights=NO_VALUES):
    mask = np.ones(len(view.recent), bool) if mask is None else mask
    task = Task(sharing_a_walk(*formulas), Eligible(mask, new_stamp(), NO_KEYS), count)
    return Queries(Rows.single(sources), Rows.single(sources), weights), task


def best(view, sources, *formulas, count=10, budget=UNLIMITED, **options):
    """The items and the scores under the first formula, with the sources left out."""
    lists = top(view, *query_of(view, sources, formulas, count, **options), budget)
    found = lists.scores[0, 0] > 0
    return lists.items[0, 0, found].tolist(), lists.scores[0, 0, found].tolist()


def reasons(view, sources, formula, items, budget=UNLIMITED, **options):
    query = query_of(view, sources, [formula], 1, **options)
    return explain.reasons(view, *query, 0, np.array(items, np.uint32), budget)
