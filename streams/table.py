"""A table with named columns, read from delimited text as people save it."""

import csv
import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from lifelong.streams.cells import categories_of, decimal_marks, numbers_of, plain
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.limits import MOST_COLUMNS, MOST_ROWS, MOST_TABLE_BYTES
from lifelong.streams.text import read_text

HEADER_WITHIN_ROWS, HEADER_WITHIN_CHARACTERS = 50, 2**20
ROWS_FOR_MARKS = 2000
MOST_LINES_NAMED = 10


@dataclass(eq=False)
class Table:
    """Columns are found by their plain names. `lines` holds each row's line in the file."""

    source: str
    titles: dict[str, str]
    cells: dict[str, Sequence[str]]
    lines: np.ndarray
    digest: str
    notes: list[str] = field(default_factory=list)
    _values: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, source: str, columns: Mapping[str, np.ndarray]) -> "Table":
        values = {plain(title): np.asarray(column, dtype=float) for title, column in columns.items()}
        digest = hashlib.sha256(np.stack(list(values.values())).tobytes()).hexdigest()
        lines = np.arange(len(next(iter(values.values())))) + 1
        return cls(source, dict(zip(values, columns, strict=True)), {}, lines, digest, _values=values)

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, title: str) -> str:
        if plain(title) not in self.titles:
            raise InputError(unknown_name("column", title, self.titles.values()))
        return plain(title)

    def values(self, name: str) -> np.ndarray:
        """Floats with NaN for gaps, or else strings with "" for gaps."""
        if name not in self._values:
            numbers = numbers_of(self.titles[name], self.cells[name], self.lines, self._marks)
            self._values[name] = categories_of(self.cells[name]) if numbers is None else numbers
        return self._values[name]

    def texts(self, name: str) -> Sequence[str]:
        return self.cells[name] if self.cells else [f"{value:g}" for value in self._values[name]]

    @cached_property
    def _marks(self) -> set[str]:
        step = len(self) // ROWS_FOR_MARKS + 1
        return decimal_marks({cell for column in self.cells.values() for cell in column[::step]})

    def without(self, rows: np.ndarray, reason: str) -> "Table":
        """The table less the marked rows, with a note that names them."""
        if not rows.any():
            return self
        lines, kept = self.lines[rows].tolist(), np.flatnonzero(~rows).tolist()
        named = ", ".join(map(str, lines[:MOST_LINES_NAMED])) + (", …" if lines[MOST_LINES_NAMED:] else "")
        note = f"{Path(self.source).name}: left out {len(lines)} of {len(self)} rows, {reason} (line {named})"
        cells = {name: [column[row] for row in kept] for name, column in self.cells.items()}
        values = {name: column[kept] for name, column in self._values.items() if name not in cells}
        notes = [*self.notes, note]
        return Table(self.source, self.titles, dict(cells), self.lines[kept], self.digest, notes, values)


def read_table(file: Path, wanted: Iterable[str]) -> Table:
    """The header is the first row with most of the `wanted` names, under whichever separator shows them."""
    text = read_text(file, MOST_TABLE_BYTES)
    try:
        if text.count("\n") > MOST_ROWS + 1:
            raise InputError(f"past the limit of {MOST_ROWS:,} rows")
        separator, header_line = _find_header(text[:HEADER_WITHIN_CHARACTERS], set(map(plain, wanted)))
        rows = ((line, cells) for line, cells in _rows(text, separator) if line >= header_line)
        if len(header := next(rows)[1]) > MOST_COLUMNS:
            raise InputError(f"past the limit of {MOST_COLUMNS:,} columns")
        return _assemble(str(file), header, list(rows), hashlib.sha256(text.encode()).hexdigest())
    except csv.Error as error:
        raise InputError(f"{file}: not a table ({error})") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=False)
    for row in reader:
        cells = list(map(str.strip, row))
        if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
            yield reader.line_num, cells


def _find_header(text: str, wanted: set[str]) -> tuple[str, int]:
    readings = []
    for separator in ",;\t| ":
        rows = list(islice(_rows(text, separator), HEADER_WITHIN_ROWS))
        widths = Counter(len(cells) for _, cells in rows)
        for line, cells in rows:
            # A title may mention the wanted names too, but the rows below do not share its width.
            fits = len(cells) > 1 and (widths[len(cells)] > 1 or widths[len(cells) + 1] > 1)
            named = len(wanted.intersection(map(plain, cells)))
            score = named * (1 + fits), fits, separator != " ", sum(map(bool, cells)), -line
            readings.append((score, separator, line))
    if not readings:
        raise InputError("it is empty")
    return max(readings)[1:]


def _assemble(source: str, header: list[str], rows: list[tuple[int, list[str]]], digest: str) -> Table:
    rows = [row for row in rows if row[1] != header]
    if not rows:
        raise InputError("it has a header and no rows")
    if all(len(cells) == len(header) + 1 and cells[-1] for _, cells in rows):
        header = ["", *header]  # R leaves its column of row names out of the header.
    width = max(position + 1 for position, title in enumerate(header) if title)
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"line {line} has {len(cells)} cells, and the header has {width}")
    columns = list(zip(*(cells[:width] for _, cells in rows), strict=True))
    named = [(title, column) for title, column in zip(header, columns, strict=False) if title]
    for name, count in Counter(plain(title) for title, _ in named).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}")
    notes = [
        f"{Path(source).name}: left out column {position + 1}, which has no name"
        for position, column in enumerate(columns)
        if not header[position] and any(column)
    ]
    titles = {plain(title): title for title, _ in named}
    by_name: dict[str, Sequence[str]] = {plain(title): column for title, column in named}
    return Table(source, titles, by_name, np.array([line for line, _ in rows]), digest, notes)
