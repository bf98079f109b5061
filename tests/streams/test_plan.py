import numpy as np
import pytest
import torch
from support import save_digits, scenario_of, tasks_of

from lifelong import InputError
from lifelong.simulator.scenario import build_scenario
from lifelong.streams.datasets import load_data_set
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.plan import plan_stream

DIGITS = bundled_digits()
WORDS = np.array(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"])


def split(seed=0, **keys):
    return plan_stream(
        build_scenario({"name": "s", "split": {"data": "digits", **keys}}, None, "s"), seed
    ).tasks


def test_the_class_order_is_numpys_permutation_whatever_the_run_seed():
    expected = np.random.RandomState(4).permutation(10).astype(str).tolist()
    for seed in (0, 1):
        tasks = split(seed, tasks=3, order_seed=4)
        assert [name for task in tasks for name in task.class_names] == expected
        assert [len(task.class_names) for task in tasks] == [4, 3, 3]


def test_superclasses_make_tasks_and_stand_for_their_classes():
    data = save_digits("d.npz", coarse_of_fine=np.arange(10) % 2, coarse_names=np.array(["even", "odd"]))
    even, odd = split(data=data, tasks=2, order="coarse")
    assert (even.name, odd.class_names) == ("even", ("1", "3", "5", "7", "9"))
    (task,) = plan_stream(scenario_of([{"data": data, "groups": {"e": ["even"]}, "rest": "o"}]), 0).tasks
    assert task.label_of_class.tolist() == [0, 1] * 5


def test_one_against_the_rest_can_be_balanced():
    (task,) = tasks_of([{"data": "digits", "classes": [6], "rest": "other", "balanced": True}])
    assert task.class_names == ("6", "other")
    assert len(set(task.train.y.bincount().tolist())) == 1
    sixes = {image.tobytes() for image in DIGITS["x_train"][DIGITS["y_train"] == 6]}
    assert [image.numpy().tobytes() in sixes for image in task.train.x] == (task.train.y == 0).tolist()


def test_classes_go_by_name_in_any_case_or_by_label_value():
    shifted = {key: DIGITS[key] * 10 + 5 for key in ("y_train", "y_test")}
    data = save_digits("d.npz", class_names=WORDS, **shifted)
    assert tasks_of([{"data": data, "classes": ["Seven", 25]}])[0].class_names == ("seven", "two")


def test_a_size_past_the_data_is_capped_with_a_note():
    plan = plan_stream(
        scenario_of([{"name": "t", "data": "digits", "classes": [0, 1], "train_size": 9000}]), 0
    )
    assert plan.notes == [
        f"t: train_size is capped at {len(plan.tasks[0].train)}, all that digits has for it"
    ]


def test_transforms_match_numpy():
    def first(**transform):
        return tasks_of([{"data": "digits", "train_size": 10, "transform": transform}])[0].train.x[0].numpy()

    plain = first()
    assert np.array_equal(first(rotate=90), np.rot90(plain, axes=(1, 2)))
    assert np.array_equal(first(invert=True), 255 - plain)
    assert np.array_equal(
        first(colour=[1, 0, 0], background=[0, 0, 1]), np.concatenate([plain, 0 * plain, 255 - plain])
    )
    assert not np.array_equal(first(permute=0), plain)
    assert sorted(first(permute=0).flat) == sorted(plain.flat)


@pytest.mark.parametrize(
    "saved",
    [lambda x: x[..., None], lambda x: x[:, None], lambda x: x.astype(float), lambda x: x.astype(int)],
)
def test_layouts_and_types_load_alike(saved):
    data = save_digits("d.npz", **{key: saved(DIGITS[key]) for key in ("x_train", "x_test")})
    assert torch.equal(load_data_set(data).train.x, load_data_set("digits").train.x)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_train": np.where(np.arange(1347)[:, None, None] == 7, np.nan, DIGITS["x_train"])}, "NaN.*row 7"),
        ({"y_train": DIGITS["y_train"][1:]}, "one label for each of 1347"),
        ({"y_train": DIGITS["y_train"] + 0.5}, "whole numbers"),
        ({"y_test": DIGITS["y_test"] + 1}, "label 10"),
        ({"x_test": DIGITS["x_test"][:, :4]}, "x_train has shape"),
        ({"x_train": DIGITS["x_train"][:0]}, "x_train is empty"),
        ({"class_names": WORDS[:3]}, "3 entries for 10 classes"),
        ({"class_names": WORDS.astype(object)}, "plain arrays"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(changes, message):
    with pytest.raises(InputError, match=f"d.npz: .*{message}"):
        load_data_set(save_digits("d.npz", **changes))


def test_an_archive_past_the_limit_is_refused_before_it_is_unpacked(monkeypatch):
    np.savez_compressed("d.npz", x_train=np.zeros(2**21, np.uint8))
    monkeypatch.setattr("lifelong.streams.limits.MOST_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match=r"d\.npz: it unpacks to .* past the limit"):
        load_data_set("d.npz")


def test_text_labels_are_their_own_names():
    data = load_data_set(
        save_digits("d.npz", class_names=WORDS, **{key: WORDS[DIGITS[key]] for key in ("y_train", "y_test")})
    )
    assert [data.class_names[label] for label in data.train.y] == WORDS[DIGITS["y_train"]].tolist()


def test_fractional_pixels_up_to_255_come_out_between_0_and_1():
    data = load_data_set(save_digits("d.npz", x_train=DIGITS["x_train"] * 0.99))
    assert torch.allclose(data.test.x, load_data_set("digits").test.x / 255)
