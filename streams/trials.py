"""Puts a planned task's splits together, with what its kind is scored by."""

import numpy as np
import torch

from lifelong.streams.plan import PlannedTask
from lifelong.streams.task import Episodes, Examples, Reference, Study, Task, Trial

MOST_REFERENCE_ROWS = 10_000


def planned_trial(
    plan: PlannedTask, train: Examples, validation: Examples, test: Examples, seed: int
) -> Trial:
    spec, data, study = plan.spec, plan.data, None
    order = torch.from_numpy(np.random.default_rng(seed).permutation(len(train)))
    if plan.change:
        train, validation, test = (
            Examples(plan.change(part.x), part.y) if len(part) else part for part in (train, validation, test)
        )
    if data.train.outcome is not None and data.lines is not None:
        train, validation, test = (
            Examples(part.x, part.y, data.train.outcome[rows])
            for part, rows in ((train, plan.train), (validation, plan.validation), (test, plan.test))
        )
        positions = torch.from_numpy(plan.train)[order], torch.from_numpy(plan.test)
        study = Study(data.train, data.lines.tolist(), *positions, data.potential_outcomes)
    validation = validation if len(validation) else train[:0]
    return Trial(
        Task(plan.name, plan.class_names, train[order], validation, spec.kind, data.columns),
        test,
        episodes=Episodes(spec.episodes, spec.ways, spec.shots, spec.queries) if spec.episodes else None,
        reference=_reference(plan) if spec.kind == "generation" else None,
        study=study,
    )


def _reference(plan: PlannedTask) -> Reference:
    def rows() -> Examples:
        everything = plan.data.train
        shuffled = torch.from_numpy(np.random.default_rng(0).permutation(len(everything)))
        # Positions stand in for the images until the sample is chosen, to spare a copy of them all.
        sample = everything[Examples(shuffled, everything.y[shuffled]).spread(MOST_REFERENCE_ROWS).x]
        return Examples(plan.change(sample.x), sample.y) if plan.change else sample

    key = f"{plan.data.digest} {plan.data.is_split} {plan.spec.transform}"
    return Reference(key, rows, torch.from_numpy(plan.label_of_class))
