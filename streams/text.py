"""Reads delimited text as people save it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

from lifelong.streams.errors import InputError

MOST_BYTES = 64 * 2**20
MISSING = {"", "-", "–", "—", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # A spreadsheet's #DIV/0! is a damaged cell.
NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]


def read_text(file: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        if file.stat().st_size > most_bytes:
            raise InputError(f"{file}: larger than the limit of {most_bytes // 2**20} MiB")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None


def read_rows(file: Path) -> list[Row]:
    """The rows that hold anything, with cells trimmed. The separator is the one that yields most numbers."""
    text = read_text(file)
    try:
        readings = [_split(text, separator) for separator in ";\t|, " if separator in text + ","]
    except csv.Error as error:
        raise InputError(f"{file}: not a table ({error})") from None
    # Decimal commas also split into numbers at commas, so a reading is judged by its share of them.
    return max(readings, key=_share_of_numbers)


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = (Row(reader.line_num, tuple(cell.strip() for cell in cells)) for cells in reader)
    return [row for row in rows if any(row.cells) and not COMMENT.match(row.cells[0])]


def _share_of_numbers(rows: list[Row]) -> float:
    """The share of digits that stand in numeric cells, over the rows' ends."""
    cells = [cell for row in rows[:20] + rows[-20:] for cell in row.cells]
    digits = [sum(map(str.isdigit, cell)) for cell in cells]
    numeric = sum(count for cell, count in zip(cells, digits, strict=True) if as_number(cell) is not None)
    return numeric / max(sum(digits), 1)


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def as_number(cell: str) -> float | None:
    """The cell's value, with a decimal comma or a percent sign if it has one; None for anything else."""
    match = NUMBER.fullmatch(cell.replace(",", ".").replace("−", "-"))
    return float(match[1]) / (100 if match[2] else 1) if match else None
