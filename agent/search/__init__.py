"""Ways to search for a cell. Each takes a `Problem` and returns the cell that it proposes."""

from lifelong.agent.plugins import Registry

SEARCHES = Registry(
    "search method",
    "lifelong.searches",
    {
        "task-aware": (
            ".search.task_aware:task_aware",
            "FUSE among the cells and operations of the closest tasks",
        ),
        "fuse": (".search.fuse:fuse", "sampled cells compete as one weighted sum"),
        "mdl": (".search.mdl:mdl", "learn a distribution over each edge of a weight-sharing supernet"),
        "random": (".search.random:random", "train sampled cells one by one; the control"),
    },
)
IGNORE_MEMORY = {"fuse", "mdl", "random"}
