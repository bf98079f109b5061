"""A problem that only a far-reaching operation can solve, and whether MDL and FUSE find that operation."""

import argparse

import torch
from common import print_header, print_machine, print_row

from lifelong import Search
from lifelong.agent.agent import Agent
from lifelong.agent.runtime import make_runtime
from lifelong.agent.settings import AgentSettings
from lifelong.streams.task import Examples, Task

NEAR_SIGHTED = ["zero", "skip", "max3", "avg3", "sep3", "dense3"]
MARK, GAP, MARGIN = 12, 52, 52


def planted_task(seed: int, rows: int = 1200) -> Task:
    """Is the red mark left or right of the blue one?

    With one 3×3 operation in its cell, a unit of the skeleton sees 51 pixels across. The marks lie
    further than that from each other and from the sides, so it cannot tell.
    """
    generator = torch.Generator().manual_seed(seed)
    x, y = torch.zeros(rows, 3, 16, 2 * (MARK + MARGIN) + GAP + 8), torch.arange(rows) % 2
    for row, jitter in enumerate(torch.randint(8, (rows,), generator=generator).tolist()):
        for side in (0, 1):
            left = MARGIN + jitter + side * (MARK + GAP)
            x[row, 2 * (side ^ int(y[row])), :, left : left + MARK] = 1
    examples = Examples(x + 0.05 * torch.randn(x.shape, generator=generator), y)
    return Task("planted", ("red first", "blue first"), examples[64:], examples[:64])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    print_machine()
    search = {"nodes": 1, "operations": [*NEAR_SIGHTED, "conv7"], "budget": 3}
    settings = AgentSettings(preset="fast", epochs=1, batch_size=8, max_side=256, shift=False, search=search)
    print_header(
        "Method",
        "Seed",
        "Winner",
        "Default cell (%)",
        "Proposal (%)",
        "MDL's probability of conv7 (uniform: 0.14)",
    )
    for method in ("mdl", "fuse"):
        for seed in range(seeds):
            agent = Agent(settings, make_runtime("cpu"), seed)
            agent.learn(agent.observe(planted_task(seed)), Search(method))
            account = agent.memory["task:planted"].search
            scores = [f"{100 * account['finalists'][which]['validation_score']:.0f}" for which in (0, -1)]
            probability = (
                f"{account['trace']['probabilities']['0→1']['conv7']:.2f}" if method == "mdl" else ""
            )
            print_row(method, seed, account["winner"], *scores, probability)


if __name__ == "__main__":
    main()
