"""The fewest factors with zero error, where rows and factors have limits."""

import math
from typing import Any

import numpy as np

from heatlink.errors import TooLarge
from heatlink.factorization import refitting
from heatlink.factorization.bits import Factors, count, pack, unpack, words
from heatlink.factorization.chance import kernel_rng
from heatlink.factorization.lossless import CHAINS, PATIENCE, LosslessSearch
from heatlink.factorization.refitting import Cover, Problem
from heatlink.factorization.search import Task
from heatlink.factorization.seeding import allowed_cells

EFFORT = 4_000_000  # of a chain's generation, in factors that a step looks at
ROWS_PER_STEP = 64
MAX_MEMBERSHIPS = 1 << 27  # distinct rows × places for factors


class LimitedSearch:
    """Half of its chains start from the factors of a cover with no limits."""

    def __init__(self, task: Task) -> None:
        self.task, self.generation, self._improved_at = task, -1, 0
        ones, allowed = task.matrix.rows.ones, allowed_cells(task.matrix)[0]
        self._busy = np.flatnonzero(ones.any(axis=1))
        both = np.hstack((ones, allowed))[self._busy]
        sizes = np.bitwise_count(ones[self._busy]).sum(axis=1, dtype=np.uint64, keepdims=True)
        rows, self._twins = np.unique(np.hstack((sizes, both)), axis=0, return_inverse=True)
        sides = (np.ascontiguousarray(side) for side in np.hsplit(rows[:, 1:], 2))
        per_row, per_factor = task.limits.rows[0], task.limits.columns[1]
        self._problem = Problem(next(sides), next(sides), per_row, per_factor, task.fixed_count)
        self._free = LosslessSearch(task)
        needed = -(-count(np.bitwise_or.reduce(ones)) // per_factor)
        one_each = len(rows) if per_row == 1 and not len(task.matrix.rows.unknown) else 0
        self.lower_bound = max(self._free.lower_bound, needed, one_each)
        self._chains: list[tuple[Cover, Cover]] = []
        """Each one's present cover, and its best."""

    def step(self) -> None:
        self.generation += 1
        before = self._least() if self._chains else math.inf
        if not self._chains:
            self._free.step()
            built = [*self.task.map(self._start, range(CHAINS))]
            first = next(filter(None, built))
            self._chains = [(_copy(cover or first), _copy(cover or first)) for cover in built]
        else:
            self._chains = list(self.task.map(self._advance, range(CHAINS)))
        if self._least() < before:
            self._improved_at = self.generation

    def _start(self, chain: int) -> Cover | None:
        """None if the search is stopped meanwhile. The first chain goes on, so there is a cover."""
        problem, found, rng = self._problem, self._free.best, kernel_rng(self.task.rng(chain))
        given = found.columns[: problem.fixed if chain % 2 else None]
        given = given[np.bitwise_count(given).sum(axis=1) <= problem.columns_per_factor]
        height, places, row = len(problem.ones), found.rank + found.rank // 2 + 16, 0
        none = (np.zeros(shape, np.uint64) for shape in ((0, words(height)), (height, 0)))
        cover = _with_places(Cover(given, given, *none), places)
        while row < height:
            if chain and self.task.stop[0]:
                return None
            end = min(row + ROWS_PER_STEP, height)
            if (row := refitting.build(problem, cover, row, end, rng)) < end:
                cover = _with_places(cover, 2 * len(cover.spans))
        return cover

    def _advance(self, chain: int) -> tuple[Cover, Cover]:
        cover, best = self._chains[chain]
        rng = kernel_rng(self.task.rng(self.generation, chain))
        steps = max(EFFORT // (refitting.MAX_TAKEN * (len(cover.spans) + 50)), 10)
        refitting.improve(self._problem, cover, best, steps, rng, self.task.stop)
        return cover, best

    def _least(self) -> int:
        return min(_size(best) for _, best in self._chains)

    @property
    def best(self) -> Factors:
        cover = min((best for _, best in self._chains), key=_size)
        used = cover.spans.any(axis=1)
        rows = np.zeros((used.sum(), self.task.matrix.shape[0]), bool)
        rows[:, self._busy] = unpack(cover.members[used], len(cover.held))[:, self._twins]
        return Factors(pack(rows), cover.spans[used])

    @property
    def staleness(self) -> float:
        if self._least() <= self.lower_bound or not len(self._busy):
            return math.inf
        return (self.generation - self._improved_at) / (PATIENCE + self._improved_at)

    def save(self) -> dict[str, Any]:
        covers = [cover for chain in self._chains for cover in chain]
        parts = {
            f"{n}{name}": bits for n, c in enumerate(covers) for name, bits in c._asdict().items()
        }
        return {**parts, "generation": self.generation, "improved_at": self._improved_at}

    def restore(self, saved: dict[str, Any]) -> None:
        covers = [
            Cover(*(saved[f"{n}{name}"] for name in Cover._fields)) for n in range(2 * CHAINS)
        ]
        self._chains = list(zip(covers[::2], covers[1::2], strict=True))
        self.generation, self._improved_at = int(saved["generation"]), int(saved["improved_at"])


def _with_places(cover: Cover, places: int) -> Cover:
    if len(cover.held) * places > MAX_MEMBERSHIPS:
        raise TooLarge(
            f"{len(cover.held):,} different rows need too many factors for lossless with these "
            "limits. Raise the limits, or give a rank."
        )
    by_factor = (np.pad(part, ((0, places - len(part)), (0, 0))) for part in cover[:3])
    held = np.pad(cover.held, ((0, 0), (0, words(places) - cover.held.shape[1])))
    return Cover._make((*by_factor, held))


def _copy(cover: Cover) -> Cover:
    return Cover(*(part.copy() for part in cover))


def _size(cover: Cover) -> int:
    return int(cover.spans.any(axis=1).sum())
