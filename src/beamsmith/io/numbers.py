"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import numpy as np

DOUBTFUL = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")  # 1.234 is either about one or about a thousand
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_CELLS_FOR_EVIDENCE = 30


def parse_number(text: str) -> float:
    """Return the number in `text`, or NaN. A lone comma or point is the decimal mark.

    >>> [parse_number(text) for text in ("−1,5", "1,234.5", "1.234.567", "1 234,5", "12 %", "1_0")]
    [-1.5, 1234.5, 1234567.0, 1234.5, 0.12, nan]
    """
    try:
        return float(text.replace(",", ".").replace("_", "?"))
    except ValueError:
        plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    if plain.endswith("%"):
        return parse_number(plain.rstrip("% ")) / 100
    if (grouped := _GROUPED.fullmatch(plain)) and not DOUBTFUL.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    return np.nan if plain == text else parse_number(plain)


def parse_complex(text: str) -> complex:
    """Return the number in `text`, written like 1+2j or 1+2i, or NaN."""
    if re.fullmatch(r"\([^ij]*\)", text):  # Python would read a spreadsheet's (90) as +90
        return np.nan
    try:
        return complex(text.replace(",", ".").replace("−", "-").replace("i", "j").replace(" ", ""))
    except ValueError:
        return np.nan


def is_number(text: str) -> bool:
    """Say whether `text` is a real or complex number."""
    return any(map(str.isdigit, text)) and not np.isnan(parse_complex(text))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the marks that these cells show to be decimal ones.

    >>> decimal_marks(["1.200", "350"]), decimal_marks(["1.200", "2,5"]), decimal_marks(["1,234,567"])
    (set(), {','}, {'.'})
    """
    marked = (text for text in texts if ("." in text or "," in text) and not DOUBTFUL.fullmatch(text))
    marks = set()
    for text in islice(marked, _CELLS_FOR_EVIDENCE):
        if is_number(text) or np.isfinite(parse_number(text)):
            last, other = ".," if text.rfind(".") > text.rfind(",") else ",."
            marks.add(other if _GROUPED.fullmatch(text) and text.count(last) > 1 else last)
    return marks
