"""`--policy par` on the paper's benchmarks, and its α and β on a small stream."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from common import command_line, print_header, print_machine, print_row, print_target, spread

import lifelong

# The paper's accuracy and forgetting.
PUBLISHED = {"cifar100-10": (84.9, 1.5), "cifar100-20": (86.1, 4.3)}
THRESHOLDS = [(0.0, 0.0), (0.0, 1.0), (0.25, 0.75), (0.5, 0.75), (0.75, 0.75), (1.0, 1.0)]
COLUMNS = ("Average accuracy (%)", "Forgetting (points)", "Parameters (M)", "TFLOPs", "Routes")


def cells(runs: list[dict[str, Any]]) -> list[str]:
    routes = Counter(task["route"] for run in runs for task in run["tasks"])
    scales = {"average_accuracy": 100, "forgetting": 100, "parameters": 1e-6, "flops": 1e-12}
    return [
        *(spread([run[key] for run in runs], scale) for key, scale in scales.items()),
        ", ".join(f"{count / len(runs):.2g} {route}" for route, count in routes.most_common()),
    ]


def published(scenario: str, seeds: list[int]) -> None:
    runs = [command_line(scenario, seed, "par") for seed in seeds]
    minutes, (accuracy, forgetting) = [run["process"] / 60 for run in runs], PUBLISHED[scenario]
    print_header("Stream", *COLUMNS, "Minutes")
    print_row(scenario, *cells(runs), spread(minutes))
    print_target("accuracy (%)", 100 * fmean(run["average_accuracy"] for run in runs), at_least=accuracy)
    print_target("forgetting (points)", 100 * fmean(run["forgetting"] for run in runs), at_most=forgetting)
    print_target("minutes", max(minutes), at_most=30)


def ablation(seeds: list[int]) -> None:
    print_header("α", "β", *COLUMNS)
    for alpha, beta in THRESHOLDS:
        overrides, runs = {"policies.par": {"alpha": alpha, "beta": beta}}, []
        for seed in seeds:
            with tempfile.TemporaryDirectory() as out:
                stream = Path(__file__).with_name("par_ablation.toml")
                runs.append(
                    lifelong.run(
                        stream, "par", seed, overrides=overrides, out=out, cache=False, progress=False
                    )
                )
        print_row(alpha, beta, *cells([run.summary() for run in runs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--parts", nargs="+", choices=[*PUBLISHED, "ablation"], default=[*PUBLISHED, "ablation"]
    )
    arguments = parser.parse_args()
    print_machine()
    for part in arguments.parts:
        if part == "ablation":
            ablation(arguments.seeds)
        else:
            published(part, arguments.seeds)


if __name__ == "__main__":
    main()
