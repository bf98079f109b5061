"""A run's journal: one entry for each task, holding only what that task changed."""

from typing import Any

from pydantic import BaseModel


class Cost(BaseModel, frozen=True):
    """One step's line on the ledger. `parameters`, `memory_bytes` and `experts` are the totals after it."""

    seconds: dict[str, float]
    flops: dict[str, int]
    parameters: int
    memory_bytes: int
    experts: int


class Entry(BaseModel, frozen=True):
    """`scores`, `details` and `attachments` go by the position of the task that they are about."""

    name: str
    kind: str
    metric: str
    route: str
    method: str | None
    reason: str
    source_task: str | None
    expert: str
    train_size: int
    data_sha256: str
    scores: dict[int, float]
    metrics: dict[str, float | None]
    cost: Cost
    objective: float | None = None
    regret: float | None = None
    tried: list[dict[str, Any]] = []
    cached: bool = False
    details: dict[int, dict[str, Any]] = {}
    attachments: dict[int, dict[str, str]] = {}
    policy_state: Any = None
    nodes: dict[str, dict[str, Any]] = {}
    edges: list[dict[str, Any]] = []
    files: dict[str, str] = {}
