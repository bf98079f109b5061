import shutil
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import QUICK, write_scenario

import lifelong
from lifelong import InputError
from lifelong.simulator.scenario import load_scenario
from lifelong.streams.copies import originals
from lifelong.streams.named_sets import bundled_digits
from lifelong.streams.stream import Stream


def fill(folder, count, size=(16, 16), mode="RGB"):
    """Smooth pictures that differ from each other and from every other folder's."""
    rng = np.random.default_rng(zlib.crc32(str(folder).encode()))
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        picture = Image.fromarray(rng.integers(256, size=(4, 4, 3), dtype=np.uint8))
        picture.resize(size).convert(mode).save(Path(folder, f"{number}.png"))


def fill_classes(folder, count=5, **keys):
    for name in ("cat", "dog"):
        fill(Path(folder, name), count, **keys)


def stream_of(folder="f", seed=0, **overrides):
    return Stream.from_spec(load_scenario(Path(folder), overrides), seed)


def pixels(rows):
    return {image.permute(1, 2, 0).numpy().tobytes() for image in rows.x}


def saved(*folders):
    return {Image.open(file).tobytes() for folder in folders for file in Path(folder).rglob("*.png")}


@pytest.mark.parametrize("level", ["{task}/{split}/{name}", "{split}/{task}/{name}", "{task}/{name}/{split}"])
def test_given_splits_are_kept_at_any_level(level):
    def folders(split, task):
        return [Path("f", level.format(task=task, split=split, name=name)) for name in ("cat", "dog")]

    for task in ("day 10", "day 2"):
        for split, count in (("Train", 4), ("valid", 3), ("test_set", 2)):
            for folder in folders(split, task):
                fill(folder, count)
    trials = list(stream_of())
    assert [trial.task.name for trial in trials] == ["day 2", "day 10"]
    for trial in trials:
        task = trial.task
        for split, rows in (("Train", task.train), ("valid", task.validation), ("test_set", trial.test)):
            for label, folder in enumerate(folders(split, task.name)):
                assert pixels(rows[rows.y == label]) == saved(folder)


def test_a_validation_folder_is_the_test_set_where_the_test_folder_has_no_classes():
    fill_classes("f/train")
    fill_classes("f/val", 2)
    fill("f/test", 3)
    stream = stream_of()
    assert stream.names == ["f"] and pixels(stream.trial(0).test) == saved("f/val")
    assert "is the test set" in stream.notes[0] and "no class folder (3): test/0.png" in stream.notes[1]


def test_a_class_may_be_called_train_and_have_accents_and_subfolders():
    for name in ("train", unicodedata.normalize("NFD", "vélo rouge"), "car", "car/more"):
        fill(Path("f", name), 5)
    Path("f/empty").mkdir()
    for stray in (".DS_Store", "car/Thumbs.db", "car/._0.png", "car/list.txt"):
        Path("f", stray).write_text("x")
    stream = stream_of()
    assert stream.trial(0).task.class_names == ("car", "train", "vélo rouge")
    assert stream.notes == [
        "f: left out files that are not images (1): car/list.txt",
        "f: left out folders without images (1): empty",
    ]


def test_very_uneven_classes_are_split_in_proportion_and_by_seed():
    for name, count in (("common", 140), ("lone", 1), ("pair", 2), ("rare", 10)):
        fill(Path("f", name), count)
    first, again, other = (stream_of(seed=seed).trial(0) for seed in (0, 0, 1))
    assert first.test.y.bincount().tolist() == [28, 0, 1, 2] and first.task.train.y.bincount().all()
    parts = [pixels(rows) for rows in (first.task.train, first.task.validation, first.test)]
    assert set.union(*parts) == saved("f") and sum(map(len, parts)) == 153
    assert pixels(again.test) == parts[2] != pixels(other.test)


def test_one_of_each_image_is_kept_however_it_was_copied():
    fill_classes("f", 10, size=(80, 80))
    shutil.copy("f/cat/0.png", "f/cat/copy.png")
    Image.open("f/cat/1.png").save("f/cat/saved again.jpg")
    Image.open("f/cat/2.png").resize((50, 50)).save("f/cat/small.bmp")
    shutil.copy("f/cat/3.png", "f/dog/misfiled.png")
    stream = stream_of()
    trial = stream.trial(0)
    assert (trial.task.train + trial.test).y.bincount().tolist() == [10, 10]
    assert "(3): cat/copy.png = cat/0.png, cat/saved again.jpg = cat/1.png" in stream.notes[0]
    assert "another class (1): dog/misfiled.png = cat/3.png" in stream.notes[1]


