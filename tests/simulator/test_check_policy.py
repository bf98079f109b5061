from itertools import count

import pytest

import lifelong
from lifelong import Fresh, Reuse, check_policy


@pytest.fixture(autouse=True)
def shared_cache(isolated, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LIFELONG_CACHE", str(tmp_path_factory.getbasetemp() / "check-policy"))


class Forgetful:
    def __init__(self, word="task"):
        self.word, self.seen = word, 0

    def route(self, seen):
        self.seen += 1
        return Fresh(reason=f"{self.word} {self.seen}")


class HalfKept(Forgetful):
    def state_dict(self):
        return {"seen": self.seen}


class Kept(HalfKept):
    def load_state_dict(self, state):
        self.seen = state["seen"]


def counting(seen, calls=count()):  # noqa: B008
    return Fresh(reason=f"call {next(calls)}")


def test_good_policies_pass():
    check_policy(Kept, {"word": "step"})
    check_policy("adaptive", kinds=["classification", "few-shot"])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda seen: Reuse("expert:1", reason="always"), "not a legal route"),
        (lambda seen: Fresh(), "no reason"),
        (counting, "the same seed gave another decision"),
        (Forgetful, "keep all state in state_dict"),
        (HalfKept(), "needs a load_state_dict"),
    ],
)
def test_each_fault_is_named(policy, message):
    with pytest.raises(lifelong.InputError, match=message):
        check_policy(policy)


def test_a_misspelt_kind_is_refused():
    with pytest.raises(lifelong.InputError, match="did you mean 'causal'"):
        check_policy("adaptive", kinds=["casual"])
