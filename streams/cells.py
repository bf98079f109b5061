"""Reads a column of text cells as numbers or as categories."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from lifelong.streams.errors import InputError
from lifelong.streams.text import MISSING

# "None" is a gap among numbers, but a fair name for a category or a treatment.
NO_CATEGORY = (MISSING | {"?", "."}) - {"none"}
NO_NUMBER = MISSING | NO_CATEGORY
TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
TRUTH_INITIALS = {"t": 1.0, "f": 0.0}
NUMERIC_SHARE = 0.8
SHAPE = re.compile(r"[$€£]?([-+]?[$€£]?(?:\d[\d.,' ]*|[.,]\d+)(?:e[-+]?\d+)?) ?([%$€£]?)")
LEDGER_NEGATIVE = re.compile(r"\(([$€£]?\d[\d.,' ]*%?)\)|(\d[\d.,' ]*)-")
EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
GROUPED = {mark: re.compile(rf"[-+]?\d{{1,3}}(?:[{mark}' ]\d{{3}})+") for mark in ",."}


def plain(text: str) -> str:
    """A name or a category without its letter case and spacing, and with accents in one form."""
    return " ".join(unicodedata.normalize("NFC", text).replace("_", " ").split()).casefold()


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell shows to be decimal. `1,234` shows nothing."""
    marks = set()
    for cell in cells:
        if (match := SHAPE.fullmatch(_tidy(cell))) and not EITHER_MARK.fullmatch(match[1]):
            marks.add(_own_mark(match[1]))
    return marks - {""}


def _tidy(cell: str) -> str:
    cell = " ".join(cell.replace("−", "-").lower().split())
    return f"-{match[1] or match[2]}" if (match := LEDGER_NEGATIVE.fullmatch(cell)) else cell


def _own_mark(digits: str) -> str:
    last = max(",.", key=digits.rfind)
    return "" if last not in digits else last if digits.count(last) == 1 else ",.".replace(last, "")


def _number(cell: str, marks: set[str]) -> float | None:
    cell = _tidy(cell)
    if cell in NO_NUMBER or cell in TRUTH:
        return TRUTH.get(cell, np.nan)
    if not (match := SHAPE.fullmatch(cell)):
        return np.inf if cell.lstrip("+-") in ("inf", "infinity") else None
    digits = re.sub("[$€£]", "", match[1]).strip()
    mark = _own_mark(digits) or "."
    if EITHER_MARK.fullmatch(digits):
        if len(marks) != 1 and mark == ",":
            raise ValueError("may have a decimal comma or a thousands separator; save it with neither")
        mark = next(iter(marks)) if len(marks) == 1 else mark
    whole, _, fraction = digits.partition(mark)
    if GROUPED[",.".replace(mark, "")].fullmatch(whole):
        whole = re.sub("[.,' ]", "", whole)
    try:
        return float(f"{whole}.{fraction}" if fraction else whole) / (100 if match[2] == "%" else 1)
    except ValueError:
        return None


def numbers_of(name: str, cells: Sequence[str], lines: np.ndarray, marks: set[str]) -> np.ndarray | None:
    """The column's values, with NaN for gaps and 1 and 0 for yes and no; None if it holds categories."""

    def refuse(cell: str, problem: object) -> InputError:
        return InputError(f"line {lines[cells.index(cell)]}, column {name!r}: {cell!r} {problem}")

    values = _plain_numbers(cells) if marks != {","} else None
    if values is None:
        known: dict[str, float | None] = {}
        for cell in dict.fromkeys(cells):
            try:
                known[cell] = _number(cell, marks)
            except ValueError as error:
                raise refuse(cell, error) from None
        words = [cell for cell, value in known.items() if value is None]
        if {word.lower() for word in words} == TRUTH_INITIALS.keys():
            known |= {word: TRUTH_INITIALS[word.lower()] for word in words}
        elif words:
            numeric = {cell for cell in known if known[cell] is not None and any(map(str.isdigit, cell))}
            count, stray = sum(cell in numeric for cell in cells), set(words)
            if count < NUMERIC_SHARE * (count + sum(cell in stray for cell in cells)):
                return None
            raise refuse(words[0], "is not a number, like the rest of its column; correct it or empty it")
        values = np.array([known[cell] for cell in cells], dtype=float)
    if len(huge := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)):
        raise refuse(cells[huge[0]], "is too large; correct it or empty it")
    return values


def _plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None


def categories_of(cells: Sequence[str]) -> np.ndarray:
    """Each cell in its plain spelling, and empty for a gap."""
    known = {cell: "" if cell.casefold() in NO_CATEGORY else _category(cell) for cell in set(cells)}
    return np.array([known[cell] for cell in cells], dtype=object)


def _category(cell: str) -> str:
    """Full-width letters, a full stop or a padding NUL do not make another category."""
    return plain(unicodedata.normalize("NFKC", cell)).rstrip(".\0") or cell
