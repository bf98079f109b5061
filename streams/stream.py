"""A stream of trials, read from an Avalanche benchmark one experience at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lifelong.streams.benchmark import UNCHANGED, build_benchmark
from lifelong.streams.errors import InputError, about
from lifelong.streams.families import FAMILIES
from lifelong.streams.images import Progress
from lifelong.streams.inputs import channels_first, require_finite, scale_for
from lifelong.streams.limits import MOST_TASKS
from lifelong.streams.plan import PlannedTask, plan_stream
from lifelong.streams.rows import RowPool
from lifelong.streams.schema import Setting, StreamSpec, fewest_classes, ordered
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Column, Examples, Task, Trial
from lifelong.streams.trials import planned_trial


@dataclass(eq=False)
class Stream:
    """An Avalanche benchmark with a name for each task, and their `plans` if it was built from a scenario."""

    benchmark: Any
    names: Sequence[str]
    seed: int
    plans: Sequence[PlannedTask] = ()
    notes: Sequence[str] = ()
    order: Sequence[int] | None = None
    setting: Setting = "task"
    _shared_test: Examples | None = field(default=None, init=False)

    @classmethod
    def from_spec(
        cls,
        spec: StreamSpec,
        seed: int,
        known: Sequence[tuple[Column, ...]] = (),
        progress: Progress | None = None,
    ) -> "Stream":
        """`progress` hears a label, the images done and their total while folders are read."""
        plan = plan_stream(spec, seed, known, progress)
        with owned_randomness(seed):
            benchmark = build_benchmark(plan.tasks)
        names = [task.name for task in plan.tasks]
        return cls(benchmark, names, seed, plan.tasks, plan.notes, setting=spec.setting or "task")

    @property
    def data_sets(self) -> dict[str, dict[str, Any]]:
        """The size and hash of each source. A generated study goes under its task's name."""
        return {
            plan.name if plan.spec.data in FAMILIES else plan.data.source: {
                "train_rows": len(plan.data.train),
                "test_rows": len(plan.data.test) if plan.data.is_split else 0,
                "sha256": plan.data.digest,
            }
            for plan in self.plans
        }

    @classmethod
    def from_benchmark(cls, benchmark: Any, seed: int, setting: Setting | None = None) -> "Stream":
        """Without a `setting`, the stream has the one that the benchmark's labels imply."""
        if not (hasattr(benchmark, "train_stream") and hasattr(benchmark, "test_stream")):
            raise InputError(
                "a scenario is a built-in name, a TOML file or an Avalanche benchmark with a train_stream "
                f"and a test_stream, not a {type(benchmark).__name__}"
            )
        datasets = [experience.dataset for experience in islice(benchmark.train_stream, MOST_TASKS + 1)]
        if not datasets:
            raise InputError("the benchmark's train_stream is empty")
        if len(datasets) > MOST_TASKS:
            raise InputError(f"the benchmark is past the limit of {MOST_TASKS:,} experiences")
        names = [f"task-{position + 1}" for position in range(len(datasets))]
        with owned_randomness(seed):
            return cls(benchmark, names, seed, setting=setting or _implied_setting(datasets))

    def reordered(self, order: Sequence[int | str]) -> "Stream":
        """Some or all of the tasks in another order. Each keeps the rows that it had."""
        positions = ordered(self.names, order)
        return replace(self, names=[self.names[position] for position in positions], order=positions)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Trial]:
        return map(self.trial, range(len(self)))

    @cached_property
    def _experiences(self) -> tuple[list[Any], ...]:
        return tuple(list(getattr(self.benchmark, f"{s}_stream", ())) for s in ("train", "valid", "test"))

    def trial(self, position: int) -> Trial:
        trains, validations, tests = self._experiences
        seed = derive_seed(self.seed, "experience")
        name, position = self.names[position], self.order[position] if self.order else position
        with about(f"task {name!r}"):
            if self.plans:
                datasets = (part[position].dataset.with_transforms(UNCHANGED) for part in self._experiences)
                train, valid, test = (_read(dataset, "planned", seed) for dataset in datasets)
                return planned_trial(self.plans[position], train, valid, test, seed)
            validation = validations[position] if len(validations) == len(trains) else None
            return self._foreign_trial(name, position, trains[position], validation, tests, seed)

    def _foreign_trial(
        self, name: str, position: int, experience: Any, valid_experience: Any, tests: list[Any], seed: int
    ) -> Trial:
        train = _read_finite(experience, "training", seed)
        if not len(train):
            raise InputError("it is empty: it has no training rows")
        values = train.y.unique()
        if len(values) < fewest_classes(self.setting):
            raise InputError(
                "it has one class, and knowing the task would give the answer away; use fewer experiences"
            )
        scale = scale_for(train.x)

        def prepared(examples: Examples) -> Examples:
            """Labels as positions in `values`; an absent one becomes -1, which no prediction matches."""
            positions = torch.searchsorted(values, examples.y)
            return Examples(scale(examples.x), torch.where(torch.isin(examples.y, values), positions, -1))

        train = prepared(train)
        if valid_experience is None:
            train_rows, validation_rows = RowPool(len(train), seed).deal(train.y.numpy())
            train, validation = train[torch.from_numpy(train_rows)], train[torch.from_numpy(validation_rows)]
        else:
            validation = prepared(_read_finite(valid_experience, "validation", seed))
            validation = validation[validation.y >= 0] if len(validation) else train[:0]
            train = train[torch.from_numpy(np.random.default_rng(seed).permutation(len(train)))]

        if len(tests) == len(self._experiences[0]):
            test = prepared(_read_finite(tests[position], "test", seed))
        else:
            pooled = self._pooled(tests, seed)
            ours = torch.isin(pooled.y, values)
            test = prepared(
                pooled if ours.all() else pooled[ours]
            )  # Tasks that share all of it share one copy.
        if not len(test):
            raise InputError("it is empty: it has no test rows")
        if test.x.shape[1:] != train.x.shape[1:]:
            raise InputError(
                f"training inputs are {tuple(train.x.shape[1:])}, test inputs {tuple(test.x.shape[1:])}"
            )
        return Trial(Task(name, tuple(map(str, values.tolist())), train, validation), test)

    def _pooled(self, tests: list[Any], seed: int) -> Examples:
        """The whole test stream, for benchmarks that do not pair it with their tasks."""
        if self._shared_test is None:
            if not tests:
                raise InputError("the benchmark's test_stream is empty")
            parts = [_read_finite(experience, "test", seed) for experience in tests]
            self._shared_test = Examples(torch.cat([p.x for p in parts]), torch.cat([p.y for p in parts]))
        return self._shared_test


