"""Train a routing policy with masked PPO, then run it like any other. Needs the `rl` extra.

python examples/train_policy.py
lifelong run examples/four_tasks.toml --policy examples/train_policy.py:Learned
"""

import argparse
import random
from itertools import permutations
from pathlib import Path
from statistics import mode

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO

from lifelong import InputError, Observation, Route, as_policy

SCENARIO = Path(__file__).with_name("four_tasks.toml")
# A few orders show few states, and one network can blunder in a new one. Several rarely agree on a blunder.
FOLDER, NETWORKS, STEPS = "routing-policy", 5, 8192
ORDERS = random.Random(0).sample(list(permutations(range(4))), 24)
TRAINING_ORDERS, UNSEEN_ORDERS = ORDERS[:16], ORDERS[16:]


def train(folder: str | Path = FOLDER, steps: int = STEPS, device: str = "auto") -> None:
    # One `run_seed` for all episodes, so that a decision which was tried before costs nothing.
    environment = gymnasium.make(
        "lifelong:Routing-v0", scenario=SCENARIO, orders=TRAINING_ORDERS, run_seed=0, device=device
    )
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in range(NETWORKS):
        model = MaskablePPO(
            "MlpPolicy",
            environment,
            learning_rate=2e-3,
            n_steps=min(steps, 256),
            gamma=1,
            seed=seed,
            device="cpu",
        )
        model.learn(steps).save(Path(folder, f"{seed}.zip"))


class Learned:
    """The trained networks' vote, as a policy. `--set policies.Learned.folder=...` names other networks."""

    def __init__(self, folder: str | Path = FOLDER) -> None:
        self._models = [MaskablePPO.load(file, device="cpu") for file in sorted(Path(folder).glob("*.zip"))]
        if not self._models:
            raise InputError(f"{folder} holds no networks; run examples/train_policy.py first")

    def route(self, seen: Observation) -> Route:
        return as_policy(self._vote)(seen)

    def _vote(self, features: np.ndarray, mask: np.ndarray) -> int:
        return mode(
            int(one.predict(features, action_masks=mask, deterministic=True)[0]) for one in self._models
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", default=FOLDER)
    parser.add_argument("--steps", type=int, default=STEPS, help="for each network")
    options = parser.parse_args()
    train(options.out, options.steps)
    print(f"Saved {options.out}")
