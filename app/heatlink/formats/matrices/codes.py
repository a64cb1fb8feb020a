"""What each cell of a matrix says, and telling cells from labels."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from heatlink.formats import cells
from heatlink.formats.grids import Row, counts_up

ZERO, ONE, BLANK, MISSING, UNKNOWN, OTHER = range(6)
_WORDS = {word: ONE if value else ZERO for word, value in cells.BOOLEANS.items()}
_WORDS |= {"": BLANK, "x": ONE, "?": UNKNOWN} | {word.casefold(): MISSING for word in cells.NULLS}

Numbered = tuple[int, Row]
"""A row, with its number in the file."""
Coder = Callable[[str], int]


@lru_cache(maxsize=16)
def coder(threshold: float | None = None) -> Coder:
    @lru_cache(maxsize=4096)
    def code_of(cell: str) -> int:
        word = cell.strip().casefold()
        if (number := cells.number(word)) is None:
            return _WORDS.get(word, OTHER)
        if threshold is None:
            return {0.0: ZERO, 1.0: ONE}.get(number, OTHER)
        return ONE if number >= threshold else ZERO

    return code_of


def are_labels(line: Sequence[str], code_of: Coder) -> bool:
    """A stray bad value among cells is not enough: it must be reported, not taken for a label."""
    line = [cell.strip() for cell in line if cell.strip()]
    is_distinct = len(set(line)) == len(line)
    letters = {cell.casefold() for cell in line if len(cell) == 1 and cell.isalpha()}
    # Y, N, T, F and X are cells, unless they occur as names would.
    are_names = is_distinct and len(letters) > 1 and letters not in ({"y", "n"}, {"t", "f"})
    others = [
        cell
        for cell in line
        if (code_of(cell) == OTHER and cell != "-1") or (are_names and cell.casefold() in letters)
    ]
    if is_distinct and len(line) > 2:
        return 2 * len(others) >= len(line) or counts_up(line)
    is_named_pair = len(line) == 2 and any(cells.number(cell) is None for cell in others)
    return 2 * len(others) > len(line) or is_named_pair
