"""What a run found out about each task beyond its score, in sentences."""

from typing import Any

from lifelong.simulator.result import TaskResult
from lifelong.simulator.wording import number


def findings(task: TaskResult) -> list[str]:
    details, lines = task.details, list(task.notes)
    for found in details.get("by_shots", ()):
        lines.append(
            f"{details['ways']}-way {found['shots']}-shot: {found['accuracy']:.1%} "
            f"± {100 * found['interval']:.1f} (95% interval over {details['episodes']:,} episodes)."
        )
    if "recognised" in details:
        lines.append(
            f"The judge recognises {details['recognised']:.1%} of its samples as the intended class."
        )
    for found in details.get("effects", ()):
        lines.append(
            f"Average effect of {found['arm']} against {details['control']}: "
            f"{_estimate(found['average_effect'], found['interval'])}. On the treated: "
            f"{_estimate(found['effect_on_treated'], found['interval_on_treated'])}."
        )
    return lines + ([details["overlap_warning"]] if details.get("overlap_warning") else [])


def _estimate(value: float, interval: Any) -> str:
    return f"{number(value)} (95% interval {number(interval[0])} to {number(interval[1])})"
