"""Measures of the distance from a source task to a target task. Smaller is closer."""

from lifelong.agent.plugins import Registry

MEASURES = Registry(
    "measure",
    "lifelong.measures",
    {
        "probe": (".affinity.probe:PROBE", "leave-one-out error of a ridge head on the source's features"),
        "shift": (".affinity.shift:SHIFT", "how far the inputs have moved, in pixels and in features"),
        "prototype": (".affinity.prototype:PROTOTYPE", "PAR's distance between class means"),
        "fisher": (".affinity.fisher:FISHER", "the source's and the target's ε-networks, on the target"),
        "fisher-source": (
            ".affinity.fisher:FISHER_SOURCE",
            "the source's network, on the source and the target",
        ),
        "logdet": (".affinity.fisher:LOGDET", "log-determinants of two Fishers, of any two architectures"),
        "complexity": (
            ".affinity.complexity:COMPLEXITY",
            "share of a transform network that survives pruning",
        ),
        "discriminator": (
            ".affinity.discriminator:DISCRIMINATOR",
            "generation: fisher-source on the discriminator's loss",
        ),
        "causal": (
            ".affinity.causal:CAUSAL",
            "studies: fisher-source under the best relabelling of the arms",
        ),
    },
)
