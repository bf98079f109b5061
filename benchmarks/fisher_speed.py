"""The Fisher's throughput beside the plain per-sample loop, both in fp32. About a minute."""

import time
from collections.abc import Callable
from statistics import median

import torch
from common import open_scenario, print_header, print_machine, print_row, print_target
from torch import Tensor, nn
from torch.nn import functional

from lifelong import diagonal_fisher
from lifelong.agent.affinity.approximation import approximation
from lifelong.agent.runtime import make_runtime
from lifelong.simulator.affinity_runner import subjects_of

REPEATS = 5


def loop(model: nn.Module, data: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
    weights = {name: weight for name, weight in model.eval().named_parameters() if weight.requires_grad}
    total = {name: torch.zeros_like(weight) for name, weight in weights.items()}
    for x, y in zip(*data, strict=True):
        model.zero_grad()
        functional.cross_entropy(model(x[None]), y[None]).backward()
        for name, weight in weights.items():
            total[name] += weight.grad**2
    return {name: entries / len(data[1]) for name, entries in total.items()}


def timed(method: Callable[..., dict[str, Tensor]], *arguments: object) -> tuple[float, Tensor]:
    started = time.perf_counter()
    fisher = method(*arguments)
    return time.perf_counter() - started, torch.cat([entries.flatten() for entries in fisher.values()])


def main() -> None:
    print_machine()
    scenario, stream = open_scenario("cifar100-10", 0, **{"agent.approximation_steps": 60})
    (subject,) = subjects_of([next(iter(stream)).task], scenario.agent, make_runtime("cpu"), 0)
    rows = subject.task.train
    torch.manual_seed(0)
    dense = nn.Sequential(
        nn.Flatten(), nn.Linear(3072, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)
    )
    cases = [
        ("default", nn.Sequential(approximation(subject).network, nn.Linear(128, 10)), 512, 2),
        ("fully connected", dense, len(rows), 20),
    ]
    print_header("Network", "Loop, samples a second", "Ours", "Ratio", "Relative difference")
    ratios = {}
    for name, model, count, _ in cases:
        data = (rows.x[:count] / 255).contiguous(), rows.y[:count]
        turns = [(timed(loop, model, data), timed(diagonal_fisher, model, data)) for _ in range(REPEATS)]
        slow, fast = (median(turn[side][0] for turn in turns) for side in (0, 1))
        (_, expected), (_, found) = turns[0]
        ratios[name] = slow / fast
        difference = (found - expected).norm() / expected.norm()
        print_row(
            name, f"{count / slow:.0f}", f"{count / fast:.0f}", f"{slow / fast:.1f}", f"{difference:.0e}"
        )
    for name, _, _, goal in cases:
        print_target(f"ratio on the {name} network", ratios[name], at_least=goal)


if __name__ == "__main__":
    main()
