"""One task as an ONNX model, from raw inputs to answers."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from lifelong.agent.causal.tarnet import Tarnet
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.agent.settings import AgentSettings
from lifelong.simulator.prediction import answerable, outputs_of
from lifelong.simulator.result import Result
from lifelong.simulator.run_folder import load_memory
from lifelong.streams.errors import InputError, some_of

OPSET = 18  # The first whose Resize can antialias.
CHECKED_ROWS, TOLERANCE = 16, 1e-3


class _Probabilities(nn.Module):
    def __init__(self, expert: Expert, record: TaskRecord) -> None:
        super().__init__()
        self.network, self._mirror = expert.network(torch.device("cpu")), record.mirror
        self.weight, self.bias = nn.Buffer(record.head.weight), nn.Buffer(record.head.bias)

    def forward(self, x: Tensor) -> Tensor:
        features = (self.network(x) + self.network(x.flip(3))) / 2 if self._mirror else self.network(x)
        return nn.functional.linear(features, self.weight, self.bias).softmax(1)


class _Outcomes(nn.Module):
    def __init__(self, expert: Expert, record: TaskRecord) -> None:
        super().__init__()
        self.model = Tarnet.of(expert, record)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        model, raw = self.model, self.model(x).transpose(1, 2)
        members = torch.where(model.is_binary > 0, raw.sigmoid(), raw) * model.scale + model.offset
        outcomes = (members * model.share).sum(2) / model.share.sum()
        return outcomes, outcomes[:, 1:] - outcomes[:, :1]


def onnx_of(result: Result, task: str | None, passed: AgentSettings) -> bytes:
    """The model is refused unless onnxruntime gives the answers that `predict` does."""
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError:
        raise InputError('export needs ONNX; run pip install ".[export]" in the checkout') from None
    if len(names := answerable(result, task)) > 1:
        raise InputError(f"choose a task with --task: {some_of(names)}")
    expert, record = load_memory(result, passed, names[0]).solver_of(names[0])
    is_study, x = record.kind == "causal", _trial_inputs(record)
    ours = outputs_of(x, expert, record, Runtime())
    try:
        with _quietly():
            program = torch.onnx.export(
                (_Outcomes if is_study else _Probabilities)(expert, record).eval(),
                (x[:2],),
                input_names=["inputs"],
                output_names=["outcomes", "effects"] if is_study else ["probabilities"],
                dynamic_shapes=({0: "rows"},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(f"torch cannot export the network of task {record.name!r}: {cause}") from None
    assert program
    for node in program.model.graph.all_nodes():  # Stack traces, with this machine's paths.
        node.metadata_props.clear()
    program.model.metadata_props.update(_metadata(record, x))
    content: bytes = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    theirs = session.run(None, {"inputs": x.numpy()})[0]
    gap = float((torch.from_numpy(theirs) - ours).abs().max() / ours.abs().max())
    if not gap <= TOLERANCE:
        raise InputError(f"onnxruntime's answers for task {record.name!r} differ from ours by {gap:.2g}")
    return content


def _trial_inputs(record: TaskRecord) -> Tensor:
    """Exemplars, and noise of their type, since a task may have none or keep only their features."""
    exemplars = record.exemplars.spread(CHECKED_ROWS).x
    noise = torch.rand(3, *record.shape, generator=torch.Generator().manual_seed(0))
    if noise.ndim == 4 and (exemplars.ndim != 4 or exemplars.dtype == torch.uint8):
        noise = (noise * 255).byte()
    return torch.cat([exemplars.to(noise.dtype), noise]) if exemplars.shape[1:] == record.shape else noise


def _metadata(record: TaskRecord, x: Tensor) -> dict[str, str]:
    facts: dict[str, Any] = {"class_names": record.class_names}
    if record.columns:
        facts["columns"] = [column._asdict() for column in record.columns]
        inputs = (
            "a row for each line of the table. For each of `columns` in turn: one-hot over its levels if it "
            "has any; otherwise its number or NaN, and then, if it has_gaps, 1 for a gap or else 0"
        )
    elif x.dtype == torch.uint8:
        inputs = "pixels from 0 to 255, as N x C x H x W; resize each image whole, without cropping"
    else:
        inputs = "rows on the scale of the training data"
    return {"task": record.name, "inputs": inputs} | {key: json.dumps(value) for key, value in facts.items()}


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
