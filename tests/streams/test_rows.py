import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lifelong.streams.rows import RowPool, stratified

class_sizes = st.lists(st.integers(1, 200), min_size=2, max_size=6)


def labels_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


@given(st.lists(st.integers(40, 200), min_size=2, max_size=5), st.floats(0.2, 1))
def test_a_stratified_draw_keeps_the_proportions(sizes, share):
    labels = labels_of(sizes)
    size = int(share * len(labels))
    drawn = np.bincount(labels[stratified(np.arange(len(labels)), labels, size)])
    assert drawn.sum() == size
    assert np.abs(drawn - np.array(sizes) * size / len(labels)).max() < 2


@given(
    class_sizes,
    st.lists(
        st.tuples(st.none() | st.integers(6, 300), st.none() | st.integers(0, 300)), min_size=1, max_size=5
    ),
)
def test_no_row_is_both_training_and_validation_data_and_every_class_trains(sizes, requests):
    labels = labels_of(sizes)
    pool = RowPool(len(labels), seed=0)
    dealt = [pool.deal(labels, *request) for request in requests]
    trained, validated = (set(np.concatenate(parts)) for parts in zip(*dealt, strict=True))
    assert not trained & validated
    assert all(set(labels[train]) == set(labels) for train, _ in dealt)


def test_training_rows_are_disjoint_while_they_last():
    labels = labels_of([100, 100])
    pool = RowPool(200, seed=0)
    first, second, third = (set(pool.deal(labels, 80, 20)[0]) for _ in range(3))
    assert not first & second
    assert len(third) == 80 and len(first | second | third) == 180


@given(class_sizes, st.booleans())
def test_renaming_labels_changes_no_row(sizes, balanced):
    labels = labels_of(sizes)
    deals = [RowPool(len(labels), 3).deal(y, 30, 12, balanced) for y in (labels, labels.max() - labels)]
    assert all(np.array_equal(a, b) for a, b in zip(*deals, strict=True))


def test_a_tenth_validates_by_default_and_nothing_in_a_tiny_task():
    assert [len(rows) for rows in RowPool(500, 0).deal(labels_of([250, 250]))] == [450, 50]
    assert [len(rows) for rows in RowPool(20, 0).deal(labels_of([10, 10]))] == [20, 0]


def test_short_rows_are_shared_in_proportion():
    assert [len(rows) for rows in RowPool(300, 0).deal(labels_of([150, 150]), 200, 400)] == [100, 200]


def test_validation_stays_stratified_after_an_overlapping_task():
    labels, pool = labels_of([500, 500]), RowPool(1000, 0)
    pool.deal(np.where(labels == 0, 0, -1))
    assert np.bincount(labels[pool.deal(labels)[1]]).tolist() == [50, 50]


def test_a_merged_label_keeps_its_classes_shares_after_an_earlier_task_used_one_up():
    members, pool = np.arange(2000) % 10, RowPool(2000, 0)
    pool.deal((members != 0).astype(int), 360, 40, True, members)
    train, validation = pool.deal((members != 6).astype(int), 180, 36, True, members)
    assert np.bincount(members[train]).tolist() == [10] * 6 + [90] + [10] * 3
    assert np.bincount(members[validation]).tolist() == [2] * 6 + [18] + [2] * 3
