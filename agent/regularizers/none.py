"""Plain fine-tuning of a shared expert."""

from lifelong.agent.learners.lesson import Lesson
from lifelong.agent.networks.network import Network
from lifelong.agent.runtime import Runtime


def none(lesson: Lesson, network: Network, runtime: Runtime) -> None:
    return None
