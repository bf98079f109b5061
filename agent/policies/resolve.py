"""Turns whatever a user passes as a policy into one shape."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lifelong.agent.policies import POLICIES
from lifelong.agent.routes import Route
from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.schema import Section, validate

if TYPE_CHECKING:
    from lifelong.agent.observation import Observation


@dataclass(frozen=True)
class Policy:
    name: str
    decide: Callable[["Observation"], Any]
    owner: object

    def route(self, seen: "Observation") -> Route:
        """The policy's choice, checked against the legal routes."""
        route = self.decide(seen)
        legal = {option.choice: option.brief() for option in seen.routes}
        if not isinstance(route, Route) or route.choice not in list(legal):
            chosen = route.brief() if isinstance(route, Route) else repr(route)
            raise InputError(
                f"policy {self.name!r} returned {chosen}, which is not a legal route. "
                f"The legal routes are {', '.join(legal.values())}"
            )
        return route

    def state(self) -> Any:
        """What the policy's `state_dict` gives, if it has one."""
        state = self.owner.state_dict() if hasattr(self.owner, "state_dict") else None
        try:
            return json.loads(json.dumps(state, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(f"policy {self.name!r}: state_dict must give JSON ({error})") from None

    def restore(self, state: Any) -> None:
        if state is not None:
            if not hasattr(self.owner, "load_state_dict"):
                raise InputError(f"policy {self.name!r} has a state_dict, and needs a load_state_dict too")
            self.owner.load_state_dict(state)


def options_name(policy: object) -> str:
    """The key of a policy's options under `[policies]`."""
    if isinstance(policy, str):
        return policy.rpartition(":")[2]
    return str(getattr(policy, "__name__", type(policy).__name__))


def resolve_policy(policy: object, options_by_policy: Mapping[str, Mapping[str, Any]]) -> Policy:
    """Accepts a name, a function, a class, or an object with `route`; options go to the class or function."""
    short_name = options_name(policy)
    name, target = (
        (Path(policy).name, POLICIES.load(policy)) if isinstance(policy, str) else (short_name, policy)
    )
    known = [short_name, *POLICIES.summaries()]
    for key in options_by_policy:
        # Any other name may be that of a user's policy that is not running now.
        if key not in known and get_close_matches(key, known, cutoff=0.8):
            raise InputError(f"policies: {unknown_name('policy', key, known)}")
    options, origin = dict(options_by_policy.get(short_name, {})), f"policies.{short_name}"
    if isinstance(target, type):
        is_section = issubclass(target, Section)
        target = validate(target, options, origin) if is_section else _bound(target, options, origin)()
        options = {}
    decide = getattr(target, "route", target)
    if not callable(decide):
        raise InputError(f"policy {name!r} must be a function of the observation, or have a route method")
    return Policy(name, _bound(decide, options, origin, None), target)


def _bound(function: Any, options: Mapping[str, Any], origin: str, *arguments: None) -> Callable[..., Any]:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{origin}: {error}") from None
    return partial(function, **options)
