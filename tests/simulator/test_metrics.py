from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.evaluation.metrics import BWT, Accuracy, Forgetting, ForwardTransfer
from hypothesis import given
from hypothesis import strategies as st

import lifelong

MATRIX = np.array([[0.9, 0.1, 0.2], [0.95, 0.8, 0.3], [0.6, 0.7, 0.85]])


def test_a_worked_example():
    found = lifelong.metrics(MATRIX, alone=[0.9, 0.7, 0.9], untrained=[0.1, 0.1, 0.1])
    averages = [0.9, 0.875, 2.15 / 3]
    assert found == pytest.approx(
        {
            "setting": None,
            "tasks": 3,
            "average_accuracy": 2.15 / 3,
            "forgetting": (0.35 + 0.1) / 2,
            "backward_transfer": (-0.3 - 0.1) / 2,
            "forward_transfer": (0.1 - 0.05) / 2,
            "average_incremental_accuracy": sum(averages) / 3,
            "learning_curve_area": (averages[0] / 2 + averages[1] + averages[2] / 2) / 2,
            "zero_shot_forward_transfer": (0 + 0.2) / 2,
        }
    )


def test_one_task_leaves_all_but_accuracy_undefined():
    found = lifelong.metrics([[0.7]], alone=[0.5], untrained=[0.1])
    assert {name for name, value in found.items() if value is not None} == {
        "tasks", "average_accuracy", "average_incremental_accuracy",
    }  # fmt: skip


def test_two_tasks_can_have_negative_forgetting():
    found = lifelong.metrics([[0.5, np.nan], [0.7, 0.9]], untrained=[0.1, 0.1])
    assert (found["forgetting"], found["backward_transfer"]) == pytest.approx((-0.2, 0.2))
    assert found["zero_shot_forward_transfer"] is None


@given(st.integers(2, 7), st.integers(0, 1000))
def test_metrics_equal_avalanches_on_the_same_predictions(tasks, seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(3, (tasks, 30), generator=generator)
    logits = torch.randn(tasks + 1, tasks, 30, 3, generator=generator)
    scores = (logits.argmax(3) == labels).double().mean(2).numpy()
    found = lifelong.metrics(scores[1:], untrained=scores[0])

    def accuracy(moment, *which):
        metric = Accuracy()
        for task in which:
            metric.update(logits[moment, task], labels[task])
        return metric.result()

    def mean_change(metric, tasks_, first, last):
        for task in tasks_:
            metric.update(task, accuracy(first(task), task), initial=True)
            metric.update(task, accuracy(last(task), task))
        return np.mean(list(metric.result().values()))

    since_learned = range(tasks - 1), lambda task: task + 1, lambda task: tasks
    assert found["average_accuracy"] == pytest.approx(accuracy(tasks, *range(tasks)))
    assert found["backward_transfer"] == pytest.approx(mean_change(BWT(), *since_learned))
    assert found["backward_transfer"] == pytest.approx(-mean_change(Forgetting(), *since_learned))
    zero_shot = mean_change(ForwardTransfer(), range(1, tasks), lambda task: 0, lambda task: task)
    assert found["zero_shot_forward_transfer"] == pytest.approx(zero_shot)
    by_definition = [max(scores[1:][j:-1, j]) - scores[-1, j] for j in range(tasks - 1)]
    assert found["forgetting"] == pytest.approx(np.mean(by_definition))


def from_text(text):
    Path("m.csv").write_text(text, encoding="utf-8")
    return lifelong.metrics("m.csv")


@pytest.mark.parametrize(
    "text",
    [
        "0.9,0.1,0.2\n0.95,0.8,0.3\n0.6,0.7,0.85",
        ",B,A,C\nA,,0.9,\nB,0.8,0.95,\nlater\nC,0.7,0.6,0.85\n",
        "0.9\n0.95,0.8\n0.6,0.7,0.85\n",
        "0.9,0,0\n0.95,0.8,0\n0.6,0.7,0.85\n",
        "\ufeffResults, seed 1\n\nafter;A;B;C\r\nA;0,9;;\r\n\r\nB;0,95;0,8;\r\nC;0,6;0,7;0,85\r\n;;;\r\n",
        ",0,1,2\n0,0.9,NaN,NaN\n1,0.95,0.8,NaN\n2,0.6,0.7,0.85\n",
        "0,1,2\n0.9,,\n0.95,0.8,\n0.6,0.7,0.85\n",
        "task,1,2,3\n1,90,-,-\n2,95,80,-\n3,60,70,85\n",
        "task,1,2,3\nt1,90,-,-\nt2,95,80,-\nt3,60,70,85\n",
        "90%\t\t\n95%\t80%\t\n60%\t70%\t85%\n",
        "# saved by numpy\n9.0e-01 0.0e+00 0.0e+00\n9.5e-01 8.0e-01 0.0e+00\n6.0e-01 7.0e-01 8.5e-01\n",
        '"0,9","",""\n"0,95","0,8",""\n"0,6","0,7","0,85"\n',
    ],
)
def test_a_matrix_as_people_save_it_reads_like_the_clean_one(text):
    assert from_text(text) == pytest.approx(lifelong.metrics(MATRIX))


def test_two_columns_of_whole_numbers_are_not_decimal_commas():
    assert from_text("90,0\n70,80\n")["average_accuracy"] == pytest.approx(0.75)


def test_perfect_scores_are_not_a_header_and_rows_may_be_ragged():
    assert from_text("1,\n1,1\n") == lifelong.metrics([[1], [1, 1]])


def test_a_baseline_in_percent_is_refused():
    with pytest.raises(lifelong.InputError, match="fractions"):
        lifelong.metrics(MATRIX, alone=[90, 80, 70])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no scores"),
        (",A,avg\nA,0.9,0.9\navg,0.9,0.9\n", "'avg' is not a task"),
        (",A,B\nA,#ERR,\nB,0.8,0.7\n", "line 2: '#ERR'"),
        ("0.9,0.1\n0.8,0.7\n0.5,0.5\n", "square"),
        ("0.9,0.8\n,0.7\n", "line 2.*transposed"),
        ("0.9,0.8\n0,0.7\n", "transposed"),
        ("0.9,\n0.8,oops\n", "line 2: 'oops'"),
        ("0.9,\n80,0.7\n", "one scale"),
        ("0.9,\n-0.5,0.7\n", "not an accuracy"),
    ],
)
def test_a_bad_matrix_is_explained(text, message):
    with pytest.raises(lifelong.InputError, match=f"m.csv.*{message}"):
        from_text(text)
