"""From an upload to a `Table`: where its rows begin and end, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from heatlink.errors import Invalid
from heatlink.formats import cells, columns, documents, files, grids, records, sources
from heatlink.formats.grids import MAX_ROW_BYTES, SLICE, Row, filled
from heatlink.formats.records import Records
from heatlink.formats.sources import Source
from heatlink.formats.sql import Session, file_argument, literal
from heatlink.formats.tables.nesting import add_nested_columns
from heatlink.formats.tables.table import EXPORT_HEADERS, Table
from heatlink.schemas.imports import MAX_TABLE_BYTES, ImportOptions

SAMPLE = 1000
MAX_COLUMNS = 2000
_OWN_CSV = tuple(",".join(header) + "\n" for header in EXPORT_HEADERS)


def open_table(db: Session, upload: Path, options: ImportOptions) -> Table:
    file, copy = files.unpack(upload, MAX_TABLE_BYTES, options.sheet), upload.with_name("table")
    if file.kind == "parquet":
        table = _of_records(db, records.of_parquet(db, file.path), "Parquet")
    elif file.kind == "text":
        table = _of_text(db, copy, *files.read_text(file.path, options.encoding), options)
    else:
        table = _of_source(db, copy, sources.of_binary(file, options.sheet), options)
    if file.member:
        table.read_as = f"{file.member!r} in an archive: {table.read_as}"
    table.holds_lists = options.layout == "adjacency" or not table.is_csv
    if not table.is_export:
        add_nested_columns(table, options.named_columns + options.attributes)
    return table


def _of_text(db: Session, copy: Path, text: str, encoding: str, options: ImportOptions) -> Table:
    if text.startswith(_OWN_CSV):  # an export's titles keep their own line ends
        table = _of_source(db, copy, Source(text, "an export", is_text=True), options)
    elif documents.is_json(text) and documents.holds_records(text):
        copy.write_text(text, "utf-8")
        table = _of_records(db, records.of_json(db, copy), "JSON")
    else:
        table = _of_source(db, copy, sources.of_text(text, encoding), options)
    if options.encoding and (unreadable := text.count("\ufffd")):
        table.warnings.append(
            f"{unreadable:,} characters are not valid {options.encoding}, and were read as \ufffd."
        )
    return table


def _of_records(db: Session, found: Records, form: str) -> Table:
    _check_width(found.names)
    rows = records.fetched(db, f"FROM {found.relation} LIMIT {SAMPLE}")
    sample = [[cell or "" for cell in row] for row in rows]
    return Table(db, found.names, True, sample, [found.relation], form)


def _of_source(db: Session, path: Path, source: Source, options: ImportOptions) -> Table:
    if options.layout == "adjacency":
        source = _with_pairs(
            source, _lists_by_user(source, options), "a user and their items a line"
        )
        options = options.model_copy(update={"header": None})
    elif re.match(r"\d+:\n\d+,", source.text):
        source = _with_pairs(source, _rows_under_items(source), "users in a block for each item")
    head = list(islice(replace(source, text=grids.head_of(source.text)).rows(strict=False), SAMPLE))
    if not any(map(filled, head)):
        raise Invalid("The file holds no rows.")
    start, first, header = _find_header(source, head, options)
    end = _end_of_body(source)
    sample = [row for row in head[first:] if filled(row)]
    if end < len(source.text) and len(head) < SAMPLE:
        sample = sample[:-1]
    names = _names(header, head[start], sample, start, source.text)

    # Only the body is handed over, so that title rows need not parse.
    offset = _offset_of(source.text, head[:first])
    with path.open("w", encoding="utf-8", newline="") as file:
        for position in range(offset, end, SLICE):
            file.write(source.text[position : min(position + SLICE, end)])
    has_gaps = grids.holds(source.text, "\n\n", max(offset - 1, 0))
    delimiter, is_quoted = source.delimiter, source.is_quoted

    def number_of(index: int) -> int:
        if has_gaps and len(names) > 1:  # DuckDB passes over empty lines
            rows = grids.split(path.read_text("utf-8"), delimiter, is_quoted, strict=False)
            index = next(islice((n for n, row in enumerate(rows) if row), index, None), index)
        return first + index + 1

    place = f"a header in row {start + 1}" if first > start else "no header"
    read_as = source.described + ("" if source.has_header is not None else f", with {place}")
    readings = _readings(path, source, len(names))
    table = Table(db, names, bool(header), sample, readings, read_as, delimiter, source.is_text)
    table.number_of, table.first_line = number_of, source.text.count("\n", 0, offset) + 1
    if titles := [row for row in head[:start] if filled(row)]:
        table.warnings.append(f"{len(titles)} rows above the table were passed over as titles.")
    if end < len(source.text):
        table.warnings.append("The last row was passed over as a total.")
    return table


def _with_pairs(source: Source, rows: Iterable[Iterable[object]], layout: str) -> Source:
    """Each of the `rows` begins with a user and an item."""
    described = f"{source.described}, with {layout}"
    return replace(source.with_rows(rows), described=described, has_header=False)


def _lists_by_user(source: Source, options: ImportOptions) -> Iterator[Row]:
    is_header = bool(options.header)
    for row in source.rows():
        items = [cell for cell in row[1:] if cell.strip()]
        if len(items) == 1 and source.delimiter != grids.SPACES and cells.structure(items[0]):
            items = cells.structure(items[0])
        is_row = filled(row) and not is_header
        is_header &= not filled(row)
        yield [row[0].strip().removesuffix(":"), grids.as_text(items)] if is_row else []


def _rows_under_items(source: Source) -> Iterator[Row]:
    """The Netflix Prize's layout: a line such as `17:`, and then that item's ratings."""
    item = ""
    for row in source.rows():
        if len(row) == 1 and row[0].endswith(":"):
            item, row = row[0][:-1], []
        yield row and [row[0], item, *row[1:]]


def _find_header(source: Source, head: list[Row], options: ImportOptions) -> tuple[int, int, Row]:
    """The indices of the table's first row and of its body's, and the header if it has one."""
    stated = source.has_header if options.header is None else options.header
    start, has_header = columns.find_header(head, options.named_columns, stated)
    comment = source.last_comment
    if len(comment) + 1 == len(head[start]) and grids.counts_up([r[0] for r in head[start:] if r]):
        comment = ["#", *comment]  # which heads the rows' numbers
    if comment and stated is not False and not (has_header and stated is None):
        if len(comment) == len(head[start]) and columns.known_names(comment, options.named_columns):
            return start, start, comment
        if has_header is None and columns.is_numbering(head[start]):
            has_header = False  # pandas writes no comments
    if has_header is None:
        raise columns.unclear_header(head[start])
    is_named = has_header and not (columns.is_numbering(head[start]) and not options.named_columns)
    return start, start + has_header, head[start] if is_named else []


def _end_of_body(source: Source) -> int:
    """Before any last row of totals."""
    text = source.text
    tail = text[-2000:].rstrip(f"\n {source.delimiter}")
    start = max(len(text) - 2000, 0) + tail.rfind("\n") + 1
    if "\n" not in tail or text.startswith(_OWN_CSV) or tail[tail.rfind("\n") :].count('"') % 2:
        return len(text)
    [row] = grids.split(tail[tail.rfind("\n") + 1 :], source.delimiter, source.is_quoted, False)
    return start if cells.is_row_of_totals(row) else len(text)


def _names(header: Row, first: Row, sample: Sequence[Row], start: int, text: str) -> list[str]:
    widths = Counter(map(len, sample))
    width = widths.most_common(1)[0][0] if widths else len(first)
    names = [cell.strip() for cell in header] or [str(n + 1) for n in range(width)]
    if filled(names[width:]):
        width = len(names)
    if width > len(names) and any(filled(row[len(names) :]) for row in sample):
        labels = [row[0] for row in sample]
        is_from_r = text.lstrip()[:1] == '"' and len(set(labels)) == len(labels)
        if width > len(names) + 1 or not (is_from_r and all(map(str.isdecimal, labels))):
            raise Invalid(
                f"The header in row {start + 1} has {len(names)} columns, {grids.quoted(names)},"
                f" but the rows have {width}. Name every column, and quote values that hold the"
                " delimiter. If each line is a user and then their items, set layout to adjacency"
                " and header to true."
            )
        names = ["", *names]  # R leaves its row names without a heading
    _check_width(names := (names + [""] * width)[:width])
    return names


def _readings(path: Path, source: Source, width: int) -> list[str]:
    types = ", ".join(f"c{n}: 'VARCHAR'" for n in range(width))
    common = (
        f"{file_argument(path)}, auto_detect = false, header = false, columns = {{{types}}}, "
        f"delim = {literal(source.delimiter)}, new_line = '\\n', compression = 'none', "
        f"max_line_size = {MAX_ROW_BYTES}"
    )
    quotings = ["quote = '\"', escape = '\"'", "quote = '\"', escape = '\\'", "quote = ''"]
    usable = quotings[: 2 if source.delimiter in ",;" else 3] if source.is_quoted else quotings[2:]
    return [f"read_csv({common}, {quoting})" for quoting in usable]


def _offset_of(text: str, rows: Iterable[Row]) -> int:
    offset = 0
    for _ in range(sum(1 + "".join(row).count("\n") for row in rows)):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _check_width(names: Sequence[str]) -> None:
    if not 0 < len(names) <= MAX_COLUMNS:
        raise Invalid(f"The file has {len(names):,} columns. A table has 1 to {MAX_COLUMNS:,}.")
