"""Where a grid's cells begin: its titles, its header, and the column that labels its rows."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.grids import Row, counts_up, filled, quoted
from heatlink.formats.matrices.codes import ONE, OTHER, ZERO, Coder, are_labels
from heatlink.formats.sources import Source
from heatlink.schemas.column_names import ends_in_id, fits
from heatlink.schemas.factorizations import MatrixLayout

TOP_ANSWER = 10  # of a scale


class Headings(NamedTuple):
    start: int
    """The index of the first row of cells."""
    names: Row
    """Positions from 1, where there is no header."""
    has_header: bool
    label: int | None
    kept: list[int]
    """The columns of cells."""


def find(rows: list[Row], source: Source, layout: MatrixLayout, code_of: Coder) -> Headings:
    """`rows` are the file's first, without the empty lines."""
    stated = source.has_header if layout.header is None else layout.header
    start = 0 if source.has_header is not None else _title_rows(rows, code_of)
    first, body = rows[start], [row for row in rows[start + 1 :] if filled(row)]
    has_labels = source.has_labels or are_labels([row[0] for row in body] or first[:1], code_of)
    if stated is not False and (upper := _upper_header_rows(rows[start:], code_of)):
        first, start = _merged(*rows[start : start + 2]), start + upper
        stated, body = True, [row for row in rows[start + 1 :] if filled(row)]
    is_header = _is_header(first, body, has_labels, code_of)
    has_header = is_header if stated is None else stated
    width, comment = len(body[0]) if body else len(first), source.last_comment
    is_comment_fit = len(set(comment)) == len(comment) == width and are_labels(comment, code_of)
    if stated is not False and is_comment_fit and not is_header:
        first, body, start, has_header = comment, [first, *body], start - 1, True
    elif not has_header:
        body = [first, *body]
    if has_header and len(first) == width - 1:  # R leaves out the corner
        first, has_labels = ["", *first], True
    names = [cell.strip() for cell in first] if has_header else [str(n + 1) for n in range(width)]
    if has_header and names[0] and len(body) <= TOP_ANSWER and not source.has_labels:
        has_labels &= any(code_of(row[0]) == OTHER for row in body)  # answers may count up
    if (
        has_header
        and all(row[0].strip() for row in body)
        and len({r[0] for r in body}) == len(body)
    ):
        has_labels = has_labels or not names[0] or _names_ids(names[0], body, code_of)
    table = [(row + [""] * len(names))[: len(names)] for row in body]
    label, ignored = _label_column(names, table, layout, has_header, bool(has_labels), code_of)
    kept = [index for index in range(len(names)) if index != label and index not in ignored]
    if has_header and kept and is_total(names[kept[-1]], [row[kept[-1]] for row in table]):
        kept.pop()
    return Headings(start + has_header, names, has_header, label, kept)


def is_total(label: str, values: Iterable[str]) -> bool:
    """A column of words may be called Total too, but then holds only ones and zeros."""
    if not (cells.is_total(label) or label == "All"):
        return False
    return label.casefold() == "grand total" or any((cells.number(v) or 0) > 1 for v in values)


def _names_ids(name: str, body: list[Row], code_of: Coder) -> bool:
    """Under a threshold, numeric ids would pass for cells."""
    is_id = ends_in_id(name) or fits(name, "user") or fits(name, "id")
    return is_id and any(cells.number(row[0]) not in (0, 1, None) for row in body)


def _is_header(first: Row, body: list[Row], has_labels: bool | None, code_of: Coder) -> bool:
    if not body:
        return False
    has_corner = not first[0].strip() and has_labels and filled(first) == len(first) - 1
    if has_corner and len(first) > 1 and first[1].strip() == "0" and counts_up(first[1:]):
        return True
    names, values = first[bool(has_labels) :], [c for row in body for c in row[bool(has_labels) :]]
    are_words = len(set(names)) == len(names) > 1 and all(map(str.isalpha, names))
    if are_words and all(map(str.isdecimal, values)):  # even T and F
        return True
    is_above_numbers = code_of(first[0]) == OTHER and cells.number(first[0]) is None
    is_above_numbers &= all(cells.number(row[0]) is not None for row in body)
    are_names = len(set(first)) == len(first) > 3 and _names_ids(first[0], body, code_of)
    return are_labels(first[bool(has_labels) :] or first, code_of) or (
        is_above_numbers and are_names
    )


