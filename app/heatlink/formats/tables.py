"""Any file of links or items as a table of text, whose columns DuckDB loads on request."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import duckdb

from heatlink.errors import Invalid
from heatlink.formats import columns, files, grids, workbooks
from heatlink.formats.grids import MAX_ROW_BYTES, SLICE, Row, filled
from heatlink.formats.sql import Session, file_argument, identifier, literal
from heatlink.schemas.imports import MAX_TABLE_BYTES, ImportOptions

SAMPLE = 1000
MAX_COLUMNS = 2000
EXPORT_HEADERS = (
    ["user", "item", "first_at", "last_at"],
    ["user", "item", "first_at", "last_at", "kind", "weight", "count", "other_kinds"],
    ["id", "title", "categories", "hidden", "attributes"],
)
_OWN_CSV = tuple(",".join(header) + "\n" for header in EXPORT_HEADERS)


@dataclass
class Table:
    db: Session
    names: list[str]
    """The header's, or positions from 1 where there is none."""
    has_header: bool
    sample: list[Row]
    sources: list[str]
    """Ways to read the file in SQL, with columns c0, c1, … The first that works is used."""
    delimiter: str | None = None
    is_csv: bool = False
    """Whether cells may carry the apostrophe that guards against formulas."""
    number_of: Callable[[int], int] = lambda index: index + 1
    """The file's own number for the row at an index."""
    first_line: int = 1
    warnings: list[str] = field(default_factory=list)

    @property
    def is_export(self) -> bool:
        return self.names in EXPORT_HEADERS

    @property
    def shown(self) -> str:
        """A sentence for an error."""
        if self.has_header or not self.sample:
            return f"The columns are {grids.quoted(self.names, 30)}."
        return f"The file has no header, and its first row is {grids.quoted(self.sample[0])}."

    def load(self, wanted: Mapping[str, int]) -> None:
        """Create the table `rows`, with these columns and `blank`, in the file's order."""
        chosen = "".join(f"c{index} AS {identifier(name)}, " for name, index in wanted.items())
        first = next(iter(wanted.values()))
        every = ", ".join(f"c{n}" for n in range(len(self.names)))
        blank = f"CASE WHEN c{first} > ' ~' THEN false ELSE trim(concat({every})) = '' END AS blank"
        failures = []
        for source in self.sources:
            try:
                self.db.execute(f"CREATE TABLE rows AS SELECT {chosen} {blank} FROM {source}")
                return
            except duckdb.InterruptException:
                raise
            except duckdb.Error as error:
                failures.append(error)
        raise _unreadable(failures[0], self.names, self.first_line)

    def values(self, index: int) -> list[str]:
        return [
            row[index].strip() for row in self.sample if index < len(row) and row[index].strip()
        ]


def open_table(db: Session, upload: Path, options: ImportOptions) -> Table:
    path, kind = files.unpack(upload, MAX_TABLE_BYTES)
    copy = upload.with_name("table")
    if kind == "parquet":
        return _of_records(db, f"read_parquet({file_argument(path)})")
    if kind == "xlsx":
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                workbooks.read_sheet(path, options.sheet)
            )
        return _of_text(db, copy, copy.read_text("utf-8"), ",", options, is_csv=False)
    if kind != "text":
        raise Invalid("NumPy files hold matrices. Import CSV, TSV, JSON Lines, Parquet or xlsx.")
    text = files.read_text(path, options.encoding)
    if not text.startswith(_OWN_CSV):  # an export's titles keep their own line ends
        text = files.with_newlines(text)
        if _holds(text, "\n ") or _holds(text, "\n\t"):
            text = re.sub(r"\n[ \t]+(?=\n|$)", "\n", text)
    if re.match(r'\s*(\[\s*)?\{\s*"', text):
        copy.write_text(text, "utf-8")
        # Read as JSON values, so that no id is taken for a number or a date.
        objects = f"read_json_objects({file_argument(copy)}, format = 'auto')"
        return _of_json(db, objects)
    delimiter = grids.find_delimiter(text)
    if delimiter == grids.SPACES:
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
    table = _of_text(db, copy, text, delimiter, options, is_csv=True)
    if options.encoding and (unreadable := text.count("\ufffd")):
        table.warnings.append(
            f"{unreadable:,} characters are not valid {options.encoding}, and were read as \ufffd."
        )
    return table


def _holds(text: str, part: str, start: int = 0) -> bool:
    return text.find(part[-1], start) >= 0 and any(
        text.find(part, position, position + SLICE + len(part)) >= 0
        for position in range(start, len(text), SLICE)
    )


def _of_records(db: Session, source: str) -> Table:
    try:
        described = db.execute(f"DESCRIBE FROM {source}").fetchall()
        [(count,)] = db.execute(f"SELECT count(*) FROM {source}").fetchall()
    except duckdb.Error as error:
        raise _unreadable(error, []) from None
    if count > MAX_TABLE_BYTES // 4:
        raise Invalid(
            f"The file declares {count:,} rows, and the limit is {MAX_TABLE_BYTES // 4:,}."
        )
    is_nested = re.compile(r"[\[]|^STRUCT|^MAP").search
    named = [(identifier(name), kind) for name, kind, *_ in described]
    texts = [f"to_json({name})" if is_nested(kind) else name for name, kind in named]
    return _of_expressions(db, [row[0] for row in described], texts, source)


