"""What a cell's text stands for: nothing, true or false, a number, or a list."""

import ast
import csv
import math
import re
from collections.abc import Collection, Iterable
from typing import Any

import orjson

NULLS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"}
NULLS |= {"(not set)", "(null)"}
_TRUE_AND_FALSE = "true/false yes/no y/n t/f checked/unchecked ja/nein oui/non wahr/falsch ✓/✗ ✔/✘"
BOOLEANS = {
    word: position == 0
    for pair in _TRUE_AND_FALSE.split()
    for position, word in enumerate(pair.split("/"))
}
"""By their lower case."""
TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtergebnis"}
MAX_TEXT = 2000  # of an attribute

_CURRENCY = re.compile(r"^[$€£¥₹]\s?|\s?[$€£¥₹]$")
_WHOLE = r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(%s\d{3}){1,4})"
_NUMBERS = {  # by the decimal mark
    ".": re.compile(_WHOLE % "," + r"(\.\d+)?([eE][+-]\d\d?)?", re.A),
    ",": re.compile(_WHOLE % "[. \xa0\u202f]" + r"(,\d+)?", re.A),
}
_OPENINGS = "[", "{", "c("  # of lists and objects
_GUID = re.compile(r"\{[0-9A-Fa-f-]{36}\}")
_QUOTED = re.compile(r"""(?<!\\)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")


def structure(text: str) -> Any:
    """A list or an object, as JSON, Python, NumPy, Polars, R or Postgres writes it; else None."""
    if text.startswith('c("') and text.endswith('")'):
        text = f"[{text[2:-1]}]"
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return None
    try:
        found = orjson.loads(text)
        return [] if found == {} else found
    except orjson.JSONDecodeError:
        pass
    if re.fullmatch(r"\[\s*\d+(\s+\d+)*\s*\]", text):
        return list(text[1:-1].split())
    is_without_commas = not _QUOTED.sub("", text[1:-1]).strip()
    try:
        literal = f"[{','.join(_QUOTED.findall(text))}]" if is_without_commas else text
        return orjson.loads(orjson.dumps(ast.literal_eval(literal)))  # which refuses a set
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        is_bare_list = "," in text if text[0] == "[" else not _GUID.fullmatch(text)
        if not is_bare_list or re.search(r"[\[\]{}\r\n]", _QUOTED.sub("", text[1:-1])):
            return None
    [parts] = csv.reader(
        [" ".join(text[1:-1].splitlines())], escapechar="\\", skipinitialspace=True
    )
    return [part for part in parts if part != "NULL"]


def holds_lists(texts: Collection[str]) -> bool:
    """Of a column. Among plain values, `{abc}` is one more."""
    opened = [text.strip() for text in texts if text.lstrip().startswith(_OPENINGS)]
    if 0 < len(opened) == sum(text != "" and text not in NULLS for text in texts):
        return True
    found = (each for each in map(structure, opened) if each is not None)
    return any(isinstance(each, dict) or len(each) != 1 for each in found)


def is_total(label: str) -> bool:
    return label.strip(" :").casefold() in TOTALS


def is_row_of_totals(row: Iterable[str]) -> bool:
    """Whether it says Total, and has only numbers besides."""
    label, *others = [cell for cell in row if cell.strip()] or [""]
    return is_total(label) and not any(re.search(r"[^\W\d]|\d[-/:]", cell) for cell in others)


def number(text: str) -> float | None:
    """With a decimal point or comma."""
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def typed(texts: Iterable[str]) -> dict[str, Any]:
    """What each text of one column stands for. The column has one type, or else it is text."""
    distinct = set(texts)
    present = distinct - NULLS
    for read in (_booleans, _numbers, _structures):
        if present and (values := read(present)) is not None:
            return dict.fromkeys(distinct) | values
    # NA is also a country and a region.
    return {text: None if text in NULLS - {"NA"} else text[:MAX_TEXT] for text in distinct}


def _booleans(texts: set[str]) -> dict[str, Any] | None:
    is_code = texts in ({"NO"}, {"F"}, {"T"}, {"N"})  # such as a country, or a sex
    if is_code or any(text.lower() not in BOOLEANS for text in texts):
        return None
    return {text: BOOLEANS[text.lower()] for text in texts}


def _numbers(texts: set[str]) -> dict[str, Any] | None:
    """A leading zero makes a code. Where both marks would fit, the decimal one is the point."""
    for mark, pattern in _NUMBERS.items():
        if all(pattern.fullmatch(_CURRENCY.sub("", text)) for text in texts):
            extra = re.compile(rf"[^\d{mark}eE+-]")
            return {text: orjson.loads(extra.sub("", text).replace(",", ".")) for text in texts}
    return None


def _structures(texts: set[str]) -> dict[str, Any] | None:
    found = {}
    for text in texts:
        if (value := structure(text)) is None:
            return None
        found[text] = value
    return found
