"""Compiled training computes what plain training does, or does not run. CI runs this on the oldest torch too."""

import pytest
import torch
from helpers import batch_of, random_pairs, small_network

from sltunet_fairseq.nn import layers
from sltunet_fairseq.nn.compiling import Compilation
from sltunet_fairseq.nn.dropout import dropped_relu, masks_from_torch
from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def forgotten_graphs():
    yield
    torch.compiler.reset()


def setting(device="cpu"):
    network, objective = small_network(decoder_layers=1).train().to(device), Objective(ObjectiveConfig())
    return network, objective, [batch_of(random_pairs(count, seed=count), 128).to(device) for count in (3, 7, 2)]


def gradients(network, objective, batch):
    torch.manual_seed(3)
    weights = dict(network.named_parameters())
    found = torch.autograd.grad(objective(network, batch).total, list(weights.values()))
    return dict(zip(weights, found, strict=True))


@pytest.mark.parametrize("device", DEVICES)
def test_every_gradient_equals_the_plain_one_with_dropout_on(device):
    network, objective, batches = setting(device)
    with masks_from_torch():
        plain = [gradients(network, objective, batch) for batch in batches]
        Compilation(network, objective, "fp32")._apply({"fallback_random": True})
        for index, batch in enumerate(batches):
            with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
                torch.testing.assert_close(gradients(network, objective, batch), plain[index], atol=1e-5, rtol=1e-3)
    assert all(gradient.any() for gradient in plain[0].values())


@pytest.mark.parametrize("device", DEVICES)
def test_the_checked_code_trains_every_weight_and_leaves_no_trace(device):
    network, objective, batches = setting(device)
    state = torch.get_rng_state()
    assert Compilation(network, objective, "fp32").start(batches[0], batches[1]) is None
    assert torch.equal(torch.get_rng_state(), state)
    assert all(weight.grad is None for weight in network.parameters())
    assert "forward" in vars(network.decoder.layers[0].feed_forward)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert all(gradient.any() for gradient in gradients(network, objective, batches[2]).values())


def test_a_compiler_that_loses_a_gradient_is_caught(monkeypatch):
    def faulty(x, rate):
        return dropped_relu(x.detach() if torch.compiler.is_compiling() else x, rate)

    monkeypatch.setattr(layers, "dropped_relu", faulty)
    compile_quickly = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, options: compile_quickly(function, backend="eager"))
    network, objective, batches = setting()
    assert "differs from the plain one" in Compilation(network, objective, "fp32").start(*batches[:2])
    assert all(gradient.any() for gradient in gradients(network, objective, batches[2]).values())


def test_a_failure_in_the_backward_pass_is_met_once(monkeypatch):
    class Failing(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())

        @staticmethod
        def backward(context, gradient):
            failures.append(gradient)
            raise RuntimeError("no kernel for this\nmany more lines")

    failures = []
    monkeypatch.setattr(torch, "compile", lambda function, options: lambda *given: Failing.apply(function(*given)))
    network, objective, batches = setting()
    assert Compilation(network, objective, "fp32").start(*batches[:2]) == "compiling failed (no kernel for this)"
    gradients(network, objective, batches[2])
    assert len(failures) == 1
