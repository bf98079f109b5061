from pathlib import Path

import numpy as np
import pytest
import torch
from support import scenario_of, simulate

from lifelong import InputError
from lifelong.streams.stream import Stream

HEADER = ["age", "home town", "income", "treatment", "outcome"]
RNG = np.random.default_rng(0)
ROWS = [
    [
        str(20 + row * 7 % 31),
        ["Ash", "Elm", "None"][row % 3],
        f"{RNG.uniform(900, 9000):.2f}",
        str(row % 2),
        f"{RNG.normal():.3f}",
    ]
    for row in range(40)
]


def text_of(header=HEADER, rows=ROWS, separator=","):
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


def edited(column, change):
    return [[change(cell) if i == column else cell for i, cell in enumerate(row)] for row in ROWS]


def with_cell(row, column, cell):
    return text_of(
        rows=[
            [cell if (i, j) == (row, column) else old for j, old in enumerate(cells)]
            for i, cells in enumerate(ROWS)
        ]
    )


def stream_of(*texts, **keys):
    for number, text in enumerate(texts):
        Path(f"{number}.csv").write_text(text, encoding="utf-8", newline="")
    return Stream.from_spec(
        scenario_of([{"kind": "causal", "data": f"{n}.csv"} | keys for n in range(len(texts))]), 0
    )


SAVED_FORMS = {
    "semicolons and decimal commas": text_of(separator=";").replace(".", ","),
    "tabs": text_of(separator="\t"),
    "mark, case, spaces, CRLF": "\ufeff"
    + text_of([f" {name.upper()} " for name in HEADER]).replace("\n", "\r\n"),
    "title and blank rows": "Outcome of treatment, by age,,,,\n\n" + text_of().replace("\n", "\n,,,,\n", 3),
    "title that is the header's words": "treatment outcome\n" + text_of(),
    "column order": text_of(HEADER[::-1], [row[::-1] for row in ROWS]),
    "yes and no": text_of(rows=edited(3, {"0": "No", "1": "YES"}.get)),
    "named arms": text_of(rows=edited(3, {"0": "placebo", "1": "aspirin"}.get)),
    "thousands and currency": text_of(rows=edited(2, lambda cell: f'"${float(cell):,.2f}"')),
    "index column": text_of(["", *HEADER], [[str(i), *row] for i, row in enumerate(ROWS)]),
    "counter": text_of(["id", *HEADER], [[str(i + 1), *row] for i, row in enumerate(ROWS)]),
    "trailing separators": text_of().replace("\n", ",\n"),
    "two files joined": text_of(rows=[*ROWS[:9], HEADER, *ROWS[9:]]),
    "negatives in brackets": text_of(rows=edited(4, lambda cell: f"({cell[1:]})" if "-" in cell else cell)),
    "trailing minus": text_of(rows=edited(4, lambda cell: f"{cell[1:]}-" if "-" in cell else cell)),
    "full stop": with_cell(0, 1, "Ash."),
    "full-width letters": with_cell(0, 1, "Ａｓｈ"),
    "footnote": text_of() + "Source: a survey,,,,\n",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_gives_the_clean_files_study(form):
    (clean,), (saved,) = list(stream_of(text_of())), list(stream_of(SAVED_FORMS[form]))
    assert saved.task.columns == clean.task.columns and saved.task.train.digest() == clean.task.train.digest()
    assert clean.study.rows.x[1].tolist() == pytest.approx([27, 0, 1, 0, float(ROWS[1][2])])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of().replace("outcome", "outcomes"), "unknown column 'outcome'; did you mean 'outcomes'"),
        (text_of(rows=edited(3, lambda _: "1")), "'treatment' has one arm only"),
        (text_of(rows=edited(4, lambda _: "2")), "'outcome' is constant"),
        (
            text_of(rows=edited(4, lambda cell: "good" if "-" in cell else "bad")),
            "must hold numbers or yes and no",
        ),
        (text_of(rows=edited(3, lambda _: "")), "no row has 'treatment' and 'outcome'"),
        (with_cell(3, 0, "3l"), "line 5, column 'age': '3l' is not a number"),
        (with_cell(3, 2, "inf"), "line 5, column 'income': 'inf' is too large"),
        (with_cell(3, 3, "7"), "arm '7' has 1 of the 5 rows"),
        (with_cell(3, 2, "1,5"), "line 5 has 6 cells, and the header has 5"),
        (text_of().replace("income", "Age"), "2 columns are named 'age'"),
        (text_of(rows=edited(2, lambda cell: f"note {cell}")), 'add ignore = ["income"]'),
        (
            text_of(rows=[[*row[:2], f"1,{row[2][:3]}", row[3], row[0]] for row in ROWS], separator=";"),
            "thousands separator",
        ),
        ("\n", "it is empty"),
    ],
    ids=lambda value: value[:30] if "\n" not in value else "",
)
def test_a_bad_table_gets_a_message_that_names_the_cause(text, message):
    with pytest.raises(InputError) as error:
        stream_of(text)
    assert message in str(error.value) and "0.csv" in str(error.value)