def _upper_header_rows(rows: list[Row], code_of: Coder) -> int:
    """How many rows a header of two levels has besides one: pandas's has a third, for the index."""
    if len(rows) < 3 or not 2 < len(rows[0]) == len(rows[1]):
        return 0
    upper, lower, third = rows[:3]
    groups = [cell for cell in upper[1:] if cell.strip()]
    names_groups = 0 < len(set(groups)) < len(upper) - 1
    is_worded = all(cells.number(cell) is None for cell in groups)
    is_repeated = any(row[1:] != lower[1:] and {*row[1:]} & {*groups} for row in rows[2:])
    if not (names_groups and is_worded and filled(lower[1:]) > 1) or is_repeated:
        return 0
    if not are_labels(lower[1:], code_of):
        return 0
    names_the_index = not upper[0].strip() and lower[0].strip() and not filled(third[1:])
    return 2 if names_the_index else 1


def _merged(upper: Row, lower: Row) -> Row:
    """The lower names, with their groups' where they would otherwise repeat."""
    counts, group, names = Counter(lower), "", [upper[0].strip() or lower[0]]
    for above, name in zip(upper[1:], lower[1:], strict=True):
        group = above.strip() or group
        names.append(f"{group}: {name}" if name.strip() and counts[name] > 1 else name or above)
    return names


def _title_rows(rows: list[Row], code_of: Coder) -> int:
    """How many rows precede the table: blank ones, and those that hold only a caption."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    spells_zeros, count = any(ZERO in map(code_of, row[1:]) for row in rows), 0
    for index, row in enumerate(rows[: min(columns.TITLE_ROWS, len(rows) - 1)]):
        has_words = any(code_of(cell) == OTHER and not cell.strip().isdecimal() for cell in row)
        below = [other[0] for other in rows[index + 1 :]]
        is_whole = len(row) >= width or are_labels(below, code_of)
        is_header = are_labels(row[1:], code_of) and filled(row) >= width - 1 and is_whole
        if is_header or _upper_header_rows(rows[index:], code_of):
            return index
        is_caption = has_words and (len(row) < width or (filled(row) <= 1 and spells_zeros))
        is_caption &= spells_zeros or all(code_of(cell) != ONE for cell in row)
        if width > 1 and count == index and (is_caption or (spells_zeros and not filled(row))):
            count += 1
        elif filled(row) > 2 or (filled(row) and not has_words):
            break
    return count


def _label_column(
    names: Row,
    body: list[Row],
    layout: MatrixLayout,
    has_header: bool,
    starts_with_labels: bool,
    code_of: Coder,
) -> tuple[int | None, set[int]]:
    """That column, and those to leave out."""
    ignored = {columns.named(names, "ignore_columns", name) for name in layout.ignored}
    by_column = list(zip(*body, strict=True)) or [()] * len(names)
    is_index = has_header and not names[0] and len(body) > 1 and counts_up(by_column[0])
    if (given := layout.label_column) is not None:
        if given in ("0", "none") and given not in names:
            return None, ignored
        return columns.named(names, "label_column", given), ignored | ({0} if is_index else set())
    worded = [
        index
        for index, values in enumerate(by_column if has_header and len(body) > 1 else ())
        if index and index not in ignored and len(set(values)) > len(values) / 2
        if all(code_of(value) == OTHER and cells.number(value) is None for value in values)
        and {*values} != {names[index]}
    ]
    starts_with_labels &= 0 not in ignored
    if len(worded) + (starts_with_labels and not is_index) > 1:
        rivals = quoted(names[index] for index in [0] * starts_with_labels + worded)
        raise Invalid(
            f"The columns {rivals} hold text. Set label_column to the one that names the rows, and"
            " ignore_columns to the others; or layout to categorical."
        )
    if worded:
        return worded[0], ignored | ({0} if is_index else set())
    return 0 if starts_with_labels else None, ignored
