from pathlib import Path

import numpy as np
import pytest
from support import save_digits

from lifelong import InputError
from lifelong.simulator.scenario import build_scenario, load_scenario
from lifelong.streams.plan import plan_stream

DRAWS = {"name": "random-classes", "data": "digits", "tasks": 12, "classes": 3, "train_size": 9}


def planned(generator, seed=0, **keys):
    return plan_stream(build_scenario({"name": "s", "generator": generator, **keys}, None, "s"), seed).tasks


def test_the_generators_seed_fixes_the_tasks_and_the_runs_seed_their_rows():
    first, other_run, other_list = planned(DRAWS), planned(DRAWS, 1), planned(DRAWS | {"seed": 1})
    assert [task.spec for task in first] == [task.spec for task in other_run]
    assert first[0].train.tolist() != other_run[0].train.tolist()
    assert [task.class_names for task in first] != [task.class_names for task in other_list]


def test_large_tasks_follow_each_stretchs_chance():
    tasks = planned(DRAWS | {"large": {"train_size": 60, "chances": [1, 0, 1]}})
    assert [len(task.train) for task in tasks] == [60] * 4 + [9] * 4 + [60] * 4


def test_a_generators_paths_are_relative_to_its_file():
    Path("far").mkdir()
    data = save_digits("far/d.npz")
    Path("far/s.toml").write_text(
        '[generator]\nname = "random-classes"\ndata = ["d.npz", "digits"]\ntasks = 12\nclasses = 2'
    )
    assert {task.data.source for task in plan_stream(load_scenario("far/s.toml"), 0).tasks} == {
        data,
        "digits",
    }


def test_views_start_from_the_data_as_it_is():
    turned = planned({"name": "rotations", "data": "digits", "tasks": 3})
    assert [task.spec.transform.rotate for task in turned] == [0, 90, 180]
    permuted = planned({"name": "permutations", "data": "digits", "tasks": 4})
    assert permuted[0].change is None and len({task.spec.transform.permute for task in permuted}) == 4


def test_a_thousand_tasks_are_all_whole_and_never_validate_on_training_rows():
    plan = plan_stream(load_scenario("thousand"), 0)
    assert len(plan.tasks) == 1000 and not plan.notes
    trained = np.concatenate([task.train for task in plan.tasks])
    assert not np.isin(np.concatenate([task.validation for task in plan.tasks]), trained).any()


def test_ctrl_out_gives_each_label_to_another_class():
    *_, last = load_scenario("ctrl-out").tasks
    names = sorted(last.groups)
    assert list(last.groups.values()) == [(name,) for name in names[1:] + names[:1]]


def test_one_class_a_task_needs_the_task_to_be_unknown():
    assert len(planned(DRAWS | {"classes": 1}, setting="class")[0].class_names) == 1
    with pytest.raises(InputError, match="takes 2 to 10 classes, not 1"):
        planned(DRAWS | {"classes": 1})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "rotation"}, "did you mean 'rotations'"),
        ({"tasks": 10**9}, "generator.tasks: .*10000"),
        ({"clases": 2}, "did you mean 'classes'"),
        ({"data": ["digit"]}, "generator.data: .*did you mean 'digits'"),
    ],
)
def test_a_bad_generator_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        planned(DRAWS | changes)
