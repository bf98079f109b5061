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


class Addition(BaseModel, frozen=True):
    """Where a task that `learn` added came from: its `[[tasks]]` table, and its data's size and hash."""

    task: dict[str, Any]
    image_size: int
    data_sets: dict[str, dict[str, Any]]


class Entry(BaseModel, frozen=True):
    """`scores`, `utilities`, `details` and `attachments` go by the position of the task that they are about.

    A score or a utility of None may have moved, and was not measured. `policy` is given where it is not the
    manifest's, and `added` for a task that came after the scenario's own.
    """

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
    scores: dict[int, float | None]
    metrics: dict[str, float | None]
    cost: Cost
    held_out_sha256: str | None = None
    objective: float | None = None
    utilities: dict[int, float | None] = {}
    charges: float | None = None
    regret: float | None = None
    tried: list[dict[str, Any]] = []
    cached: bool = False
    details: dict[int, dict[str, Any]] = {}
    attachments: dict[int, dict[str, str]] = {}
    policy: str | None = None
    policy_state: Any = None
    added: Addition | None = None
    notes: list[str] = []
    nodes: dict[str, dict[str, Any]] = {}
    edges: list[dict[str, Any]] = []
    files: dict[str, str] = {}
