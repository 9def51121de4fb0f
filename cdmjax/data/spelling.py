"""How people spell a name, a gap, a score or a number in one cell."""

import math
import re
import unicodedata
from collections.abc import Sequence

from cdmjax.data.containers import MISSING

NOT_A_SCORE = -2

_GAPS = frozenset({"", "na", ".", "n/a", "#n/a", "<na>", "nan", "null"})
_WORD_SCORES = {
    **dict.fromkeys(("true", "t", "yes", "y", "correct", "right"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "incorrect", "wrong"), 0),
}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_WHOLE = re.compile(r"([+-]?\d{1,18})([.,]0{1,2})?")
# Apostrophes are part of the pattern so that `protect` can be undone for any name.
_FORMULA = re.compile(r"['\s]*[=+\-@]")


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def clean(cell: str) -> str:
    """Remove what a reader of the file cannot see, and undo `protect`."""
    text = cell.strip()
    # The parser takes a quote for text where a space comes between it and the separator.
    if text[:1] == '"' == text[-1:] and cell[0] == " ":
        text = text[1:-1].replace('""', '"').strip()
    if text[:1] == "'" and _FORMULA.match(text):
        text = text[1:]
    return unicodedata.normalize("NFC", text)


def is_gap(text: str) -> bool:
    """Whether a value, as opposed to a name, stands for nothing."""
    return text.casefold() in _GAPS


def number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def whole(text: str) -> int | None:
    """The integer written as 2, 02 or 2.0, or None."""
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def score(text: str) -> int:
    """1, 0, MISSING or NOT_A_SCORE."""
    if is_gap(text):
        return MISSING
    value = number(text)
    if value in (0, 1):
        return int(value == 1)
    return _WORD_SCORES.get(text.casefold(), NOT_A_SCORE)


def identity(label: str) -> str:
    """What the spellings of one time or level share: 2 and 2.0, or Pre and pre."""
    label = unicodedata.normalize("NFKC", label).removesuffix(".")
    value = whole(label)
    return label.casefold() if value is None else str(value)


def listing(names: Sequence[object], most: int = 5) -> str:
    """Names for a message, cut short where there are many."""
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(name: object) -> str:
    """A name or a cell for a message, on one line of bounded length."""
    text = str(name)
    return repr(text if len(text) <= 60 else text[:57] + "...")
