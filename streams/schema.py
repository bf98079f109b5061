"""The stream half of a scenario file, and validation errors in plain words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from lifelong.streams.errors import InputError, unknown_name
from lifelong.streams.limits import MOST_TASKS

DEFAULT_IMAGE_SIZE = 64

Count = Annotated[int, Field(ge=1, strict=True)]
CountOrZero = Annotated[int, Field(ge=0, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, Field(min_length=1)]
Classes = Annotated[tuple[int | str, ...], Field(min_length=1)]
TaskCount = Annotated[int, Field(ge=1, le=MOST_TASKS, strict=True)]
Side = Annotated[int, Field(ge=1, le=4096, strict=True)]
Setting = Literal["task", "class", "domain"]


class Section(BaseModel):
    """A table of a scenario file: frozen, and strict about its keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", key, cls.model_fields))
        return table


class Transform(Section):
    """A fixed change to every image of a task, applied in this order."""

    resize: Side | None = None
    rotate: float = 0
    permute: Seed | None = None
    invert: bool = False
    colour: tuple[Share, Share, Share] | None = None
    background: tuple[Share, Share, Share] | None = None


class Sampling(Section):
    """Which data a task draws on, and how much of it."""

    data: Name
    train_size: Count | None = None
    val_size: CountOrZero | None = None
    test_size: Count | None = None
    balanced: bool = False
    resplit: bool = False
    transform: Transform = Transform()


KEYS_OF_KIND = {
    "few-shot": ("shots", "episodes", "ways", "queries"),
    "causal": ("treatment", "outcome", "potential_outcomes", "control", "flip_treatment", "parameters"),
}
KEYS_NOT_OF_KIND = {
    "few-shot": ("train_size",),
    "generation": ("label",),
    "causal": ("label", "classes", "groups", "rest", "balanced", "transform"),
}


class TaskSpec(Sampling):
    name: Name | None = None
    kind: Literal["classification", "few-shot", "generation", "causal"] = "classification"
    classes: Classes | None = None
    groups: dict[Name, Classes] = {}
    rest: Name | None = None
    label: Name | None = None
    ignore: tuple[Name, ...] = ()
    shots: Count = 5
    episodes: Annotated[int, Field(ge=2, le=100_000, strict=True)] | None = None
    ways: Annotated[int, Field(ge=2, strict=True)] = 5
    queries: Count = 15
    treatment: Name = "treatment"
    outcome: Name = "outcome"
    potential_outcomes: tuple[Name, ...] = ()
    control: int | str | None = None
    flip_treatment: Share = 0
    parameters: dict[str, Any] = {}

    @property
    def is_table(self) -> bool:
        return self.kind == "causal" or self.label is not None

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        for kind, keys in KEYS_OF_KIND.items():
            if kind != self.kind and (wrong := given.keys() & keys):
                raise ValueError(f'{min(wrong)} needs kind = "{kind}"')
        if wrong := given.keys() & KEYS_NOT_OF_KIND.get(self.kind, ()):
            raise ValueError(f"{min(wrong)} does not apply to a {self.kind} task")
        if not self.is_table and (self.ignore or self.data.lower().endswith((".csv", ".tsv"))):
            raise ValueError('a table needs label = "its column of classes", or kind = "causal"')
        return self


class SplitSpec(Sampling):
    tasks: TaskCount
    order_seed: Seed = 0
    order: Literal["shuffled", "natural", "coarse"] = "shuffled"


class LargeTasks(Section):
    """`chances` holds the probability of a large task in each equal stretch of the stream."""

    chances: Annotated[tuple[Share, ...], Field(min_length=1)]
    train_size: Count | None = None
    val_size: CountOrZero | None = None


