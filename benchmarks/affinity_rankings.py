"""The dissertation's nearest tasks by `fisher`, on two architectures."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import print_header, print_machine, print_row

import lifelong

# For each target, the source that the dissertation finds closest.
PUBLISHED = {"mnist-family": [1, 0, 3, 2], "cifar10-family": [1, 0, 3, 2], "cifar100-family": [2, 0, 3, 2]}
ARCHITECTURES = {
    "skeleton": {"agent.preset": "fast"},
    "residual": {
        "agent.model": f"{Path(__file__).parents[1] / 'examples/models.py'}:residual",
        "agent.approximation_steps": 300,
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--architectures", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    arguments = parser.parse_args()
    print_machine()
    print_header(
        "Family",
        "Network",
        "Target",
        "Published",
        "Ours",
        "Seeds that agree",
        "Distance to ours",
        "To published",
        "Flagged",
    )
    for architecture in arguments.architectures:
        for family, published in PUBLISHED.items():
            with tempfile.TemporaryDirectory() as out:
                table = lifelong.affinity(
                    family,
                    seeds=arguments.seeds,
                    overrides=ARCHITECTURES[architecture],
                    out=out,
                    progress=False,
                )
            others = np.array(table.by_seed) + np.diag([np.inf] * 4)
            for target, expected in enumerate(published):
                ours = int(others.mean(0)[:, target].argmin())
                agreeing = f"{(others[:, :, target].argmin(1) == expected).sum()} of {arguments.seeds}"
                flagged = not all(row[target] for row in table.trusted)
                cells = table.cell(ours, target), table.cell(expected, target), "yes" if flagged else "no"
                print_row(family, architecture, target, expected, ours, agreeing, *cells)


if __name__ == "__main__":
    main()
