"""An ensemble of TARNets. Every tensor's first axis is the member, so ensembles can be cut and joined."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from lifelong.agent.networks.network import MOST_DEVIATIONS, Architecture, column_statistics
from lifelong.agent.networks.stacked import Stacked
from lifelong.agent.records import Expert, TaskRecord
from lifelong.agent.runtime import Runtime
from lifelong.streams.seeds import owned_randomness
from lifelong.streams.task import Examples

FOLDS = 5
WIDTH, HEAD_WIDTH = 32, 16
PREDICTION_BATCH = 4096
State = dict[str, Tensor]


def folds_of(rows: Examples) -> Tensor:
    """Member `m` never trains on the outcomes of fold `m % FOLDS`."""
    return rows.rank_in_class() % FOLDS


class Calibration(nn.Module):
    """A stretch and a shift for each value. Few rows can set these where they could not set the weights."""

    stretch: Tensor
    shift: Tensor

    def __init__(self, members: int, values: int) -> None:
        super().__init__()
        self.register_buffer("stretch", torch.zeros(members, values))
        self.register_buffer("shift", torch.zeros(members, values))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, 1 + self.stretch)


class Trunk(nn.Module):
    """The representation that all arms share."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, members: int, inputs: int) -> None:
        super().__init__()
        self.architecture = Architecture(family="tarnet", shape=(inputs,), widths=(members, WIDTH))
        self.first, self.second = Stacked(members, inputs, WIDTH), Stacked(members, WIDTH, WIDTH)
        self.calibration = Calibration(members, inputs)
        self.register_buffer("mean", torch.zeros(members, inputs))
        self.register_buffer("deviation", torch.ones(members, inputs))

    def forward(self, x: Tensor) -> Tensor:
        x = ((x - self.mean[:, None]) / self.deviation[:, None]).nan_to_num().transpose(0, 1)
        hidden = functional.silu(self.first(self.calibration(x.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS))))
        return functional.silu(self.second(hidden))


class Arm(nn.Module):
    def __init__(self, members: int) -> None:
        super().__init__()
        self.hidden, self.output = Stacked(members, WIDTH, HEAD_WIDTH), Stacked(members, HEAD_WIDTH, 1)
        self.calibration = Calibration(members, 1)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.calibration(self.output(functional.silu(self.hidden(features))))
        return output


class Tarnet(nn.Module):
    """`share` weighs the members. `noise` is each one's mean squared error, in units of its `scale`."""

    offset: Tensor
    scale: Tensor
    is_binary: Tensor
    share: Tensor
    noise: Tensor

    def __init__(self, members: int, inputs: int, arms: int) -> None:
        super().__init__()
        self.trunk, self.arms = Trunk(members, inputs), nn.ModuleList(Arm(members) for _ in range(arms))
        for name in ("offset", "scale", "is_binary", "share", "noise"):
            self.register_buffer(name, torch.ones(members))

    @classmethod
    def new(cls, rows: Examples, arms: int, members: int) -> "Tarnet":
        assert rows.outcome is not None
        model, outcome = cls(members, rows.x.shape[1], arms), rows.outcome
        for arm in model.arms:  # Arms start alike, so that their order cannot matter.
            arm.load_state_dict(model.arms[0].state_dict())
        mean, deviation = column_statistics(rows.x)
        # Scaled to unit variance, a rare yes-or-no column would pay least for its weights.
        is_flag = ((rows.x == 0) | (rows.x == 1) | rows.x.isnan()).all(0)
        model.trunk.mean[:], model.trunk.deviation[:] = mean, torch.where(is_flag, 1, deviation)
        is_binary = len(outcome.unique()) == 2
        model.is_binary[:] = is_binary
        model.offset[:] = outcome.min() if is_binary else outcome.mean()
        model.scale[:] = float(outcome.max() - outcome.min() if is_binary else outcome.std(correction=0)) or 1
        return model

    @classmethod
    def of_state(cls, state: Mapping[str, Tensor]) -> "Tarnet":
        arms = sum(name.endswith("output.bias") for name in state)
        with owned_randomness(0):
            model = cls(len(state["share"]), state["trunk.mean"].shape[1], arms)
        model.load_state_dict(state)
        return model

    @classmethod
    def of(cls, expert: Expert, task: TaskRecord) -> "Tarnet":
        return cls.of_state({f"trunk.{name}": t for name, t in expert.tensors.items()} | task.under("head"))

    def members(self, chosen: Tensor) -> "Tarnet":
        return self.of_state({name: tensor[chosen] for name, tensor in self.state_dict().items()})

    def relabelled(self, heads: Sequence[int]) -> "Tarnet":
        """A copy whose arm `a` has this model's head `heads[a]`."""
        state = {name: t for name, t in self.state_dict().items() if not name.startswith("arms.")}
        for arm, head in enumerate(heads):
            state |= self.arms[head].state_dict(prefix=f"arms.{arm}.")
        return self.of_state(state)

    def heads(self, features: Tensor) -> Tensor:
        return torch.cat([arm(features) for arm in self.arms], 2)

    def forward(self, x: Tensor) -> Tensor:
        """Rows × members × arms: standardised outcomes, or log odds."""
        return self.heads(self.trunk(x))

    def outcomes(self, x: Tensor, runtime: Runtime) -> Tensor:
        """Rows × members × arms, in the outcome's own units."""
        with torch.no_grad(), runtime.meter.count():
            raw = torch.cat([self(part) for part in x.split(PREDICTION_BATCH)]).double()
        linked = torch.where(self.is_binary[:, None] > 0, raw.sigmoid(), raw)
        return linked * self.scale[:, None] + self.offset[:, None]

    def predict(self, x: Tensor, runtime: Runtime, folds: Tensor | None = None) -> Tensor:
        """Rows × arms. A row with a fold is answered only by the members that held it out; -1 is none."""
        weights = self.share.double().expand(len(x), -1)
        if folds is not None:
            weights = weights * (
                (torch.arange(len(self.share)) % FOLDS == folds[:, None]) | (folds[:, None] < 0)
            )
        return (self.outcomes(x, runtime) * (weights / weights.sum(1, keepdim=True))[:, :, None]).sum(1)

    def losses(self, raw: Tensor, arms: Tensor, outcome: Tensor) -> Tensor:
        """Rows × members: the factual squared error, or the log loss."""
        factual = raw.gather(2, arms[:, None, None].expand(-1, raw.shape[1], 1))[:, :, 0]
        target = ((outcome[:, None] - self.offset) / self.scale).float()
        return torch.where(
            self.is_binary > 0, functional.softplus(factual) - target * factual, (factual - target) ** 2
        )


def joined(first: Tarnet, second: Tarnet) -> Tarnet:
    other = second.state_dict()
    return Tarnet.of_state({name: torch.cat([t, other[name]]) for name, t in first.state_dict().items()})
