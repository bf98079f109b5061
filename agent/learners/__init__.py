"""One learner for each kind of task."""

from typing import TYPE_CHECKING

from lifelong.agent.plugins import Registry

if TYPE_CHECKING:
    from lifelong.agent.learners.lesson import Kind

KINDS = Registry(
    "task kind",
    "lifelong.kinds",
    {
        "classification": (
            ".learners.classification:Classification",
            "images or vectors with one label each",
        ),
        "few-shot": (".learners.few_shot:FewShot", "classification from a few examples a class"),
        "generation": (".learners.generation:Generation", "drawing new images of each class"),
        "causal": (".learners.causal:Causal", "treatment effects from a table"),
    },
)


def kind_of(name: str) -> "Kind":
    kind: Kind = KINDS.load(name)()
    return kind
