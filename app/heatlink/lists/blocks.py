"""Work on many lists, in blocks whose results are joined."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from heatlink.arrays import Array, cores

Columns = dict[str, Array]
Work = Callable[[slice], Columns]
Mapper = Callable[[Work, Sequence[slice]], Iterable[Columns]]
"""Gives the results in the blocks' order. Those of neighbours may come joined."""


def in_threads[Block, Result](
    work: Callable[[Block], Result], blocks: Sequence[Block]
) -> list[Result]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, blocks))


def joined(results: Iterable[Columns]) -> Columns:
    """Of one result or more."""
    parts = list(results)
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
