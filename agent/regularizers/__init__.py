"""Ways to protect a shared expert's old tasks.

Each takes the lesson, the network about to be trained and the runtime, and returns a `Forward`.
"""

from lifelong.agent.plugins import Registry

REGULARIZERS = Registry(
    "regulariser",
    "lifelong.regularizers",
    {
        "distill": (".regularizers.distill:distill", "keep the old heads' outputs on the new task's inputs"),
        "replay": (".regularizers.replay:replay", "mix the old tasks' exemplars into every batch"),
        "ewc": (".regularizers.ewc:ewc", "hold the weights that the old tasks' Fisher marks as important"),
        "none": (".regularizers.none:none", "no protection"),
    },
)
NEED_EXEMPLARS = {"replay", "ewc"}
