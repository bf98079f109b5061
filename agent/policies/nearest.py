"""The dissertation's rule: transfer from the closest task."""

from lifelong.agent.observation import Observation
from lifelong.agent.policies.within_cap import within_cap
from lifelong.agent.routes import Fresh, Route, Transfer


def nearest(seen: Observation, measure: str = "fisher") -> Route:
    return within_cap(seen, _wanted(seen, measure))


def _wanted(seen: Observation, measure: str) -> Route:
    # A target too small to train its own ε-network is where transfer helps most, so it gets a second opinion.
    seen.prepare("fisher-source")
    for name in dict.fromkeys(
        [measure, "fisher-source" if seen.task.measure == "probe" else seen.task.measure]
    ):
        if closest := seen.closest(name):
            return Transfer(
                closest.expert, reason=f"{closest.task} is the closest by {name}, at {closest.distance:.3f}"
            )
    return Fresh(
        reason="no distance can be trusted" if seen.candidates else "no expert in memory takes these inputs"
    )
