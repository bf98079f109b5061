"""Figures and names as the console and the report both show them."""

from lifelong.simulator.result import Result

UNDEFINED = "n/a"
SETTINGS = {"task": "task-incremental (the task is known at test time)"}


def percent(fraction: float | None) -> str:
    return UNDEFINED if fraction is None else f"{fraction:.1%}"


def points(fraction: float | None) -> str:
    return UNDEFINED if fraction is None else f"{fraction * 100:z.1f} points"


def scaled(count: float, unit: str = "") -> str:
    """1234567 as `1.23 M`."""
    power = sum(count >= 999.5 * 1000**step for step in range(6))
    return f"{count / 1000**power:.3g} {' kMGTPE'[power].strip()}{unit}".strip()


def headline(result: Result) -> dict[str, str]:
    return {
        "Average accuracy": percent(result.average_accuracy),
        "Forgetting": points(result.forgetting),
        "Backward transfer": points(result.backward_transfer),
        "Time": f"{result.seconds:.1f} s",
        "Compute": scaled(result.flops, "FLOPs"),
        "Experts": str(result.experts),
        "Parameters": scaled(result.parameters),
        "Stored memory": scaled(result.memory_bytes, "B"),
    }
