"""How a table's columns become a vector. Tables with the same columns share one encoding."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lifelong.streams.cells import categories_of
from lifelong.streams.errors import InputError
from lifelong.streams.limits import require_room
from lifelong.streams.table import Table
from lifelong.streams.task import Column

MOST_LEVELS = 200
FEWEST_ROWS_FOR_A_COUNTER = 20
ROWS_PER_LEVEL = 2


def input_names(table: Table, reserved: Collection[str]) -> tuple[tuple[str, ...], list[str]]:
    """The columns that are inputs, in an order that the file's own does not affect, and notes on the rest."""
    names, notes = [], []
    for name in sorted(table.titles.keys() - set(reserved)):
        values, title = table.values(name), table.titles[name]
        is_long = len(table) >= FEWEST_ROWS_FOR_A_COUNTER
        if values.dtype == object:
            levels = len(set(values))
            if levels > MOST_LEVELS or (is_long and levels * ROWS_PER_LEVEL > len(table)):
                raise InputError(
                    f"column {title!r} has {levels} different texts in {len(table)} rows, too many for "
                    f'categories; add ignore = ["{title}"]'
                )
        elif is_long and values[0] in (0, 1) and (np.diff(values) == 1).all():
            notes.append(f"{Path(table.source).name}: left out column {title!r}, which only counts the rows")
            continue
        names.append(name)
    if not names:
        raise InputError("no column is left to learn from")
    return tuple(names), notes


def describe(tables: Sequence[Table], names: Sequence[str]) -> tuple[Column, ...]:
    """One encoding for these columns of all the tables."""
    columns = []
    for name in names:
        values = [table.values(name) for table in tables]
        if any(one.dtype == object for one in values):
            levels = {level for table in tables for level in categories_of(table.texts(name))}
            columns.append(Column(name, tuple(sorted(levels - {""})), False))
        else:
            columns.append(Column(name, (), any(np.isnan(one).any() for one in values)))
    return tuple(columns)


def encode(table: Table, columns: Sequence[Column]) -> Tensor:
    """A number stays itself, or NaN, beside a flag if its column has gaps. A category becomes one-hot."""
    width = sum(len(column.levels) or 1 + column.has_gaps for column in columns)
    require_room(len(table) * width * torch.float32.itemsize, f"its {width:,} encoded columns take")
    parts = []
    for column in columns:
        name = table.find(column.name)
        if column.levels:
            found = categories_of(table.texts(name))
            parts += [found == level for level in column.levels]
            continue
        values = table.values(name)
        if values.dtype == object:
            raise InputError(f"column {table.titles[name]!r} holds text, and was learned as numbers")
        parts += [values, np.isnan(values)] if column.has_gaps else [values]
    return torch.from_numpy(np.stack(parts, 1, dtype=np.float32))
