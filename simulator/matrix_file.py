"""Score matrices as CSV: ours written, anyone's read."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lifelong.streams.errors import InputError
from lifelong.streams.text import Row, as_number, is_missing, read_rows, read_text

SUMMARY = re.compile(
    r"(avg|average|mean|total|overall|init|initial|baseline|untrained)\.?( acc\w*)?", re.IGNORECASE
)


def matrix_csv(names: Sequence[str], metrics: Sequence[str], matrix: np.ndarray, setting: str) -> str:
    """A task that is not scored by accuracy has its metric after its name."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    labels = [
        _label(name) + ("" if metric == "accuracy" else f" [{metric}]")
        for name, metric in zip(names, metrics, strict=True)
    ]
    writer.writerow([f"after task ({setting}-incremental)", *labels])
    for label, row in zip(labels, matrix.tolist(), strict=True):
        writer.writerow([label, *("" if math.isnan(score) else repr(score) for score in row)])
    return text.getvalue()


def inert(name: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{name}" if name.lstrip()[:1] in "=+-@" and as_number(name) is None else name


def _label(name: str) -> str:
    """Also text that a reader will not take for a number or a comment."""
    is_risky = name.lstrip().startswith("#") or as_number(name) is not None or is_missing(name)
    return f"'{name}" if is_risky or SUMMARY.fullmatch(name) else inert(name)


def read_matrix(file: Path) -> np.ndarray:
    """A square matrix of fractions, with NaN where a task was not yet scored.

    Titles, a header, a label column, percentages and a missing upper triangle are all accepted.
    """
    header, labels, rows = _score_rows(file)
    for label in (*header, *labels):
        if SUMMARY.fullmatch(label):
            raise InputError(f"{file}: {label!r} is not a task; remove that row or column")
        if label.endswith(("[frechet]", "[root_pehe]", "[factual_rmse]")):
            raise InputError(f"{file}: {label!r} is not an accuracy; give the run's folder instead")
    has_corner = is_missing(rows[0].cells[0])
    if (has_corner or _width(rows) != len(rows)) and _counts_up(rows[0].cells[has_corner:], rows[1:]):
        rows = rows[1:]
    if _width(rows) == len(rows) + 1 and _counts_up([row.cells[0] for row in rows], rows):
        rows = [Row(row.line, row.cells[1:]) for row in rows]
    width = _width(rows)
    if len(set(labels)) == width and sorted(header) == sorted(labels):
        order = [header.index(label) for label in labels]
        rows = [Row(row.line, tuple((*row.cells, *[""] * width)[column] for column in order)) for row in rows]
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


def matrix_of(rows: Any) -> np.ndarray:
    """A square array of fractions, from rows that may stop at the diagonal."""
    try:
        matrix = np.array([[*row, *[math.nan] * (len(rows) - len(row))] for row in rows], dtype=float)
        learned = matrix[np.tril_indices(len(matrix))]
        if matrix.shape == (len(matrix),) * 2 and learned.min() >= 0 and learned.max() <= 1:
            return matrix
    except (TypeError, ValueError, IndexError):
        pass
    raise InputError("a score matrix must be square, with a fraction in every cell on and below the diagonal")


def read_scores(file: Path) -> np.ndarray:
    """One score for each task, in a row or a column."""
    scores = [_score(cell, row, file) for row in _score_rows(file)[2] for cell in row.cells]
    if any(map(math.isnan, scores)):
        raise InputError(f"{file}: a score is missing")
    return _as_fractions(np.array(scores), file)


def stated_setting(file: Path) -> str | None:
    """The setting that the header of our own `scores.csv` names."""
    match = re.match(r"after task \((\w+)-incremental\)", read_text(file))
    return match[1] if match else None


def _score_rows(file: Path) -> tuple[list[str], list[str], list[Row]]:
    """The column names, the row names, and the rows of scores without either."""
    everything = _text_columns_first(read_rows(file))
    numeric = [
        i for i, row in enumerate(everything) if any(as_number(cell) is not None for cell in row.cells)
    ]
    if not numeric:
        raise InputError(f"{file}: no scores found")
    rows, skipped = everything[numeric[0] : numeric[-1] + 1], 0
    while all(as_number(cell) is None for row in rows for cell in row.cells[skipped : skipped + 1]):
        skipped += 1
    # A labelled row with nothing readable in it is a damaged row of scores, not a title.
    above = everything[: numeric[0]]
    if (
        len(above) > 1
        and skipped
        and above[-1].cells[skipped - 1 : skipped] == above[-2].cells[skipped : skipped + 1]
    ):
        rows.insert(0, above.pop())
    rows = [row for row in rows if any(row.cells[skipped:])]
    header = list(_without_trailing_blanks(above[-1].cells[skipped:])) if above else []
    labels = [row.cells[skipped - 1] for row in rows] if skipped else []
    rows = [Row(row.line, _without_trailing_blanks(row.cells[skipped:])) for row in rows]
    if len(rows) > 1 and as_number(rows[0].cells[0]) is None and _counts_up(rows[0].cells[1:], rows[1:]):
        rows = rows[1:]  # A header such as "task, 1, 2, 3".
    return header, labels, rows


def _text_columns_first(rows: list[Row]) -> list[Row]:
    """Labels or remarks to the right of the scores, moved to where labels usually stand."""
    scored = [row.cells for row in rows if any(as_number(cell) is not None for cell in row.cells)]
    if len(widths := set(map(len, scored))) != 1:
        return rows
    end = width = widths.pop()
    while all(as_number(cells[end - 1]) is None and not is_missing(cells[end - 1]) for cells in scored):
        end -= 1
    return [
        Row(row.line, row.cells[end:] + row.cells[:end]) if len(row.cells) == width else row for row in rows
    ]


def _width(rows: Sequence[Row]) -> int:
    return max(len(row.cells) for row in rows)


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
