"""Reads a run's own `scores.csv`. Unlike in anyone else's matrix, a gap in it is known to mean unmeasured."""

import csv
import io
from pathlib import Path

import numpy as np

from lifelong.simulator.wording import METRICS
from lifelong.streams.text import read_text


def matrix_with_gaps(file: Path) -> np.ndarray | None:
    """None unless the file holds only accuracies, is laid out as we write it, and has unmeasured cells."""
    try:
        header, *rows = csv.reader(io.StringIO(read_text(file)))
        matrix = np.array([[float(cell or "nan") for cell in row[1:]] for row in rows])
        is_ours = [row[0] for row in rows] == header[1:] and matrix.shape == (len(rows),) * 2
    except (ValueError, IndexError, csv.Error):
        return None
    if not is_ours or any(label.endswith(tuple(f"[{name}]" for name in METRICS)) for label in header):
        return None
    is_learned = np.tri(len(rows), dtype=bool)
    has_strays = not np.isnan(matrix[~is_learned]).all() or ((matrix < 0) | (matrix > 1)).any()
    return matrix if np.isnan(matrix[is_learned]).any() and not has_strays else None
