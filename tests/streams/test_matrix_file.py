from pathlib import Path

import pytest

from lifelong import InputError
from lifelong.simulator.matrix_file import read_matrix


def matrix_of(text):
    Path("m.csv").write_text(text)
    return read_matrix(Path("m.csv")).tolist()


@pytest.mark.parametrize(
    "text",
    ["B,A,after\n0.1,0.9,A\n0.7,0.8,B\n", "after,A,B,remarks\nA,0.9,0.1,checked\nB,0.8,0.7,run again\n"],
)
def test_text_may_stand_to_the_right_of_the_scores(text):
    assert matrix_of(text) == [[0.9, 0.1], [0.8, 0.7]]


def test_a_spreadsheet_error_is_not_a_comment():
    with pytest.raises(InputError, match="line 3: '#DIV/0!' is not a score"):
        matrix_of("0.9,,\n0.8,0.7,\n#DIV/0!,0.6,0.5\n")
