"""Measures of the distance from a source task to a target task. Smaller is closer."""

from lifelong.agent.plugins import Registry

MEASURES = Registry(
    "measure",
    "lifelong.measures",
    {
        "probe": (".affinity.probe:PROBE", "leave-one-out error of a ridge head on the source's features"),
        "prototype": (".affinity.prototype:PROTOTYPE", "PAR's distance between class means"),
    },
)
