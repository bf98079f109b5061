"""One learner for each kind of task."""

from lifelong.agent.plugins import Registry

KINDS = Registry(
    "task kind",
    "lifelong.kinds",
    {"classification": (".learners.classification:Classification", "images or vectors with one label each")},
)
