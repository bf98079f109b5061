"""Score matrices as CSV: ours written, anyone's read."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lifelong.streams.errors import InputError
from lifelong.streams.tables import Row, as_number, is_missing, read_rows


def matrix_csv(names: Sequence[str], matrix: np.ndarray, setting: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    labels = [_inert(name) for name in names]
    writer.writerow([f"after task ({setting}-incremental)", *labels])
    for label, row in zip(labels, matrix.tolist(), strict=True):
        writer.writerow([label, *("" if math.isnan(score) else repr(score) for score in row)])
    return text.getvalue()


def _inert(name: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor a reader take for a number or a comment."""
    is_risky = name.lstrip()[:1] in "=+-@#" or as_number(name) is not None or is_missing(name)
    return f"'{name}" if is_risky else name


def read_matrix(file: Path) -> np.ndarray:
    """A square matrix of fractions, with NaN where a task was not yet scored.

    Titles, a header, a label column, percentages and a missing upper triangle are all accepted.
    """
    rows = _score_rows(file)
    if len(rows) > 1 and _counts_up(rows[0].cells[is_missing(rows[0].cells[0]) :], rows[1:]):
        rows = rows[1:]
    width = max(len(row.cells) for row in rows)
    if width == len(rows) + 1 and _counts_up([row.cells[0] for row in rows], rows):
        rows, width = [Row(row.line, row.cells[1:]) for row in rows], width - 1
    if width != len(rows):
        raise InputError(
            f"{file}: a score matrix is square, with one row for each task learned, but this has "
            f"{len(rows)} rows of up to {width} scores; remove any baseline or average rows and columns"
        )
    matrix = np.full((width, width), np.nan)
    for position, row in enumerate(rows):
        matrix[position, : len(row.cells)] = [_score(cell, row, file) for cell in row.cells]
        if (gaps := np.flatnonzero(np.isnan(matrix[position, : position + 1]))).size:
            raise InputError(
                f"{file}, line {row.line}: no score for task {gaps[0] + 1}; row i must hold the scores on "
                "tasks 1 to i after learning task i (is the matrix transposed?)"
            )
    upper, lower = np.triu_indices(width, 1), np.tril_indices(width, -1)
    if width > 1 and not matrix[lower].any() and (matrix[upper] > 0).all():
        raise InputError(
            f"{file}: all scores below the diagonal are 0 and none above; is the matrix transposed?"
        )
    if not matrix[upper].any():  # Zeros stand for "not measured" in many libraries.
        matrix[upper] = np.nan
    return _as_fractions(matrix, file)


def read_scores(file: Path) -> np.ndarray:
    """One score for each task, in a row or a column."""
    scores = [_score(cell, row, file) for row in _score_rows(file) for cell in row.cells]
    if any(map(math.isnan, scores)):
        raise InputError(f"{file}: a score is missing")
    return _as_fractions(np.array(scores), file)


def _score_rows(file: Path) -> list[Row]:
    """The rows from the first to the last that holds a number, less labels and empty side columns."""
    rows = read_rows(file)
    numeric = [i for i, row in enumerate(rows) if any(as_number(cell) is not None for cell in row.cells)]
    if not numeric:
        raise InputError(f"{file}: no scores found")
    rows = rows[numeric[0] : numeric[-1] + 1]
    while all(as_number(row.cells[0]) is None for row in rows if row.cells):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    rows = [Row(row.line, _without_trailing_blanks(row.cells)) for row in rows]
    first = rows[0].cells
    if len(rows) > 1 and as_number(first[0]) is None and _counts_up(first[1:], rows[1:]):
        return rows[1:]  # A header such as "task, 1, 2, 3".
    return rows


def _without_trailing_blanks(cells: tuple[str, ...]) -> tuple[str, ...]:
    while len(cells) > 1 and is_missing(cells[-1]):
        cells = cells[:-1]
    return cells


def _counts_up(cells: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether the cells number the rows, from 0 or from 1."""
    return any(list(cells) == [str(start + i) for i in range(len(rows))] for start in (0, 1))


def _score(cell: str, row: Row, file: Path) -> float:
    value = math.nan if is_missing(cell) else as_number(cell)
    if value is None:
        raise InputError(f"{file}, line {row.line}: {cell!r} is not a score")
    return value


def _as_fractions(scores: np.ndarray, file: Path) -> np.ndarray:
    low, high = np.nanmin(scores), np.nanmax(scores)
    if low < 0 or high > 100:
        raise InputError(f"{file}: {low if low < 0 else high:g} is not an accuracy; use 0 to 1, or 0 to 100")
    measured = scores[scores > 0]
    if high > 1 and np.median(measured) <= 1:
        raise InputError(
            f"{file}: most scores are fractions, but {high:g} is above 1; use one scale throughout"
        )
    return scores / 100 if high > 1 else scores