def test_look_alikes_are_not_copies():
    rng = np.random.default_rng(0)
    products = rng.integers(10, 240, size=(2, 3, 16, 16)).repeat(10, 0)
    images = torch.from_numpy(products + rng.integers(3, size=products.shape)).byte()
    assert originals(images, np.zeros(20, int)).tolist() == list(range(20))


def test_test_images_never_change_what_is_trained_on():
    fill_classes("f/train")
    fill_classes("f/test", 2)
    before = stream_of().trial(0)
    shutil.copy("f/train/cat/0.png", "f/test/cat/leak.png")
    fill("f/test/dog/large", 30, size=(90, 40))
    after = stream_of().trial(0)
    assert after.task.train.digest() == before.task.train.digest()
    assert not pixels(after.test) & pixels(after.task.train)


def test_a_photo_in_two_tasks_is_tested_in_neither_or_trained_in_neither():
    fill_classes("f/by kind", 20)
    for number, file in enumerate(sorted(Path("f").rglob("*.png"))):
        Path("f/by place", "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("f/by place", "ab"[number % 2], f"{number}.png"))
    first, second = stream_of()
    assert not pixels(first.test + second.test) & pixels(first.task.train + second.task.train)


@pytest.mark.parametrize(
    ("size", "mode", "overrides", "shape"),
    [
        ((400, 300), "RGB", {}, (3, 48, 64)),
        ((400, 300), "RGB", {"agent.backbone": "resnet18"}, (3, 168, 224)),
        ((400, 300), "P", {"image_size": 100}, (3, 75, 100)),
        ((20, 28), "L", {"agent.backbone": "resnet18"}, (1, 28, 20)),
    ],
)
def test_the_working_resolution_follows_the_agent_and_never_enlarges(size, mode, overrides, shape):
    fill_classes("f", 2, size=size, mode=mode)
    assert stream_of(**overrides).trial(0).task.shape == shape


def test_the_hash_follows_the_images_and_not_the_folders_place():
    def digest(folder):
        (facts,) = stream_of(folder).data_sets.values()
        return facts["sha256"]

    fill_classes("f")
    shutil.copytree("f", "moved")
    assert digest("moved") == digest("f")
    image = Image.open("moved/cat/0.png")
    image.putpixel((0, 0), (1, 2, 3))
    image.save("moved/cat/0.png")
    assert digest("moved") != digest("f")


def test_a_scenario_file_names_a_folder_beside_it_unless_a_named_set_has_that_name():
    fill_classes("far/pets")
    fill_classes("far/digits")
    write_scenario("far/s.toml", [{"data": data} for data in ("pets", "./digits", "digits")])
    heard = set()
    with pytest.warns(UserWarning, match=r'write "\./digits"'):
        stream = Stream.from_spec(load_scenario("far/s.toml"), 0, progress=lambda *news: heard.add(news))
    assert [trial.task.classes for trial in stream] == [2, 2, 10]
    assert ("pets: reading images", 10, 10) in heard


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["f"], "no folders of images here"),
        (["f/a/cat", "f/a/dog", "f/b"], "task 'b'.*no class folders"),
        (["f/a/cat"], "one class, 'cat'"),
        (["f/train/cat", "f/train/dog", "f/test/Cat"], "Cat has no training images.*did you mean 'cat'"),
    ],
)
def test_a_bad_layout_is_explained(folders, message):
    for folder in folders:
        fill(folder, 3)
    with pytest.raises(InputError, match=message):
        stream_of()


def test_a_damaged_image_stops_the_run_by_name(cli):
    fill_classes("f/pets")
    Path("f/pets/dog/3.png").write_bytes(Path("f/pets/dog/3.png").read_bytes()[:100])
    status, _, errors = cli("run", "f")
    assert status == 2 and "dog/3.png" in errors.replace("\n", "")


def test_a_folder_of_tasks_is_learned():
    digits = bundled_digits()
    for number, (image, label) in enumerate(zip(digits["x_test"], digits["y_test"], strict=True)):
        folder = Path("f", "low" if label < 5 else "high", str(label))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    result = lifelong.run("f", "independent", overrides={"agent": QUICK}, progress=False)
    assert [task.name for task in result.tasks] == ["high", "low"] and result.average_accuracy > 0.85
