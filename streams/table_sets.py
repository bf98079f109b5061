"""From tables to data sets: classification by a label column, and causal studies."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError, validate_call

from lifelong.streams.cells import categories_of, plain
from lifelong.streams.columns import FEWEST_ROWS_FOR_A_COUNTER, ROWS_PER_LEVEL, describe, encode, input_names
from lifelong.streams.datasets import DataSet
from lifelong.streams.errors import InputError, about, unknown_name
from lifelong.streams.families import FAMILIES, POTENTIAL_OUTCOMES
from lifelong.streams.named_sets import locate_table
from lifelong.streams.schema import TaskSpec, is_path
from lifelong.streams.seeds import derive_seed
from lifelong.streams.table import Table, read_table
from lifelong.streams.task import Column, Examples
from lifelong.streams.text import as_number

MOST_ARMS, FEWEST_ROWS_AN_ARM = 12, 5
CONTROL_NAMES = (
    "control", "ctrl", "placebo", "untreated", "not treated", "no treatment", "none", "baseline", "standard",
    "usual care",
)  # fmt: skip


@dataclass(frozen=True)
class _Source:
    """A task's table, with the columns in each role. `label` holds the class or the treatment."""

    table: Table
    label: str
    outcomes: tuple[str, ...]
    inputs: tuple[str, ...]
    notes: list[str]


def load_table_sets(
    specs: Mapping[str, TaskSpec], seed: int, known: Sequence[tuple[Column, ...]] = ()
) -> dict[str, DataSet]:
    """A data set for each named task. Columns that match one of the `known` encodings keep it."""
    read, sources = cache(read_table), {}
    for name, spec in specs.items():
        with about(f"task {name!r}"):
            if spec.data in FAMILIES:
                table = _generate(spec, derive_seed(seed, "study", name))
            else:
                file = Path(spec.data) if is_path(spec.data) else locate_table(spec.data)
                table = read(file, (spec.label,) if spec.label else (spec.treatment, spec.outcome))
            with about(table.source):
                sources[name] = _with_roles(table, spec)
    alike = defaultdict(list)
    for source in sources.values():
        alike[source.inputs].append(source.table)
    encodings = {names: describe(tables, names) for names, tables in alike.items()}
    encodings |= {tuple(column.name for column in columns): columns for columns in known}
    data_sets = {}
    for name, source in sources.items():
        with about(f"task {name!r}: {source.table.source}"):
            data_sets[name] = _data_set(
                source, specs[name], encodings[source.inputs], derive_seed(seed, name)
            )
    return data_sets


