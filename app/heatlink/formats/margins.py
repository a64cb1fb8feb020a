"""Lines around a table of text that are no part of it: comments, rules and counts of rows.

They are emptied, not removed, so that the other lines keep their numbers.
"""

import re
from typing import NamedTuple

from heatlink.formats import grids

EDGE = 20_000  # characters at each end, in which rules and footers are looked for
_COMMENT = r"(?:[#%]+(?: .*)?|#TYPE .*|@[A-Z_]{3,}(?:=.*)?)"
_LEADING = re.compile(rf"(?:(?:{_COMMENT}|[ \t]*)\n)*+")
_RULE = r"(?=.*(?:---|===|--[,;|+ \t]--))[-=+|:,; \t]+"
_TOTALS = r",[\d,.]*,Grand total"  # as Google Analytics puts them under the header
_FOOTER = r"\(\d+ rows?( affected)?\)|\d+ rows? (in set|selected).*|Completion time: .*"
_ENDING = re.compile(rf"(?m)^(?:(?:{_RULE}|{_FOOTER}|[ \t]*)\n)*+\Z")


class Trimmed(NamedTuple):
    text: str
    delimiter: str
    last_comment: str
    """Some programs write the header so."""


def trimmed(text: str) -> Trimmed:
    leading = match[0] if (match := _LEADING.match(text)) else ""
    last_comment = leading.rstrip().rpartition("\n")[2].lstrip("#% \t")
    if leading.strip():
        text = _emptied(leading) + text[len(leading) :]
    text = _without_footer(_without_rules(text))
    delimiter = grids.find_delimiter(text)
    if (grids.holds(text, "\n#") or grids.holds(text, "\n%")) and '"' not in text:
        is_row = "" if delimiter == grids.SPACES else f"(?!.*{re.escape(delimiter)})"
        text = re.sub(rf"(?m)^{is_row}{_COMMENT}$", "", text)
    return Trimmed(text, delimiter, last_comment)


def _without_rules(text: str) -> str:
    """Above the header, or below it."""
    start = len(head := text[:EDGE]) - len(head.lstrip("\n"))
    top = "".join(head[start:].splitlines(keepends=True)[:3])
    tidied = re.sub(rf"(?m)^(?:{_RULE}|{_TOTALS})(?=\n)", "", top)
    return text if tidied == top else text[:start] + tidied + text[start + len(top) :]


def _without_footer(text: str) -> str:
    start = text.rfind("\n", 0, max(len(text) - EDGE // 20, 0)) + 1
    if len(text) - start > EDGE:
        return text
    ending = _ENDING.search(text[start:] + "\n")
    return text[: start + ending.start()] if ending and ending[0].strip() else text


def _emptied(lines: str) -> str:
    return "\n" * lines.count("\n")