def test_no_row_is_dropped_silently():
    stream = stream_of(with_cell(3, 4, "NA"))
    assert stream.notes == ["0.csv: left out 1 of 40 rows, with no 'outcome' (line 5)"]
    assert len(next(iter(stream_of(text_of().replace("\n20,", "\n#20,"), ignore=["age"]))).study.rows) == 40


def test_studies_with_other_gaps_and_categories_share_one_encoding():
    first, second = stream_of(text_of(), with_cell(0, 0, "").replace("Elm", "Oak"))
    assert first.task.columns == second.task.columns and first.task.shape == (7,)
    torch.testing.assert_close(
        second.study.rows.x[0, :6], torch.tensor([torch.nan, 1, 1, 0, 0, 0]), equal_nan=True
    )
    assert not {*first.study.train.tolist()} & {*first.study.test.tolist()}


def test_a_table_with_gaps_is_classified_by_its_label():
    x = RNG.normal(size=(300, 2))
    rows = [[f"{a:.2f}", "" if b > 1 else f"{b:.2f}", "High" if a > 0 else "low"] for a, b in x]
    Path("t.csv").write_text(text_of(["a", "b", "Level"], rows))
    agent, (entry,) = simulate("adaptive", [{"name": "t", "data": "t.csv", "label": "level"}], epochs=10)
    assert entry.scores[0] > 0.9 and agent.memory["task:t"].class_names == ("High", "low")


def test_a_class_has_one_name_however_its_accent_is_stored():
    labels = ["Cafe\u0301.", *["café", "tea"] * 20][:40]
    text = text_of(rows=[[*row[:4], label] for row, label in zip(ROWS, labels, strict=True)])
    (trial,) = stream_of(text, kind="classification", label="outcome")
    assert trial.task.class_names == ("café", "tea")


def test_a_measurement_is_no_label():
    with pytest.raises(InputError, match="'income' has 40 different values in 40 rows"):
        stream_of(text_of(), kind="classification", label="income")


@pytest.mark.parametrize(
    ("text", "limit"),
    [("a\n" * 5_000_002, "5,000,000 rows"), ("a," * 5_000 + "b\n", "5,000 columns")],
    ids=["rows", "columns"],
)
def test_a_table_past_a_limit_is_refused(text, limit):
    with pytest.raises(InputError, match=f"past the limit of {limit}"):
        stream_of(text)


def test_a_missing_named_table_says_where_to_get_it():
    with pytest.raises(InputError, match=r"lalonde_nsw\.csv is missing; make it from"):
        Stream.from_spec(scenario_of([{"kind": "causal", "data": "jobs"}]), 0)
    with pytest.raises(InputError, match="did you mean 'rate'"):
        Stream.from_spec(scenario_of([{"kind": "causal", "data": "heat", "parameters": {"rates": 1}}]), 0)
