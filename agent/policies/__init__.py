"""Routing policies: each takes an `Observation` and returns a `Route`."""

from lifelong.agent.plugins import Registry

POLICIES = Registry(
    "policy",
    "lifelong.policies",
    {
        "adaptive": (".policies.adaptive:Adaptive", "reuse, transfer or start afresh, by closed-form probes"),
        "par": (".policies.par:Par", "share, reuse a cell or search, by prototype distance (Wang et al.)"),
        "nearest": (".policies.nearest:nearest", "transfer from the closest task by Fisher affinity"),
        "independent": (".policies.baselines:independent", "a fresh expert for every task"),
        "finetune": (".policies.baselines:finetune", "one shared expert, with no protection"),
        "shared-distill": (".policies.baselines:shared_distill", "one shared expert, with distillation"),
        "shared-replay": (".policies.baselines:shared_replay", "one shared expert, with replay"),
        "shared-ewc": (".policies.baselines:shared_ewc", "one shared expert, with EWC"),
        "oracle": (
            "lifelong.simulator.oracle:Oracle",
            "tries each route on validation data, and keeps the best",
        ),
        "random": (".policies.baselines:random", "any legal route"),
    },
)
