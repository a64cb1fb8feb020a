"""Cached rows of C = Aᵀ·diag(1/k)·A, which make plain conduction fast and never change a result.

Only the names below are for use outside. `Engine` keeps a graph and its rows in step, and hands out
a `Cached` for each snapshot. Kernels take that as an opaque `Reader`, and may ask it for the top of
a list, for every item's heat, or for the heat between given pairs of items.
"""

from heatlink.scoring.rowcache.engine import Engine
from heatlink.scoring.rowcache.exact import conduct, knows_pairs_of, pairs_cost, read_pairs
from heatlink.scoring.rowcache.layout import NO_CACHE, Cached, Reader, reader_for
from heatlink.scoring.rowcache.search import CHEAPER_WALKED, FOUND, top

__all__ = ["CHEAPER_WALKED", "FOUND", "NO_CACHE", "Cached", "Engine", "Reader"]
__all__ += ["conduct", "knows_pairs_of", "pairs_cost", "read_pairs", "reader_for", "top"]