class RandomClasses(Section):
    """Each task draws a data set, some of its classes, a size and a transform."""

    name: Literal["random-classes"]
    tasks: TaskCount
    data: Annotated[
        tuple[Name, ...],
        Field(min_length=1),
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ]
    classes: Count
    seed: Seed = 0
    train_size: Count | None = None
    val_size: CountOrZero | None = None
    test_size: Count | None = None
    large: LargeTasks | None = None
    transforms: Annotated[tuple[Transform, ...], Field(min_length=1)] = (Transform(),)


class Permutations(Sampling):
    """The data as it is, then under a new pixel order in each task."""

    name: Literal["permutations"]
    tasks: TaskCount
    seed: Seed = 0


class Rotations(Sampling):
    """The data turned in equal steps from 0 to `degrees`."""

    name: Literal["rotations"]
    tasks: TaskCount
    degrees: float = 180


GENERATORS = ("random-classes", "permutations", "rotations")


class StreamSpec(Section):
    tasks: tuple[TaskSpec, ...] = ()
    split: SplitSpec | None = None
    generator: Annotated[RandomClasses | Permutations | Rotations, Field(discriminator="name")] | None = None
    order: tuple[int | str, ...] | None = None
    setting: Setting | None = None
    image_size: Side | None = None

    @property
    def most_side(self) -> int:
        """The longer side that folders' images are read at, unless they are smaller."""
        return self.image_size or DEFAULT_IMAGE_SIZE

    @property
    def fewest_classes(self) -> int:
        return fewest_classes(self.setting or "task")

    @field_validator("tasks", mode="before")
    @classmethod
    def _few_enough(cls, tasks: Any) -> Any:
        if isinstance(tasks, list | tuple) and len(tasks) > MOST_TASKS:
            raise ValueError(f"{len(tasks):,} are past the limit of {MOST_TASKS:,}")
        return tasks

    @field_validator("generator", mode="before")
    @classmethod
    def _known_generator(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and table.get("name") not in GENERATORS:
            raise ValueError(unknown_name("name", table.get("name", ""), GENERATORS))
        return table

    @model_validator(mode="after")
    def _one_stream(self) -> Self:
        given = {"[[tasks]]": self.tasks, "[split]": self.split, "[generator]": self.generator}
        if len(forms := [form for form in given if given[form]]) > 1:
            raise ValueError(f"give either {forms[0]} or {forms[1]}, not both")
        for name, count in Counter(task.name for task in self.tasks).items():
            if name and count > 1:
                raise ValueError(f"{count} tasks are named {name!r}; give each its own name")
        return self


def fewest_classes(setting: Setting) -> int:
    """Where the task is known at test time, a task of one class would give the answer away."""
    return 2 if setting == "task" else 1


S = TypeVar("S", bound=Section)


def validate(section: type[S], table: Mapping[str, Any], origin: str) -> S:
    """Check a table against its schema; a failure names the origin, the field and the problem."""
    try:
        return section.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Tuple", "List").replace("tuple", "list")
        if first["type"] not in ("value_error", "missing", "too_short"):
            problem += f", not {first['input']!r}"
        # pydantic also puts the names of a union's members in the location.
        path = [str(key) for key in first["loc"] if not _is_type_name(key)]
        raise InputError(": ".join(filter(None, [origin, ".".join(path), problem]))) from None


def _is_type_name(key: str | int) -> bool:
    return key in ("int", "str", "bool", *GENERATORS) or str(key).startswith(("constrained-", "literal["))


def ordered(names: Sequence[str], order: Sequence[int | str]) -> list[int]:
    """The positions of these tasks, which are given by name or by position from 0."""
    known: dict[int | str, int] = {
        key: position for position, name in enumerate(names) for key in (position, name)
    }
    for task in order:
        if task not in known:
            raise InputError(f"order: {unknown_name('task', task, names)}")
    positions = [known[task] for task in order]
    if not positions or len(set(positions)) < len(positions):
        raise InputError("order: list at least one task, and none twice")
    return positions


def is_path(text: object) -> bool:
    """Whether this refers to a file rather than to something built in."""
    return isinstance(text, str) and (bool(Path(text).suffix) or Path(text).name != text)
