"""Tries routes on forks of the agent. This gives the oracle its choice, and any policy its regret."""

from collections.abc import Sequence
from dataclasses import replace

from lifelong.agent.agent import Agent
from lifelong.agent.meter import Meter
from lifelong.agent.policies.actions import action_routes
from lifelong.agent.routes import Route
from lifelong.simulator.objective import Account
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Task


class Oracle:
    """Stands for the policy that takes the best route of each trial. Only a simulation can run trials."""

    def route(self, seen: object) -> Route:
        raise TypeError(
            "the oracle needs validation data that a policy never sees; pass it as policy='oracle'"
        )


def try_routes(
    agent: Agent, account: Account, task: Task, meter: Meter, also: Sequence[Route] = ()
) -> dict[Route, float]:
    """Each shortlisted route's gain in the objective. The agent is left as it was, and `meter` pays."""
    agent = agent.fork(replace(agent.runtime, meter=meter))
    with meter.phase("affinity"):
        encounter = agent.observe(task)
        task, shortlist = encounter.task, filter(None, action_routes(encounter.observation))
    gains = {}
    for route in dict.fromkeys([*shortlist, *also]):
        fork = agent.fork()
        learned = fork.learn(fork.observe(task), route)
        with meter.phase("evaluation"), owned_randomness(agent.seed):
            gains[route] = account.after(fork, task.name, task.validation, learned).value - account.value
    return gains
