"""A stream of trials, read from an Avalanche benchmark one experience at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lifelong.streams.benchmark import build_benchmark
from lifelong.streams.errors import InputError
from lifelong.streams.inputs import channels_first, require_finite, scale_for
from lifelong.streams.plan import plan_stream
from lifelong.streams.rows import RowPool
from lifelong.streams.schema import StreamSpec
from lifelong.streams.seeds import derive_seed, owned_randomness
from lifelong.streams.task import Examples, Task, Trial


@dataclass(eq=False)
class Stream:
    """An Avalanche classification benchmark with a name for each task.

    `class_names` names the labels 0, 1, … of each task; without it, the label values are the names.
    """

    benchmark: Any
    names: Sequence[str]
    seed: int
    class_names: Sequence[tuple[str, ...]] | None = None
    data_sets: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: Sequence[str] = ()
    _shared_test: Examples | None = field(default=None, init=False)

    @classmethod
    def from_spec(cls, spec: StreamSpec, seed: int) -> "Stream":
        plan = plan_stream(spec, seed)
        with owned_randomness(seed):
            benchmark = build_benchmark(plan.tasks)
        data_sets = {
            data.source: {"train_rows": len(data.train), "test_rows": len(data.test), "sha256": data.digest}
            for data in (task.data for task in plan.tasks)
        }
        names, class_names = zip(*((task.name, task.class_names) for task in plan.tasks), strict=True)
        return cls(benchmark, names, seed, class_names, data_sets, plan.notes)

    @classmethod
    def from_benchmark(cls, benchmark: Any, seed: int) -> "Stream":
        if not (hasattr(benchmark, "train_stream") and hasattr(benchmark, "test_stream")):
            raise InputError(
                "a scenario is a built-in name, a TOML file or an Avalanche benchmark with a train_stream "
                f"and a test_stream, not a {type(benchmark).__name__}"
            )
        tasks = sum(1 for _ in benchmark.train_stream)
        if not tasks:
            raise InputError("the benchmark's train_stream is empty")
        return cls(benchmark, [f"task-{position + 1}" for position in range(tasks)], seed)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Trial]:
        tests, validations = (
            list(self.benchmark.test_stream),
            list(getattr(self.benchmark, "valid_stream", ())),
        )
        for position, experience in enumerate(self.benchmark.train_stream):
            validation = validations[position] if len(validations) == len(self) else None
            try:
                trial = self._trial(position, experience, validation, tests)
            except InputError as error:
                raise InputError(f"task {self.names[position]!r}: {error}") from None
            yield trial

    def _trial(self, position: int, experience: Any, valid_experience: Any, tests: list[Any]) -> Trial:
        seed = derive_seed(self.seed, "experience")
        train = _read(experience, "training", seed)
        if not len(train):
            raise InputError("it is empty: it has no training rows")
        values = train.y.unique()
        if len(values) < 2:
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
            validation = prepared(_read(valid_experience, "validation", seed))
            validation = validation[validation.y >= 0] if len(validation) else train[:0]
            train = train[torch.from_numpy(np.random.default_rng(seed).permutation(len(train)))]

        if len(tests) == len(self):
            test = prepared(_read(tests[position], "test", seed))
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
        class_names = self.class_names[position] if self.class_names else tuple(map(str, values.tolist()))
        return Trial(Task(self.names[position], class_names, train, validation), test)

    def _pooled(self, tests: list[Any], seed: int) -> Examples:
        """The whole test stream, for benchmarks that do not pair it with their tasks."""
        if self._shared_test is None:
            if not tests:
                raise InputError("the benchmark's test_stream is empty")
            parts = [_read(experience, "test", seed) for experience in tests]
            self._shared_test = Examples(torch.cat([p.x for p in parts]), torch.cat([p.y for p in parts]))
        return self._shared_test


def _read(experience: Any, split: str, seed: int) -> Examples:
    """An experience as tensors, through its evaluation preprocessing rather than its augmentation."""
    dataset = experience.dataset.eval()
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
    require_finite(x, f"its {split} data")
    return Examples(channels_first(x), torch.tensor(y, dtype=torch.int64))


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
