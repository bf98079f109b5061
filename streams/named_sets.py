"""Where named data sets live, and how an absent one is fetched through torchvision."""

import os
import pickle
import sys
import tempfile
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from lifelong.streams.errors import InputError, unknown_name

BUNDLED = "digits"
TORCHVISION_CLASSES = {
    "cifar10": "CIFAR10",
    "cifar100": "CIFAR100",
    "dtd10": "DTD",
    "fashion_mnist": "FashionMNIST",
    "kmnist": "KMNIST",
    "mnist": "MNIST",
    "svhn": "SVHN",
}
TEXTURE_CLASSES, TEXTURE_SIDE = 10, 32
TABLE_SOURCES = {
    "ihdp_01": "datasets/IHDP/csv/ihdp_npci_1.csv in github.com/AMLab-Amsterdam/CEVAE, under the header "
    "treatment, y_factual, y_cfactual, mu0, mu1, x1 … x25",
    "lalonde_nsw": "nswre74_treated.txt and nswre74_control.txt at users.nber.org/~rdehejia/nswdata2.html, "
    "joined under the header treat age educ black hisp marr nodegree re74 re75 re78",
    "lalonde_cps": "cps_controls.txt at users.nber.org/~rdehejia/nswdata2.html, under the header "
    "treat age educ black hisp marr nodegree re74 re75 re78",
    "twins": "data/Twin_data.csv in github.com/jsyoon0823/GANITE, with its last two columns named y0 and y1 "
    "and set to 1 where they are below 9999 (a death in the first year), else 0",
}
Arrays = dict[str, np.ndarray]


def data_folder() -> Path:
    return Path(os.environ.get("LIFELONG_DATA") or user_cache_path("lifelong") / "data").expanduser()


def set_names() -> list[str]:
    return sorted({BUNDLED, *TORCHVISION_CLASSES, *(file.stem for file in data_folder().glob("*.npz"))})


def locate(name: str) -> Path:
    """The `.npz` file of a named set, downloaded first if need be."""
    file = data_folder() / f"{name}.npz"
    if file.exists():
        return file
    if name not in TORCHVISION_CLASSES:
        raise InputError(unknown_name("data set", name, set_names()))
    arrays: dict[str, Any] = _download(name, file)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        np.savez(Path(scratch, file.name), **arrays)
        Path(scratch, file.name).replace(file)
    return file


def locate_table(name: str) -> Path:
    file = data_folder() / f"{name}.csv"
    if file.exists():
        return file
    if name in TABLE_SOURCES:
        raise InputError(f"{file} is missing; make it from {TABLE_SOURCES[name]}")
    raise InputError(
        unknown_name("table", name, [*TABLE_SOURCES, *(f.stem for f in file.parent.glob("*.csv"))])
    )


def bundled_digits() -> Arrays:
    """scikit-learn's 8×8 handwriting, with every fourth image of each digit held out for testing."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    x, y = (digits.images * 255 / 16).round().astype(np.uint8), digits.target
    test = np.zeros(len(y), dtype=bool)
    test[np.argsort(y, kind="stable")[::4]] = True
    return {"x_train": x[~test], "y_train": y[~test], "x_test": x[test], "y_test": y[test]}


def _download(name: str, file: Path) -> Arrays:
    from torchvision import datasets

    loader = getattr(datasets, TORCHVISION_CLASSES[name])
    root = file.parent / "downloads"

    def fetch(split: str) -> Any:
        which = {"split": split} if name in ("dtd10", "svhn") else {"train": split == "train"}
        try:
            with redirect_stdout(sys.stderr):
                return loader(root, download=True, **which)
        except (OSError, RuntimeError, HTTPException) as error:
            urls, folder = _archives(loader, root)
            raise InputError(
                f"could not download {name} ({str(error).strip().splitlines()[-1]}).\n"
                f"Put these files in {folder}:\n  " + "\n  ".join(urls) + "\n"
                f"Or save the set as {file}, with arrays x_train, y_train, x_test and y_test."
            ) from None

    if name == "dtd10":
        return _textures({"train": [fetch("train"), fetch("val")], "test": [fetch("test")]})
    arrays: Arrays = {}
    for split in ("train", "test"):
        loaded = fetch(split)
        arrays[f"x_{split}"] = np.asarray(loaded.data)
        arrays[f"y_{split}"] = np.asarray(loaded.labels if name == "svhn" else loaded.targets)
    if name not in ("mnist", "svhn"):  # Their labels are their names.
        arrays["class_names"] = np.array(loaded.classes)
    if name == "cifar100":
        arrays |= _superclasses(root / loader.base_folder)
    return arrays


def _textures(splits: dict[str, list[Any]]) -> Arrays:
    """The first classes of Describable Textures, as small centre squares."""
    from PIL import ImageOps

    arrays = {"class_names": np.array(splits["test"][0].classes[:TEXTURE_CLASSES])}
    for split, parts in splits.items():
        rows = [
            (np.asarray(ImageOps.fit(image, (TEXTURE_SIDE, TEXTURE_SIDE))), label)
            for part in parts
            for image, label in part
            if label < TEXTURE_CLASSES
        ]
        arrays[f"x_{split}"], arrays[f"y_{split}"] = map(np.array, zip(*rows, strict=True))
    return arrays


def _archives(loader: Any, root: Path) -> tuple[list[str], Path]:
    """The addresses torchvision fetches, and the folder where it looks for them first."""
    if hasattr(loader, "resources"):
        return [loader.mirrors[0] + name for name, _ in loader.resources], root / loader.__name__ / "raw"
    if hasattr(loader, "split_list"):
        return [loader.split_list[split][0] for split in ("train", "test")], root
    if hasattr(loader, "_URL"):
        return [loader._URL], root / loader.__name__.lower()
    return [loader.url], root


def _superclasses(folder: Path) -> Arrays:
    # torchvision has checked these files' sums and unpickled them too, but drops the coarse labels.
    meta, test = (pickle.loads((folder / name).read_bytes(), encoding="latin1") for name in ("meta", "test"))
    coarse_of_fine = np.zeros(len(meta["fine_label_names"]), dtype=np.int64)
    coarse_of_fine[test["fine_labels"]] = test["coarse_labels"]
    return {"coarse_of_fine": coarse_of_fine, "coarse_names": np.array(meta["coarse_label_names"])}
