"""The mean of squared per-sample gradients, for any model and loss."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, nullcontext
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from lifelong.agent.fisher.layers import RULES, Squares
from lifelong.agent.meter import Meter
from lifelong.agent.runtime import evaluating
from lifelong.streams.errors import InputError

Loss = Callable[[Any, Tensor], Tensor]
Batch = tuple[Tensor, Tensor]
TRIAL_ROWS = 3
CHUNK_FLOATS = 2**21
MOST_CHUNK_ROWS = 1024


def diagonal_fisher(
    model: nn.Module,
    data: Any,
    loss: Loss = functional.cross_entropy,
    *,
    chunk: int | None = None,
    meter: Meter | None = None,
    trial_rows: int = TRIAL_ROWS,
) -> dict[str, Tensor]:
    """The empirical diagonal Fisher of each trainable parameter, by name, in evaluation mode.

    `data` is `(inputs, targets)`, a `Dataset`, or an iterable of batches such as a `DataLoader`.
    `loss(outputs, targets)` is applied to one sample at a time, so its reduction does not matter.
    At most `chunk` samples go through the model at once. The model and its gradients are left as they were.
    A parameter is batched only if that matches a plain loop on the first `trial_rows` samples.
    """
    parameters = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    if not parameters:
        raise InputError("the model has no parameter that requires a gradient")
    like = next(iter(parameters.values()))

    def placed(rows: Tensor) -> Tensor:
        return rows.to(like.device, like.dtype if rows.is_floating_point() else rows.dtype)

    batches = batches_of(data)
    first = next((batch for batch in batches if len(batch[1])), None)
    if first is None:
        raise InputError("the Fisher needs at least one sample")
    counted = meter.count if meter else lambda *_: nullcontext()
    totals = {name: torch.zeros_like(weight, dtype=torch.float64) for name, weight in parameters.items()}
    rows = 0
    known: dict[Hashable, int] = {}
    with evaluating(model), torch.enable_grad():
        trial = torch.arange(trial_rows) % len(first[1])
        with counted():
            batched, floats = _try_batching(
                model, parameters, placed(first[0][trial]), placed(first[1][trial]), loss
            )
        looped = {name: weight for name, weight in parameters.items() if name not in batched}
        chunk = chunk or min(max(CHUNK_FLOATS // floats, 1), MOST_CHUNK_ROWS)
        for inputs, targets in chain([first], batches):
            for start in range(0, len(targets), chunk):
                x, y = placed(inputs[start : start + chunk]), placed(targets[start : start + chunk])
                with counted(known, x.shape):
                    squares = _in_one_pass(model, batched, x, y, loss)[0] | _one_by_one(
                        model, looped, x, y, loss
                    )
                for name, square in squares.items():
                    totals[name] += square
                rows += len(y)
    return {name: (total / rows).to(parameters[name].dtype) for name, total in totals.items()}


def batches_of(data: Any) -> Iterator[Batch]:
    source: Iterable[Any] = data
    if isinstance(data, Dataset):
        source = DataLoader(data, batch_size=256, generator=torch.Generator())
    elif isinstance(data, tuple | list) and len(data) == 2 and hasattr(data[0], "shape"):
        source = [data]
    for batch in source:
        if len(batch[0]) != len(batch[1]):
            raise InputError(f"the data has {len(batch[0])} inputs but {len(batch[1])} targets")
        yield torch.as_tensor(batch[0]), torch.as_tensor(batch[1])


def _try_batching(
    model: nn.Module, parameters: dict[str, nn.Parameter], x: Tensor, y: Tensor, loss: Loss
) -> tuple[dict[str, nn.Parameter], int]:
    """The parameters for which one batched pass agrees with the plain loop, and a sample's activation count.

    Tied weights, layers that mix samples or put them on another axis, and losses that cannot be vectorised
    all fail this trial, and so take the loop. So does a gradient of zero, which shows nothing.
    """
    expected = _one_by_one(model, parameters, x, y, loss)
    try:
        found, floats = _in_one_pass(model, parameters, x, y, loss)
    except Exception:  # The loop has just run, so the fault lies in batching.
        return {}, x[0].numel()
    agreed = [
        name
        for name in found
        if name in expected and (found[name] - expected[name]).norm() < 1e-3 * expected[name].norm()
    ]
    return {name: parameters[name] for name in agreed}, max(floats, 1)


def _one_by_one(
    model: nn.Module, parameters: dict[str, nn.Parameter], x: Tensor, y: Tensor, loss: Loss
) -> Squares:
    squares: Squares = {}
    for row in range(len(y) if parameters else 0):
        value = loss(model(x[row : row + 1]), y[row : row + 1]).sum()
        gradients = torch.autograd.grad(value, list(parameters.values()), allow_unused=True)
        for name, gradient in zip(parameters, gradients, strict=True):
            if gradient is not None:
                squares[name] = gradient.to_dense().square().add_(squares.get(name, 0))
    return squares


def _in_one_pass(
    model: nn.Module, parameters: dict[str, nn.Parameter], x: Tensor, y: Tensor, loss: Loss
) -> tuple[Squares, int]:
    if not parameters:
        return {}, 0
    names = {id(weight): name for name, weight in parameters.items()}
    calls: dict[nn.Module, tuple[Tensor, Any]] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if inputs and len(inputs[0]) == len(y) and output.requires_grad:
            # The edge, unlike the tensor, still means this output after an in-place activation.
            calls[layer] = inputs[0].detach(), get_gradient_edge(output)

    with ExitStack() as hooks:
        for layer in model.modules():
            if type(layer) in RULES and any(
                id(weight) in names for weight in layer.parameters(recurse=False)
            ):
                hooks.enter_context(layer.register_forward_hook(record))
        outputs = model(x)
    losses = torch.vmap(lambda output, target: loss(output[None], target[None]).sum())(outputs, y)
    gradients = torch.autograd.grad(losses.sum(), [edge for _, edge in calls.values()], allow_unused=True)
    squares: Squares = {}
    floats = 0
    with torch.no_grad():
        for (layer, (inputs, _)), gradient in zip(calls.items(), gradients, strict=True):
            if gradient is not None:
                floats = max(floats, gradient[0].numel(), inputs[0].numel())
                for attribute, square in RULES[type(layer)](layer, inputs, gradient).items():
                    if name := names.get(id(getattr(layer, attribute))):
                        squares[name] = square
    return squares, floats
