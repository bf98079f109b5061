"""Figures and names as the console and the report both show them."""

import re

from lifelong.simulator.result import Result

UNDEFINED = "n/a"
UNMEASURED = "not measured"
SETTINGS = {
    "task": "task-incremental (the task is known at test time)",
    "class": "class-incremental (the task is not known at test time; the answer is among all classes seen)",
    "domain": "domain-incremental (the task is not known at test time; all tasks share their classes)",
}
METRICS = {"frechet": "Fréchet distance", "root_pehe": "√PEHE", "factual_rmse": "factual RMSE"}
TASK_COLUMNS = ("Task", "Route", "From", "Learned", "Final", "Seconds")


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot steer a terminal or break a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], text)


def percent(fraction: float | None) -> str:
    return UNDEFINED if fraction is None else f"{fraction:.1%}"


def points(fraction: float | None) -> str:
    return UNDEFINED if fraction is None else f"{fraction * 100:z.1f} points"


def number(value: float | None) -> str:
    """Three significant digits, without an exponent for large values."""
    return UNDEFINED if value is None else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def score(value: float | None, metric: str) -> str:
    if value is None:
        return UNMEASURED
    return percent(value) if metric == "accuracy" else f"{METRICS[metric]} {number(value)}"


def scaled(count: float, unit: str = "") -> str:
    """1234567 as `1.23 M`."""
    power = sum(count >= 999.5 * 1000**step for step in range(6))
    return f"{count / 1000**power:.3g} {' kMGTPE'[power].strip()}{unit}".strip()


def task_rows(result: Result, most: int) -> list[list[str]]:
    """Under `TASK_COLUMNS`. Of a long run, the first and the last tasks."""
    rows = [
        [
            t.name,
            t.route,
            t.source_task or "",
            *(score(t[key], t.metric) for key in ("score", "final_score")),
            f"{t.seconds:.1f}",
        ]
        for t in result.tasks
    ]
    if len(rows) > most:
        rows[most // 2 : -(most // 2)] = [[f"… {len(rows) - most} more", *[""] * 5]]
    return rows


def headline(result: Result) -> dict[str, str]:
    accuracy = {
        "Average accuracy": score(result.average_accuracy, "accuracy"),
        "Forgetting": points(result.forgetting),
        "Backward transfer": points(result.backward_transfer),
    }
    return {
        **(accuracy if result.positions("accuracy") else {}),
        **{
            f"Average {METRICS[metric]}": number(found["average"])
            for metric, found in result.by_metric.items()
        },
        **({} if result.regret is None else {"Mean regret": points(result.regret)}),
        "Time": f"{result.seconds:.1f} s"
        + (" (cached)" if any(task.cached for task in result.tasks) else ""),
        "Compute": scaled(result.flops, "FLOPs"),
        "Experts": str(result.experts),
        "Parameters": scaled(result.parameters),
        "Stored memory": scaled(result.memory_bytes, "B"),
    }