def _generate(spec: TaskSpec, seed: int) -> Table:
    family = FAMILIES[spec.data]
    known = list(inspect.signature(family).parameters)[1:]
    for key in spec.parameters.keys() - set(known):
        raise InputError(unknown_name(f"{spec.data} parameter", key, known))
    try:
        checked = validate_call(config={"arbitrary_types_allowed": True})(family)
        return Table.of(spec.data, checked(np.random.default_rng(seed), **spec.parameters))
    except ValidationError as error:
        raise InputError(f"parameters.{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def _with_roles(table: Table, spec: TaskSpec) -> _Source:
    if spec.parameters and spec.data not in FAMILIES:
        raise InputError(f"parameters are for the generated studies: {', '.join(FAMILIES)}")
    truths = spec.potential_outcomes
    if spec.data in FAMILIES and not truths:
        truths = tuple(name for name in POTENTIAL_OUTCOMES if name in table.titles)
    roles = [spec.label] if spec.label else [spec.treatment, spec.outcome, *truths]
    label, *outcomes = reserved = list(map(table.find, roles))
    if len(set(reserved)) < len(reserved):
        raise InputError(f"one column has two roles among {', '.join(map(repr, roles))}")
    for name in reserved[:2]:
        table = table.without(categories_of(table.texts(name)) == "", f"with no {table.titles[name]!r}")
    if not len(table):
        raise InputError(f"no row has {' and '.join(map(repr, roles[:2]))}")
    inputs, notes = input_names(table, [*reserved, *map(table.find, spec.ignore)])
    return _Source(table, label, tuple(outcomes), inputs, [*table.notes, *notes])


def _data_set(source: _Source, spec: TaskSpec, columns: tuple[Column, ...], seed: int) -> DataSet:
    table = source.table
    names, y = _classes(table, source.label)
    outcome = truth = None
    if spec.kind != "causal" and len(names) * ROWS_PER_LEVEL > len(table) >= FEWEST_ROWS_FOR_A_COUNTER:
        raise InputError(
            f"column {table.titles[source.label]!r} has {len(names)} different values in {len(table)} rows, "
            "too many for classes; label must name a column of categories"
        )
    if spec.kind == "causal":
        names, y = _arms(table.titles[source.label], names, y, spec.control)
        outcomes = _outcomes(table, source.outcomes, len(names))
        if spec.flip_treatment:
            if len(names) != 2:
                raise InputError(f"flip_treatment needs two arms, not {len(names)}")
            flipped = np.random.default_rng(seed).permutation(len(y)) < spec.flip_treatment * len(y)
            y, outcomes[flipped, 1:] = y ^ flipped, outcomes[flipped, :0:-1]
        outcome, truth = torch.tensor(outcomes[:, 0]), torch.tensor(outcomes[:, 1:])
    rows = Examples(encode(table, columns), torch.from_numpy(y), outcome)
    return DataSet(
        source=spec.data,
        train=rows,
        test=rows,
        labels=names,
        class_names=names,
        superclasses={},
        digest=table.digest,
        columns=columns,
        lines=table.lines,
        potential_outcomes=truth if len(source.outcomes) > 1 else None,
        notes=source.notes,
    )


def _classes(table: Table, column: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The column's values in order, each in its commonest spelling, and each row's place among them."""
    texts = table.texts(column)
    try:
        values = table.values(column)
    except InputError:  # Names and numbers may mix in a column of labels.
        values = categories_of(texts)
    if values.dtype != object and np.isnan(values).any():  # "None" is a class here, not a gap.
        values = categories_of(texts)
    y = np.unique(values, return_inverse=True)[1]
    spellings: dict[int, str] = {}
    for (label, text), _ in Counter(zip(y.tolist(), texts, strict=True)).most_common():
        spellings.setdefault(label, text)
    return tuple(spellings[label] for label in range(len(spellings))), y


def _arms(
    title: str, names: tuple[str, ...], y: np.ndarray, control: int | str | None
) -> tuple[tuple[str, ...], np.ndarray]:
    """The arms with the control first, and each row's place among them."""
    if len(names) < 2:
        raise InputError(f"column {title!r} has one arm only, {names[0]!r}; an effect needs two")
    if len(names) > MOST_ARMS:
        raise InputError(f"column {title!r} has {len(names)} values, past the limit of {MOST_ARMS} arms")
    sizes, spelt = np.bincount(y), list(map(plain, names))
    if sizes.min() < FEWEST_ROWS_AN_ARM:
        raise InputError(
            f"column {title!r}: arm {names[sizes.argmin()]!r} has {sizes.min()} of the "
            f"{FEWEST_ROWS_AN_ARM} rows that an arm needs"
        )
    if control is not None and plain(str(control)) not in spelt:
        raise InputError(unknown_name("control", str(control), names))
    likely = CONTROL_NAMES if control is None else [plain(str(control))]
    first = next((spelt.index(name) for name in likely if name in spelt), 0)
    order = [first, *(arm for arm in range(len(names)) if arm != first)]
    return tuple(names[arm] for arm in order), np.argsort(order)[y]


def _outcomes(table: Table, columns: tuple[str, ...], arms: int) -> np.ndarray:
    """The factual outcome, then any potential ones, as columns."""
    if len(columns) not in (1, arms + 1):
        raise InputError(f"potential_outcomes lists {len(columns) - 1} columns for {arms} arms")
    for name in columns:
        values = table.values(name)
        if values.dtype == object:
            word = next((text for text in values if text and as_number(text) is None), values[0])
            raise InputError(f"column {table.titles[name]!r} must hold numbers or yes and no, not {word!r}")
        if len(gaps := np.flatnonzero(np.isnan(values))):
            raise InputError(f"line {table.lines[gaps[0]]}, column {table.titles[name]!r}: it has no number")
    outcomes = np.stack([table.values(name) for name in columns], 1)
    if not np.ptp(outcomes[:, 0]):
        raise InputError(
            f"column {table.titles[columns[0]]!r} is constant: every outcome is {outcomes[0, 0]:g}"
        )
    return outcomes
