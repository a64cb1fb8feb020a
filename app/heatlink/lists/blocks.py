"""Work on many lists, in blocks whose results are joined."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from heatlink.arrays import Array

Columns = dict[str, Array]
Work = Callable[[slice], Columns]
Mapper = Callable[[Work, Sequence[slice]], Iterable[Columns]]
"""Gives the results in the blocks' order. Those of neighbours may come joined."""


def joined(results: Iterable[Columns]) -> Columns:
    """Of one result or more."""
    parts = list(results)
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}
