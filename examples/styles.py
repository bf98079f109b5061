"""Draws the styles that the quantiser finds in handwritten digits, and mixes two of each digit's."""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from lifelong import StyleQuantiser

MIXES = 7


def main(file: str) -> None:
    digits = load_digits()
    images = (digits.images * 255 / 16).round()
    quantiser = StyleQuantiser.fit(images, digits.target, fewest_styles=30, settings={"preset": "fast"})
    shares = np.linspace(0, 1, MIXES)
    rows = []
    for label in np.unique(quantiser.labels):
        styles = np.flatnonzero(quantiser.labels == label)
        rows.append(np.hstack(quantiser.mix(styles[[0, -1]], np.stack([1 - shares, shares], 1))[:, 0]))
    figure = Figure(figsize=(3.6, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.imshow(np.vstack(rows), cmap="gray_r")
    axes.set(title="From one style to another", xticks=[], yticks=[])
    figure.savefig(file)
    print(f"{len(quantiser.labels)} styles, {quantiser.quantiser_accuracy:.1%} held-out accuracy: {file}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "styles.png")
