"""Seeded, stratified choice of rows. No choice depends on the labels' values or order."""

from collections.abc import Sequence

import numpy as np

VALIDATION_SHARE = 0.1
FEWEST_VALIDATION_ROWS = 10


def stratified(
    rows: np.ndarray, labels: np.ndarray, size: int, population: np.ndarray | None = None
) -> np.ndarray:
    """`size` of `rows`, preferring earlier ones. Each class gets a row first.

    The classes keep the proportions that they have in `population`, or else in `rows`.
    """
    rank, count = _rank_and_count(labels[rows])
    if population is not None:
        count = np.bincount(labels[population])[labels[rows]]
    priority = np.where(rank == 0, -1, (rank + 0.5) / count)
    return rows[np.sort(np.argsort(priority, kind="stable")[:size])]


def balance(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """As many rows of each class as the rarest has, preferring earlier rows."""
    rank, count = _rank_and_count(labels[rows])
    return np.asarray(rows[rank < count.min(initial=len(rows))])


def _rank_and_count(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row: how many of its class come before it, and how many its class has."""
    order = np.argsort(labels, kind="stable")
    start, end = (np.searchsorted(labels[order], labels, side) for side in ("left", "right"))
    return np.argsort(order) - start, end - start


class RowPool:
    """Deals one data set's training split out to tasks.

    Tasks get disjoint training rows while rows last. A row keeps its first role.
    """

    def __init__(self, rows: int, seed: int, given_validation: np.ndarray | None = None) -> None:
        self._order = np.random.default_rng(seed).permutation(rows)
        self._times_trained = np.zeros(rows, dtype=int)
        self._given = np.zeros(rows, dtype=bool) if given_validation is None else given_validation
        self._validates = self._given.copy()
        self._tests = np.zeros(rows, dtype=bool)

    def inherit(self, roles: Sequence[str]) -> None:
        """Take on the roles that the same examples already have in other data sets."""
        role = np.array(roles)
        self._times_trained = np.maximum(self._times_trained, role == "train")
        self._validates |= role == "validation"
        self._tests |= role == "test"

    def reserve(self, labels: np.ndarray, size: int, spared: int = 1) -> np.ndarray:
        """Test rows, for data without a split of its own. Each class keeps `spared` rows for training."""
        rows = self._order[labels[self._order] >= 0]
        trainable = rows[~self._tests[rows] & ~self._validates[rows]]
        is_spare = (_rank_and_count(labels[trainable])[0] >= spared) & (self._times_trained[trainable] == 0)
        test = stratified(
            np.concatenate([rows[self._tests[rows]], trainable[is_spare][::-1]]), labels, size, rows
        )
        self._tests[test] = True
        return test

    def deal_shots(self, labels: np.ndarray, shots: int, val_size: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to `shots` training rows of each class, and validation rows."""
        validation = self._open_rows(labels)
        trainable = validation[~self._validates[validation]]
        train = trainable[_rank_and_count(labels[trainable])[0] < shots]
        self._times_trained[train] += 1
        validation = stratified(validation[self._times_trained[validation] == 0][::-1], labels, val_size)
        self._validates[validation] = True
        return train, validation

    def _open_rows(self, labels: np.ndarray) -> np.ndarray:
        """The task's rows that are not test rows, least used first."""
        rows = self._order[(labels[self._order] >= 0) & ~self._tests[self._order]]
        return np.asarray(rows[np.argsort(self._times_trained[rows], kind="stable")])

    def deal(
        self,
        labels: np.ndarray,
        train_size: int | None = None,
        val_size: int | None = None,
        balanced: bool = False,
        members: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Training and validation rows for a task. `labels` is -1 for rows outside it.

        Where a label merges several classes, `members` gives each row's own. They keep their shares of the
        label, whichever of them earlier tasks have used up.
        """

        def mixed(part: np.ndarray) -> np.ndarray:
            if members is not None:
                depth = (_rank_and_count(members[part])[0] + 0.5) / np.bincount(members)[members[part]]
                part = part[np.argsort(depth, kind="stable")]
            return balance(part, labels) if balanced else part

        rows = self._open_rows(labels)
        population = balance(rows, labels) if balanced else rows
        available = len(population)
        given = rows[self._given[rows]]
        if len(given):
            val_size = len(given) if val_size is None else val_size
        elif val_size is None:
            val_size = int(min(train_size or available, available) * VALIDATION_SHARE)
            val_size *= val_size >= FEWEST_VALIDATION_ROWS
        elif val_size:  # When rows run short, both sizes shrink in proportion.
            val_size = min(val_size, available * val_size // (val_size + (train_size or val_size)))

        # Each class keeps a training row; old validation rows serve again before fresh ones are spent.
        trainable = rows[~self._validates[rows]]
        spare = trainable[(_rank_and_count(labels[trainable])[0] > 0) & (self._times_trained[trainable] == 0)]
        eligible = given if len(given) else np.concatenate([rows[self._validates[rows]], spare[::-1]])
        validation = stratified(mixed(eligible), labels, val_size, population)
        self._validates[validation] = True

        train = stratified(mixed(rows[~self._validates[rows]]), labels, train_size or len(rows))
        self._times_trained[train] += 1
        return train, validation
