import pytest
import torch
from support import new_agent
from torch import nn

from lifelong.agent.meter import Meter
from lifelong.agent.networks.network import Network, architecture_for
from lifelong.agent.runtime import Runtime
from lifelong.agent.training.engine import train


@pytest.mark.parametrize("bf16", [False, True])
def test_training_flops_equal_a_hand_count_with_a_depthwise_convolution(bf16):
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.Conv2d(8, 8, 3, stride=2, padding=1, groups=8),
        nn.Flatten(),
        nn.Linear(200, 4),
    )
    runtime, steps, rows = Runtime(bf16=bf16), 3, 5

    def loss_of(x):
        with runtime.autocast():
            return network(x).float().square().mean()

    with runtime.meter.phase("training"):
        batches = iter(torch.ones(steps, rows, 3, 10, 10))
        train(loss_of, batches, [torch.optim.SGD(network.parameters(), 1e-3)], steps, runtime)
    dense, depthwise, linear = 100 * 8 * 3 * 9, 25 * 8 * 9, 200 * 4
    # Forward, weight gradient and input gradient; the first layer's input needs no gradient.
    assert runtime.meter.flops["training"] == 2 * steps * rows * (2 * dense + 3 * depthwise + 3 * linear)


def test_the_default_network_has_the_hand_counted_size_and_cost():
    settings = new_agent(preset="default").settings
    network, runtime = Network(architecture_for((3, 32, 32), settings)), Runtime()
    with runtime.meter.phase("evaluation"):
        runtime.features(network, torch.zeros(130, 3, 32, 32))
    layers = [(31, 3 * 4 * 24), (31, 24 * 9 * 64), (15, 64 * 9 * 64), (15, 64 * 9 * 128)]
    layers += [(7, 128 * 9 * 128), (7, 128 * 9 * 128), (3, 128 * 9 * 128)]
    assert runtime.meter.flops["evaluation"] == 2 * 130 * sum(side**2 * weights for side, weights in layers)
    batch_norms = 2 * 2 * (64 + 128 + 128)
    assert sum(p.numel() for p in network.parameters()) == sum(weights for _, weights in layers) + batch_norms


def test_an_inner_phase_is_not_charged_to_the_outer(monkeypatch):
    monkeypatch.setattr("time.perf_counter", iter([0, 1, 3, 7, 15]).__next__)
    meter = Meter()
    with meter.phase("outer"), meter.phase("inner"):
        pass
    assert meter.seconds == {"outer": 2 + 8, "inner": 4}