def _of_json(db: Session, objects: str) -> Table:
    keys = f"SELECT unnest(json_keys(json)) AS name FROM {objects}"
    try:
        names = [
            name
            for (name,) in db.execute(f"SELECT DISTINCT name FROM ({keys}) ORDER BY 1").fetchall()
        ]
    except duckdb.Error as error:
        raise _unreadable(error, []) from None
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    return _of_expressions(db, names, [f"json ->> {literal(p)}" for p in pointers], objects)


def _of_expressions(db: Session, names: list[str], texts: list[str], source: str) -> Table:
    _check_width(names)
    chosen = ", ".join(f"CAST(({text}) AS VARCHAR) AS c{n}" for n, text in enumerate(texts))
    relation = f"(SELECT {chosen} FROM {source})"
    try:
        rows = db.execute(f"FROM {relation} LIMIT {SAMPLE}").fetchall()
    except duckdb.Error as error:
        raise _unreadable(error, names) from None
    return Table(db, names, True, [[cell or "" for cell in row] for row in rows], [relation])


def _of_text(
    db: Session, path: Path, text: str, delimiter: str, options: ImportOptions, is_csv: bool
) -> Table:
    is_quoted = grids.is_quoted(text, delimiter)
    head = list(
        islice(grids.split(grids.head_of(text), delimiter, is_quoted, strict=False), SAMPLE)
    )
    start, has_header = columns.find_header(head, options.named_columns, options.header)
    if not any(map(filled, head)):
        raise Invalid("The file holds no rows.")
    if has_header is None:
        raise columns.unclear_header(head[start])
    first = start + has_header
    sample = [row for row in head[first:] if filled(row)]
    width = _width(head[start], sample, has_header, start)
    names = (
        [cell.strip() for cell in head[start]] if has_header else [str(n + 1) for n in range(width)]
    )
    _check_width(names := (names + [""] * width)[:width])

    # Only the body is handed over, so that title rows need not parse.
    offset = _offset_of(text, head[:first])
    with path.open("w", encoding="utf-8", newline="") as file:
        for position in range(offset, len(text), SLICE):
            file.write(text[position : position + SLICE])
    types = ", ".join(f"c{n}: 'VARCHAR'" for n in range(width))
    common = (
        f"{file_argument(path)}, auto_detect = false, header = false, columns = {{{types}}}, "
        f"delim = {literal(delimiter)}, new_line = '\\n', compression = 'none', "
        f"max_line_size = {MAX_ROW_BYTES}"
    )
    quotings = ["quote = '\"', escape = '\"'", "quote = '\"', escape = '\\'", "quote = ''"]
    usable = quotings[: 2 if delimiter in ",;" else 3] if is_quoted else quotings[2:]
    has_gaps = _holds(text, "\n\n", max(offset - 1, 0))

    def number_of(index: int) -> int:
        if has_gaps and width > 1:  # DuckDB passes over empty lines
            rows = grids.split(path.read_text("utf-8"), delimiter, is_quoted, strict=False)
            index = next(islice((n for n, row in enumerate(rows) if row), index, None), index)
        return first + index + 1

    sources = [f"read_csv({common}, {quoting})" for quoting in usable]
    table = Table(db, names, has_header, sample, sources, delimiter, is_csv, number_of)
    if titles := [row for row in head[:start] if filled(row)]:
        table.warnings.append(f"{len(titles)} rows above the table were passed over as titles.")
    table.first_line = text.count("\n", 0, offset) + 1
    return table


def _width(first: Row, sample: Sequence[Row], has_header: bool, start: int) -> int:
    widths = Counter(map(len, sample))
    width = widths.most_common(1)[0][0] if widths else len(first)
    if has_header and filled(first[width:]):
        width = len(first)
    if has_header and width > len(first) and any(filled(row[len(first) :]) for row in sample):
        raise Invalid(
            f"The header in row {start + 1} has {len(first)} columns, {grids.quoted(first)},"
            f" but the rows have {width}. Name every column, and quote values that hold the"
            " delimiter."
        )
    return width


def _offset_of(text: str, rows: Iterable[Row]) -> int:
    offset = 0
    for _ in range(sum(1 + "".join(row).count("\n") for row in rows)):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _check_width(names: Sequence[str]) -> None:
    if not 0 < len(names) <= MAX_COLUMNS:
        raise Invalid(f"The file has {len(names):,} columns. A table has 1 to {MAX_COLUMNS:,}.")


def _unreadable(error: duckdb.Error, names: Sequence[str], first_line: int = 1) -> Invalid:
    message = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    counts = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message)
    where = f"Line {int(line[1]) + first_line - 1}" if line else "The file"
    if counts:
        fewer = int(counts[2]) < int(counts[1])
        return Invalid(
            f"{where} has {'fewer' if fewer else 'more'} values than the {counts[1]} columns"
            f" found, {grids.quoted(names)}. Give every line the same columns, with one user"
            " and item a line, and quote values that hold the delimiter."
        )
    if "Maximum line size" in message:
        return Invalid(f"{where} {grids.TOO_LONG}")
    if line and "quote" in message:
        return Invalid(f"{where} has a quote that is never closed, or text after a closing one.")
    cause = re.sub(r"""["']?/\S*""", "", message.partition("\n")[0].partition(": ")[2])
    return Invalid(f"{where} cannot be read: {cause[:200]}")
