"""A comparison as a value: each policy's means with their intervals, and paired differences."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, NamedTuple

from lifelong.simulator.intervals import mean_interval
from lifelong.simulator.wording import METRICS, UNDEFINED, number

Run = dict[str, Any]
Estimate = dict[str, Any] | None


class Quantity(NamedTuple):
    title: str
    scale: float = 1


QUANTITIES = {
    "average_accuracy": Quantity("Accuracy (%)", 100),
    "forgetting": Quantity("Forgetting (points)", 100),
    "forward_transfer": Quantity("Forward transfer (points)", 100),
    **{metric: Quantity(title[0].upper() + title[1:]) for metric, title in METRICS.items()},
    "objective": Quantity("Objective"),
    "regret": Quantity("Regret (points)", 100),
    "seconds": Quantity("Seconds"),
    "flops": Quantity("TFLOPs", 1e-12),
    "parameters": Quantity("Parameters (M)", 1e-6),
    "memory_bytes": Quantity("Stored (MB)", 1e-6),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """An estimate has a `mean`, half its 95% `interval`, and its count of `seeds`.

    `paired` holds each policy's differences from the first, seed by seed.
    """

    folder: str
    scenario: str
    setting: str
    seeds: list[int]
    runs: list[Run]
    policies: dict[str, dict[str, Estimate]]
    paired: dict[str, dict[str, Estimate]]
    failures: list[dict[str, Any]]

    @classmethod
    def of(
        cls,
        folder: str,
        scenario: str,
        names: Sequence[str],
        seeds: list[int],
        runs: Sequence[Run],
        reference: str | None,
        failures: list[dict[str, Any]],
    ) -> "Comparison":
        alone = {run["seed"]: run for run in runs if run["policy"] == reference}
        shown = [
            run | {"forward_transfer": _forward_transfer(run, alone.get(run["seed"]))}
            for name in names
            for run in runs
            if run["policy"] == name
        ]
        values = {
            name: {key: _by_seed([run for run in shown if run["policy"] == name], key) for key in QUANTITIES}
            for name in names
        }
        first = values[names[0]]
        policies = {
            name: {key: _estimate(one.values()) for key, one in values[name].items()} for name in names
        }
        paired = {
            name: {
                key: _estimate(one[seed] - first[key][seed] for seed in one if seed in first[key])
                for key, one in values[name].items()
            }
            for name in names[1:]
        }
        return cls(
            folder, scenario, runs[0]["setting"] if runs else "task", seeds, shown, policies, paired, failures
        )

    def summary(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        """The table in Markdown, which reads well as plain text too."""
        from lifelong.simulator.comparison.exports import as_markdown

        return as_markdown(self)

    _repr_markdown_ = __repr__

    @property
    def caption(self) -> str:
        count = len(self.seeds)
        spread = f"means of {count} seeds with 95% intervals" if count > 1 else "one seed"
        return f"{self.setting}-incremental, {spread}"

    @property
    def quantities(self) -> list[str]:
        """Those that some policy has."""
        return [key for key in QUANTITIES if any(found[key] for found in self.policies.values())]

    def table(self) -> list[list[str]]:
        return self._rows("Policy", self.policies, self.quantities, "")

    def differences(self) -> list[list[str]]:
        keys = [
            key for key in self.quantities if key in ("average_accuracy", "forgetting", "objective", *METRICS)
        ]
        return self._rows(f"Minus {next(iter(self.policies))}", self.paired, keys, "+")

    def _rows(
        self, corner: str, found: dict[str, dict[str, Estimate]], keys: list[str], sign: str
    ) -> list[list[str]]:
        def label(name: str) -> str:
            count = sum(run["policy"] == name for run in self.runs)
            return name if count == len(self.seeds) else f"{name} ({count} of {len(self.seeds)} seeds)"

        rows = [
            [label(name), *(_cell(one[key], QUANTITIES[key], sign) for key in keys)]
            for name, one in found.items()
        ]
        return [[corner, *(QUANTITIES[key].title for key in keys)], *rows]


def _forward_transfer(run: Run, alone: Run | None) -> float | None:
    if alone is None or run["backward_transfer"] is None:
        return None
    pairs = [
        (ours["score"], theirs["score"])
        for ours, theirs in zip(run["tasks"], alone["tasks"], strict=True)
        if ours["metric"] == "accuracy"
    ]
    gains = [ours - theirs for ours, theirs in pairs[1:] if None not in (ours, theirs)]
    return fmean(gains) if gains else None


def _by_seed(runs: Iterable[Run], key: str) -> dict[int, float]:
    found = {
        run["seed"]: run["by_metric"].get(key, {}).get("average") if key in METRICS else run[key]
        for run in runs
    }
    return {seed: value for seed, value in found.items() if value is not None}


def _estimate(values: Iterable[float]) -> Estimate:
    found = list(values)
    return (
        dict(zip(("mean", "interval", "seeds"), (*mean_interval(found), len(found)), strict=True))
        if found
        else None
    )


def _cell(estimate: Estimate, quantity: Quantity, sign: str) -> str:
    if estimate is None:
        return UNDEFINED
    mean, half = (
        None if estimate[key] is None else estimate[key] * quantity.scale for key in ("mean", "interval")
    )
    if quantity.scale == 100:
        return f"{mean:{sign}z.1f}" + ("" if half is None else f" ± {half:.1f}")
    # A quantity that is the same for every seed has an interval of 0, give or take rounding.
    spread = f" ± {number(float(f'{half:.2g}'))}" if half and half > 1e-9 * abs(mean or 0) else ""
    return (sign if mean and mean > 0 else "") + number(mean) + spread
