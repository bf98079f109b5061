"""A labelled data set in memory: read from an `.npz` file, checked, and put in one layout."""

import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lifelong.streams.errors import InputError, about, unknown_name
from lifelong.streams.inputs import channels_first, require_finite, scale_for
from lifelong.streams.limits import require_room
from lifelong.streams.named_sets import BUNDLED, Arrays, bundled_digits, locate
from lifelong.streams.schema import is_path
from lifelong.streams.task import Column, Examples, hash_arrays

REQUIRED = ("x_train", "y_train", "x_test", "y_test")
OPTIONAL = ("class_names", "coarse_of_fine", "coarse_names")


@dataclass(frozen=True, eq=False)
class DataSet:
    """Labels in `train` and `test` are positions in `labels` (the file's own values) and `class_names`.

    In a set that comes without a split, `test` is `train`, and the plan sets test rows aside.
    For each row of `train`, an image folder says whether it was given for validation, and its file's hash.
    """

    source: str
    train: Examples
    test: Examples
    labels: tuple[int | str, ...]
    class_names: tuple[str, ...]
    superclasses: dict[str, list[int]]
    digest: str
    columns: tuple[Column, ...] = ()
    lines: np.ndarray | None = None
    potential_outcomes: Tensor | None = None
    notes: Sequence[str] = ()
    given_validation: np.ndarray | None = None
    file_hashes: Sequence[bytes] = ()

    @property
    def is_split(self) -> bool:
        return self.test is not self.train

    def pooled(self) -> "DataSet":
        rows = self.train + self.test if self.is_split else self.train
        return replace(self, train=rows, test=rows, given_validation=None, file_hashes=())

    @property
    def name(self) -> str:
        return Path(self.source).name

    def find(self, wanted: int | str) -> list[int]:
        """The classes that a label value, a class name or a superclass name stands for."""
        if isinstance(wanted, str):
            named = [(name, [index]) for index, name in enumerate(self.class_names)]
            named += self.superclasses.items()
            for spelling in (str, str.casefold):
                matches = [found for name, found in named if spelling(name) == spelling(wanted)]
                if len(matches) == 1:
                    return matches[0]
        values = [str(label) for label in self.labels]
        if str(wanted) in values:
            return [values.index(str(wanted))]
        known = [*self.class_names, *self.superclasses] if isinstance(wanted, str) else values
        raise InputError(unknown_name(f"{self.name} class", wanted, known))


def load_data_set(data: str) -> DataSet:
    """Load a named set or an `.npz` file."""
    if data == BUNDLED:
        return _from_arrays(data, bundled_digits())
    file = Path(data) if is_path(data) else locate(data)
    with about(file):
        return _from_arrays(data, _read(file))


def _read(file: Path) -> Arrays:
    if not file.exists():
        raise InputError("no such file or folder")
    if not zipfile.is_zipfile(file):
        raise InputError("not an .npz file; save the arrays with numpy.savez")
    try:
        with np.load(file, allow_pickle=False) as archive:
            keys = {key.casefold(): key for key in archive}
            require_room(sum(member.file_size for member in archive.zip.infolist()), "it unpacks to")
            arrays = {key: archive[keys[key]] for key in REQUIRED + OPTIONAL if key in keys}
    except InputError:
        raise
    except (ValueError, OSError, MemoryError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot be read as plain arrays ({error})") from None
    if missing := [key for key in REQUIRED if key not in arrays]:
        raise InputError(f"lacks {', '.join(missing)}; it holds {', '.join(keys.values()) or 'nothing'}")
    return arrays


def _from_arrays(source: str, arrays: Arrays) -> DataSet:
    train_x, test_x = (inputs_of(arrays[key], key) for key in ("x_train", "x_test"))
    if train_x.shape[1:] != test_x.shape[1:]:
        raise InputError(f"x_train has shape {arrays['x_train'].shape} but x_test {arrays['x_test'].shape}")
    train_x, test_x = map(scale_for(train_x), (train_x, test_x))
    train_y, test_y = _labels(arrays, "train"), _labels(arrays, "test")
    labels = np.unique(train_y)
    if len(unseen := np.setdiff1d(test_y, labels)):
        raise InputError(f"y_test has label {unseen[0].item()!r}, which y_train lacks")
    superclasses = {}
    if "coarse_of_fine" in arrays and "coarse_names" in arrays:
        coarse = _per_class(arrays["coarse_of_fine"], labels, "coarse_of_fine")
        for index, title in enumerate(_texts(arrays["coarse_names"]).tolist()):
            superclasses[title] = np.flatnonzero(coarse == index).tolist()
    is_numbered = labels.dtype.kind == "i"  # Labels that are text are their own names.
    names = (
        _per_class(arrays["class_names"], labels, "class_names")
        if is_numbered and "class_names" in arrays
        else labels
    )
    return DataSet(
        source=source,
        train=Examples(train_x, torch.from_numpy(np.searchsorted(labels, train_y))),
        test=Examples(test_x, torch.from_numpy(np.searchsorted(labels, test_y))),
        labels=tuple(labels.tolist()),
        class_names=tuple(_texts(names).tolist()),
        superclasses=superclasses,
        digest=hash_arrays(*(arrays[key] for key in REQUIRED)),
    )


def inputs_of(array: np.ndarray, key: str) -> Tensor:
    if array.dtype.kind not in "biuf" or not 2 <= array.ndim <= 4:
        raise InputError(f"{key} must be numbers shaped N×H×W, N×H×W×C, N×C×H×W or N×D, not {array.shape}")
    if not array.size:
        raise InputError(f"{key} is empty")
    x = torch.from_numpy(array if array.dtype == np.uint8 else array.astype(np.float32))
    require_finite(x, key)
    return channels_first(x)


def _labels(arrays: Arrays, split: str) -> np.ndarray:
    y, rows = arrays[f"y_{split}"], len(arrays[f"x_{split}"])
    if y.shape not in ((rows,), (rows, 1)):
        raise InputError(f"y_{split} must hold one label for each of {rows} rows, not shape {y.shape}")
    if y.dtype.kind in "SU":
        return _texts(y.reshape(-1))
    if not (np.isfinite(y) & (y == y.astype(float).round())).all():
        raise InputError(f"y_{split} must hold whole numbers or names")
    return y.reshape(-1).astype(np.int64)


def _texts(values: np.ndarray) -> np.ndarray:
    return np.strings.decode(values, errors="replace") if values.dtype.kind == "S" else values.astype(str)


def _per_class(values: np.ndarray, labels: np.ndarray, key: str) -> np.ndarray:
    """One entry for each label present, from a list in label order or indexed by label."""
    if values.shape == labels.shape:
        return values
    if values.ndim == 1 and labels.dtype.kind == "i" and labels[0] >= 0 and labels[-1] < len(values):
        return np.asarray(values[labels])
    raise InputError(f"{key} has {values.size} entries for {len(labels)} classes")
