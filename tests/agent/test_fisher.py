from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from lifelong import InputError, diagonal_fisher
from lifelong.agent.networks.network import Network, architecture_for
from lifelong.agent.settings import AgentSettings


def naive(model, x, y, loss=functional.cross_entropy):
    model = deepcopy(model).eval()
    total = {name: torch.zeros_like(p) for name, p in model.named_parameters() if p.requires_grad}
    for row in range(len(x)):
        model.zero_grad()
        loss(model(x[row : row + 1]), y[row : row + 1]).sum().backward()
        for name, p in model.named_parameters():
            if p.grad is not None:
                total[name] += p.grad**2 / len(x)
    return total


def assert_same(found, expected, tolerance=1e-9):
    assert found.keys() == expected.keys() and any(entries.any() for entries in expected.values())
    for name in expected:
        assert (found[name] - expected[name]).norm() <= tolerance * expected[name].norm() + 1e-25, name


def forward_sizes(model):
    sizes = []
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    return sizes


@given(
    st.sampled_from([1, 3, (1, 4), (2, 3)]),
    st.integers(1, 2),
    st.sampled_from([0, 1, (2, 0)]),
    st.integers(1, 2),
    st.sampled_from([1, 2, 4]),
    st.sampled_from(["zeros", "reflect"]),
    st.integers(1, 9),
    st.sampled_from([1, 4]),
)
def test_any_convolution_is_batched_and_equals_the_loop(
    kernel, stride, padding, dilation, groups, mode, chunk, pool
):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(4, 8, kernel, stride, padding, dilation, groups, padding_mode=mode),
        nn.MaxPool2d(pool, ceil_mode=True),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Flatten(),
        nn.LazyLinear(3),
    ).double()
    x, y = torch.randn(7, 4, 9, 10).double(), torch.arange(7) % 3
    model(x)
    expected, sizes = naive(model, x, y), forward_sizes(model)
    assert_same(diagonal_fisher(model, (x, y), chunk=chunk), expected)
    assert sum(sizes) == 7 + 2 * 3, "each row once, after a trial of three rows both ways"


class Awkward(nn.Module):
    """Embeddings, recurrence, attention, samples on the second axis, and weights used twice or not at all."""

    def __init__(self):
        super().__init__()
        self.embed, self.recur = nn.Embedding(5, 6), nn.GRU(6, 6, batch_first=True)
        self.attend = nn.TransformerEncoderLayer(6, 2, 8)
        self.twice, self.tied, self.tokens, self.unused = (nn.Linear(6, 6) for _ in range(4))
        self.scale = nn.Parameter(torch.ones(6))

    def forward(self, x):
        x = self.attend(self.recur(self.embed(x))[0].transpose(0, 1)).transpose(0, 1)
        x = self.twice(self.twice(self.tokens(x).tanh()).tanh()).mean(1)
        return self.tied(x * self.scale).tanh() @ self.tied.weight


@pytest.mark.parametrize("length", [3, 4])
def test_any_layers_equal_the_loop(length):
    torch.manual_seed(0)
    model, x, y = Awkward().double(), torch.randint(5, (8, length)), torch.arange(8) % 6
    assert_same(diagonal_fisher(model, (x, y), chunk=4), naive(model, x, y))


def test_batch_norm_without_running_statistics_still_sees_one_sample_at_a_time():
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(2, track_running_stats=False)
    model = nn.Sequential(nn.Conv2d(1, 2, 2, bias=False), norm, nn.Flatten(), nn.Linear(18, 2)).double()
    x, y = torch.randn(6, 1, 4, 4).double(), torch.arange(6) % 2
    assert_same(diagonal_fisher(model, (x, y)), naive(model, x, y))


@pytest.mark.parametrize(
    "loss",
    [
        nn.CrossEntropyLoss(torch.tensor([1.0, 5.0, 2.0]).double()),
        nn.CrossEntropyLoss(reduction="none", label_smoothing=0.1),
        nn.MultiMarginLoss(),
        lambda outputs, labels: outputs[0, labels.item()].abs(),
    ],
)
def test_any_loss_equals_the_loop(loss):
    torch.manual_seed(0)
    model, x, y = nn.Linear(4, 3).double(), torch.randn(9, 4).double(), torch.arange(9) % 3
    assert_same(diagonal_fisher(model, (x, y), loss), naive(model, x, y, loss))


def test_linear_regression_has_its_closed_form():
    torch.manual_seed(0)
    model, x, y = nn.Linear(5, 1).double(), torch.randn(50, 5).double(), torch.randn(50, 1).double()
    squared = (model(x) - y).detach() ** 2
    found = diagonal_fisher(model, (x, y), lambda outputs, targets: (outputs - targets) ** 2 / 2)
    assert_same(found, {"weight": (squared * x**2).mean(0, keepdim=True), "bias": squared.mean(0)})


def test_the_default_network_equals_the_loop_and_is_left_as_it_was():
    torch.manual_seed(0)
    model = Network(architecture_for((3, 16, 16), AgentSettings(preset="fast"))).train()
    x, y = torch.rand(10, 3, 16, 16), torch.arange(10)
    expected, before, sizes = naive(model, x, y), deepcopy(model.state_dict()), forward_sizes(model)
    dataset = TensorDataset(x, y)
    for data in ((x, y), (x.numpy(), y.numpy()), dataset, DataLoader(dataset, batch_size=3)):
        assert_same(diagonal_fisher(model, data, chunk=4), expected, 1e-4)
    assert max(sizes) == 4 and sum(sizes) == 4 * (10 + 6)
    assert model.training and all(p.grad is None for p in model.parameters())
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())


def test_no_samples_or_no_parameters_are_explained():
    with pytest.raises(InputError, match="one sample"):
        diagonal_fisher(nn.Linear(2, 2), [])
    with pytest.raises(InputError, match="no parameter"):
        diagonal_fisher(nn.ReLU(), (torch.ones(1, 2), torch.zeros(1)))


def test_arrays_and_outputs_in_a_dictionary_equal_the_loop():
    class Named(nn.Linear):
        def forward(self, x):
            return {"logits": super().forward(x)}

    def loss(outputs, y):
        return functional.cross_entropy(outputs["logits"], y)

    torch.manual_seed(0)
    model, x, y = Named(4, 3), torch.randn(6, 4), torch.arange(6) % 3
    found = diagonal_fisher(model, (x.double().numpy(), y.numpy()), loss)
    assert_same(found, naive(model, x, y, loss), 1e-5)


def test_a_layer_used_twice_is_exact_when_the_first_rows_have_no_gradient():
    def loss(outputs, weights):
        return (outputs.square().sum(1) * weights).sum()

    torch.manual_seed(0)
    layer = nn.Linear(4, 4).double()
    model, x, weights = (
        nn.Sequential(layer, nn.Tanh(), layer),
        torch.randn(8, 4).double(),
        torch.arange(8) // 4,
    )
    assert_same(diagonal_fisher(model, (x, weights), loss), naive(model, x, weights, loss))
