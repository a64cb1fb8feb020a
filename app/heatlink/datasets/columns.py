"""A field of every item as arrays, so that a condition is checked on all of them at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.journal import Follower
from heatlink.graph.versioned import VersionedArray
from heatlink.schemas.rules import COMPARISONS, Condition, Values

A_NUMBER = 0  # in place of a code
FEW_ITEMS = 32  # are checked one by one sooner than a column is brought up to date
_CELL = np.dtype([("number", float), ("code", np.int32)], align=True)


class Column(NamedTuple):
    cells: Array
    """By item: a single number, or else the code of its values."""
    values: list[Values]
    """By code."""

    def passing(self, choice: Sequence[Condition], keys: Array) -> Array:
        """Which of some items meet any of the conditions."""
        cells = self.cells[keys]
        codes, numbers = cells["code"], cells["number"]
        is_few = len(keys) < len(self.values)
        present = list(set(codes.tolist())) if is_few else range(len(self.values))
        by_code = np.zeros(len(self.values), bool)  # after `present`, since the values may grow
        by_code[present] = [any(c.holds(self.values[code]) for c in choice) for code in present]
        by_number = np.zeros(len(keys), bool)
        for condition in choice:
            wanted = np.nan if condition.number is None else condition.number
            by_number |= COMPARISONS[condition.comparison](numbers, wanted) != condition.is_negated
        return np.where(codes == A_NUMBER, by_number, by_code[codes])


class _Encoder(Follower):
    cost = 600

    def __init__(self, field: str) -> None:
        self._field, self._cells = field, VersionedArray(np.zeros(0, _CELL))
        self._codes: dict[Values, int] = {}
        self._values: list[Values] = [()]

    @property
    def is_worn(self) -> bool:
        return len(self._values) > 2 * len(self._cells.current) + 1000

    def follow(self, catalogue: Catalogue, keys: Array, budget: int) -> Column:
        cells = self._cells.edit(max(len(catalogue.visible), len(self._cells.current)), keys)
        for part in np.split(keys, range(5000, len(keys), 5000)):  # each holds the GIL briefly
            cells[part] = [
                self._encoded(catalogue.values_of(self._field, k)) for k in part.tolist()
            ]
        return Column(cells, self._values)

    def _encoded(self, values: Values) -> tuple[float, int]:
        if len(values) == 1 and not isinstance(values[0], str):
            return values[0], A_NUMBER
        if (code := self._codes.get(values)) is None:
            code = self._codes[values] = len(self._values)
            self._values.append(values)
        return np.nan, code


def passing(catalogue: Catalogue, choice: Sequence[Condition], keys: Array, budget: int) -> Array:
    """Which of some items meet any of some conditions on one field."""
    [first, *others] = choice
    if len(keys) <= FEW_ITEMS:
        found = [catalogue.values_of(first.field, key) for key in keys.tolist()]
        return np.array([any(c.holds(values) for c in choice) for values in found], bool)
    if first.field == "id" and first.comparison == "=" and not others:
        return np.asarray((keys == catalogue.names.keys.get(first.text)) != first.is_negated)
    column: Column = catalogue.followed(_Encoder, first.field, budget)
    return column.passing(choice, keys)
