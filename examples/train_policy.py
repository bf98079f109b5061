"""Train a routing policy with masked PPO, then run it like any other. Needs the `rl` extra.

python examples/train_policy.py
lifelong run examples/four_tasks.toml --policy examples/train_policy.py:Learned
"""

import argparse
import random
from itertools import permutations
from pathlib import Path

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO

from lifelong import InputError, Observation, Route, as_policy

SCENARIO = Path(__file__).with_name("four_tasks.toml")
MODEL, STEPS = "routing-policy.zip", 8192
ORDERS = random.Random(0).sample(list(permutations(range(4))), 24)
TRAINING_ORDERS, UNSEEN_ORDERS = ORDERS[:16], ORDERS[16:]


def train(file: str | Path = MODEL, steps: int = STEPS, device: str = "auto", seed: int = 0) -> None:
    # One `run_seed` for all episodes, so that a decision which was tried before costs nothing.
    environment = gymnasium.make(
        "lifelong:Routing-v0", scenario=SCENARIO, orders=TRAINING_ORDERS, run_seed=0, device=device
    )
    model = MaskablePPO(
        "MlpPolicy",
        environment,
        learning_rate=2e-3,
        n_steps=min(steps, 256),
        gamma=1,
        seed=seed,
        device="cpu",
    )
    model.learn(steps).save(file)


class Learned:
    """The trained network as a policy. `--set policies.Learned.file=...` names another model."""

    def __init__(self, file: str | Path = MODEL) -> None:
        if not Path(file).is_file():
            raise InputError(f"{file}: no such model; run examples/train_policy.py first")
        self._model = MaskablePPO.load(file, device="cpu")

    def route(self, seen: Observation) -> Route:
        return as_policy(self._choose)(seen)

    def _choose(self, features: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self._model.predict(features, action_masks=mask, deterministic=True)[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", default=MODEL)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    train(options.out, options.steps)
    print(f"Saved {options.out}")
