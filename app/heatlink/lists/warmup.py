"""Compiling every kernel of the pipeline before a request needs it."""

import numpy as np

from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.state import NEW_SETTINGS, State, built
from heatlink.graph import arena
from heatlink.graph.links import Links, paired
from heatlink.lists import sources
from heatlink.lists.answers import answers
from heatlink.lists.plan import Plan
from heatlink.schemas.recommendations import Options
from heatlink.store.ids import Details

SIZE = 40  # enough for the recent links to be only some of them


def toy_dataset() -> tuple[State, Links]:
    """A dataset in which everybody has every item but the last link; and all those links."""
    links = Links.of(paired(*np.indices((SIZE, SIZE))).ravel(), np.zeros(SIZE * SIZE, np.int64))
    catalogue = Catalogue.of(SIZE, {key: str(key) for key in range(SIZE)}, {0: Details("a toy")})
    return built([links[:-1]], len(links) - 1, SIZE, catalogue, NEW_SETTINGS), links


def compile_first_kernels() -> None:
    """Those that a plain list needs before there are cached rows."""
    plan = Plan.of(toy_dataset()[0], Options(include_linked=True))
    list(answers(plan, sources.of_user_keys(plan, np.arange(2))))


def compile_kernels() -> None:
    """Run each kernel on a toy graph. Later starts load the machine code from Numba's cache."""
    compile_first_kernels()
    state, links = toy_dataset()
    engine, link, budget = state.engine, links[:1], 1 << 20
    plan = Plan.of(state, Options(algorithm="again", explore=1))
    list(answers(plan, sources.of_user_keys(plan, np.arange(2))))
    plan = Plan.of(state, Options(algorithm="overlap", explain=True))
    for basket in (["0"], []):  # an empty one gets popular items
        list(answers(plan, sources.of_one(plan, None, basket)))
    engine.settle(budget)
    engine.remove(link.users, link.items)
    engine.add((SIZE, SIZE), link.users, link.items)
    engine.graph.compact()
    arena.cells_moved_by(state.graph.users, arena.Batch(link.users, link.items, link.seconds))
    engine.settle(budget)
