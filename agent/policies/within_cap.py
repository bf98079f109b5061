"""What the built-in policies do when `agent.max_parameters` has no room for the expert that they want."""

from lifelong.agent.observation import Observation
from lifelong.agent.routes import Fresh, Regularize, Reuse, Route

WORTH_AN_UPDATE = 0.5


def within_cap(seen: Observation, route: Route) -> Route:
    """The route if it is legal. Otherwise the default cell if that fits, or a share of the closest expert."""
    if route.choice in {legal.choice for legal in seen.routes}:
        return route
    reason = f"{route.reason}; but the size cap has no room for that"
    if Fresh() in seen.routes:
        return Fresh(reason=reason)
    closest = min(seen.candidates, key=lambda one: one.distance_by(seen.task.measure))
    update = Regularize(closest.expert, reason=reason)
    is_large = seen.task.train_size >= WORTH_AN_UPDATE * closest.train_size
    return update if is_large and update in seen.routes else Reuse(closest.expert, reason=reason)
