"""Finds copies of an image: the same pixels, or the same picture resized or saved again."""

import hashlib

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

THUMBNAIL_SIDE, ROWS_AT_ONCE = 16, 64
LUMA = (0.299, 0.587, 0.114)
# How much two copies may differ, as a share of how much their class's images do.
TOLERANCE = 0.1
# More near-equal images than this are look-alikes, such as one product photographed on a line.
MOST_NEAR_COPIES = 4


def originals(images: Tensor, labels: np.ndarray) -> np.ndarray:
    """For each image, the first row that shows the same picture; its own row if no earlier one does."""
    seen: dict[bytes, int] = {}
    first = np.array(
        [
            seen.setdefault(hashlib.sha256(image.tobytes()).digest(), row)
            for row, image in enumerate(images.numpy())
        ]
    )
    distinct = np.flatnonzero(first == np.arange(len(first)))
    by_class = distinct[np.argsort(labels[distinct], kind="stable")]
    for rows in np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1):
        first[rows] = rows[_first_near_copy(_thumbnails(images, rows))]
    return np.asarray(first[first])


def _thumbnails(images: Tensor, rows: np.ndarray) -> Tensor:
    sides = min(THUMBNAIL_SIDE, images.shape[2]), min(THUMBNAIL_SIDE, images.shape[3])
    parts = torch.from_numpy(rows).split(ROWS_AT_ONCE)
    return torch.cat([adaptive_avg_pool2d(images[part].float(), sides) for part in parts])


def _first_near_copy(thumbnails: Tensor) -> np.ndarray:
    """A tree of coarse colours proposes neighbours in about linear time, and brightness confirms them."""
    rgb = thumbnails.expand(-1, 3, -1, -1)
    brightness = torch.einsum("nchw,c->nhw", rgb, torch.tensor(LUMA)).flatten(1).numpy()
    colours = adaptive_avg_pool2d(rgb, 2).flatten(1).numpy()
    tolerance = TOLERANCE * np.sqrt(brightness.var(0).mean())
    _, neighbours = KDTree(colours).query(
        colours, 2 * MOST_NEAR_COPIES, distance_upper_bound=tolerance * np.sqrt(colours.shape[1])
    )
    first = np.arange(len(colours))
    for row in np.flatnonzero(neighbours[:, 1] < len(colours)):
        near = neighbours[row][neighbours[row] < len(colours)]
        near = near[np.square(brightness[near] - brightness[row]).mean(1) <= tolerance**2]
        if len(near) <= MOST_NEAR_COPIES:
            first[row] = near.min(initial=row)
    return first
