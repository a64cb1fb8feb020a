"""Compiling every kernel of the serving path before a request needs it."""

import numpy as np

from heatlink.diffusion import chain
from heatlink.diffusion.engine import Engine
from heatlink.diffusion.family import Formula
from heatlink.diffusion.layout import Candidates, new_stamp
from heatlink.graph import timeline
from heatlink.graph.adjacency import NO_KEYS, Graph, as_keys


def compile_kernels() -> None:
    """Run each kernel on a toy graph. Later starts load the machine code from Numba's cache."""
    timeline.compile_kernels()
    size = 12
    users, items = (as_keys(keys.ravel()) for keys in np.indices((size, size)))
    engine = Engine(Graph((size, size), users, items))
    budget = 1 << 20
    engine.settle(budget)
    engine.remove(users[:1], items[:1])
    engine.add((size, size), users[:1], items[:1])
    engine.graph.compact()
    engine.settle(budget)
    graph = engine.graph.snapshot
    view = chain.View(graph, np.zeros(size, np.int32), engine.cached(graph))
    among = Candidates(np.ones(size, bool), new_stamp(), NO_KEYS, 0)
    ranking = chain.rank(view, items[:2], Formula(), among, 1, fill=True)
    chain.reasons(view, items[:2], Formula(), ranking.items)
