"""One reader of cells: any file of text, a sheet, JSON, ARFF or Parquet, as delimited text."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from scipy.io import arff

from heatlink.errors import Invalid, TooLarge
from heatlink.formats import documents, files, grids, margins, records, workbooks
from heatlink.formats.files import Unpacked
from heatlink.formats.grids import Row
from heatlink.formats.sql import session

MAX_PARQUET_CELLS = 1 << 27
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "pipes", " ": "spaces"}


@dataclass
class Source:
    text: str
    described: str
    """Its format, in words."""
    delimiter: str = ","
    is_quoted: bool = True
    is_text: bool = False
    """Whether the file itself is text, whose cells may have an apostrophe against formulas."""
    has_header: bool | None = None
    has_labels: bool | None = None
    """These two are None unless the format settles them."""
    last_comment: Row = field(default_factory=list)

    def rows(self, strict: bool = True) -> Iterator[Row]:
        return grids.split(self.text, self.delimiter, self.is_quoted, strict)

    def with_rows(self, rows: Iterable[Iterable[object]]) -> Source:
        return replace(self, text=grids.joined(rows), delimiter=",", is_quoted=True)


def of_binary(file: Unpacked, sheet: str | None) -> Source:
    if file.kind == "xlsx":
        name, rows = workbooks.read_sheet(file.path, None if _names_member(file, sheet) else sheet)
        return Source(grids.joined(rows), f"the sheet {name!r} of a workbook")
    if file.kind != "parquet":
        raise Invalid("This file holds a matrix. Import CSV, TSV, JSON, Parquet or xlsx.")
    with session(file.path.parent) as db:
        names, relation, size = records.of_parquet(db, file.path)
        if size * len(names) > MAX_PARQUET_CELLS:
            raise TooLarge(f"The limit for such a Parquet file is {MAX_PARQUET_CELLS:,} cells.")
        found = records.fetched(db, f"SELECT coalesce(COLUMNS(*), 'null') FROM {relation}")
    names = ["" if name == "__index_level_0__" else name for name in names]  # pandas's index
    return Source(grids.joined(chain([names], found)), "Parquet", has_header=True)


def _names_member(file: Unpacked, sheet: str | None) -> bool:
    return bool(file.member and sheet and file.member.endswith(sheet))


def of_text(text: str, encoding: str) -> Source:
    text = files.with_newlines(text)
    if documents.is_json(text):
        rows, has_header, has_labels = documents.table_in(text)
        return Source(grids.joined(rows), "JSON", has_header=has_header, has_labels=has_labels)
    if re.match(r"(?i)(?:(?:%.*|[ \t]*)\n)*+@relation\s", text):
        return Source(grids.joined(_arff_rows(text)), "ARFF", has_header=True)
    if grids.holds(text, "\n ") or grids.holds(text, "\n\t"):
        text = re.sub(r"\n[ \t]+(?=\n|$)", "\n", text)
    text, delimiter, comment = margins.trimmed(text)
    described = f"{encoding} text, separated by {_DELIMITERS.get(delimiter, delimiter)}"
    if delimiter == grids.SPACES:
        quotation = r'("[^"\n]*")|' if '"' in text else ""
        text = re.sub(rf"(?m){quotation}^ +| +$|(?<= ) +", r"\1" if quotation else "", text)
    source = Source(text, described, delimiter, grids.is_quoted(text, delimiter), is_text=True)
    source.last_comment = next(grids.split(comment, delimiter, False), [])
    return source


def _arff_rows(text: str) -> Iterable[Iterable[object]]:
    try:
        values, meta = arff.loadarff(io.StringIO(text))
    except (OSError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        raise Invalid(f"The ARFF file cannot be read ({error}). Save it as CSV.") from None

    def cell(value: object) -> str:
        text = value.decode() if isinstance(value, bytes) else grids.as_text(value)
        return "?" if value != value else text

    return chain([meta.names()], (map(cell, row) for row in values.tolist()))