def _implied_setting(datasets: Sequence[Any]) -> Setting:
    # Avalanche gives every row task label 0 where it means none.
    task_labels = {int(label) for one in datasets for label in set(getattr(one, "targets_task_labels", ()))}
    if len(task_labels) > 1 or len(datasets) == 1:
        return "task"
    return "domain" if len(set(map(_classes_of, datasets))) == 1 else "class"


def _classes_of(dataset: Any) -> frozenset[int]:
    labels = (
        dataset.targets if hasattr(dataset, "targets") else (dataset[row][1] for row in range(len(dataset)))
    )
    return frozenset(map(_as_label, labels))


def _read(dataset: Any, split: str, seed: int) -> Examples:
    x, y = torch.empty(0, 0), []
    with owned_randomness(seed):
        for row in range(len(dataset)):
            sample = dataset[row]
            value = _as_tensor(sample[0])
            if not row:
                x = torch.empty(len(dataset), *value.shape, dtype=value.dtype)
            if value.shape != x.shape[1:]:
                raise InputError(
                    f"its {split} inputs have shapes {tuple(x.shape[1:])} and {tuple(value.shape)}; "
                    "resize them in the benchmark's eval_transform"
                )
            x[row] = value
            y.append(_as_label(sample[1]))
    return Examples(x, torch.tensor(y, dtype=torch.int64))


def _read_finite(experience: Any, split: str, seed: int) -> Examples:
    """An experience as tensors, through its evaluation preprocessing rather than its augmentation."""
    rows = _read(experience.dataset.eval(), split, seed)
    require_finite(rows.x, f"its {split} data")
    return Examples(channels_first(rows.x), rows.y)


def _as_tensor(value: Any) -> Tensor:
    tensor = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
    if not 1 <= tensor.ndim <= 3:
        raise InputError(f"inputs must be images or vectors, not shape {tuple(tensor.shape)}")
    return tensor if tensor.dtype == torch.uint8 else tensor.detach().float()


def _as_label(value: Any) -> int:
    try:
        if int(value) == value:
            return int(value)
    except (TypeError, ValueError, RuntimeError):
        pass
    raise InputError(f"labels must be whole numbers, not {value!r}; is this a classification benchmark?")
