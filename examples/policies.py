"""A policy of your own: `lifelong run digits --policy examples/policies.py:cautious`."""

from lifelong import Fresh, Observation, Route, Transfer


def cautious(seen: Observation) -> Route:
    closest = seen.closest("probe")
    if closest and closest.distance < 0.05:
        return Transfer(closest.expert, reason=f"close to {closest.task}")
    return Fresh(reason="nothing similar in memory")
