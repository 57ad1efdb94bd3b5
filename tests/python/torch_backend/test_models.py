"""Hugging Face models with random weights, trained beside eager copies of themselves."""

import copy

import pytest
import torch
from warpfuse.torch import Report

from compiling import MATMULS, compile_for, each_device

pytest.importorskip("transformers")

from models import MODELS, TINY, Measurement, Sizes, distance, ratios

STEPS = 20
REAL = Sizes(layers=1, width=1024, heads=16, hidden=4096, vocabulary=8192, batch=2, length=256)
LEFT_TO_PYTORCH = {*MATMULS, "aten.embedding_dense_backward.default"}
LACKING = ("warpfuse has no attention", "warpfuse has no convolution")


def train_both(name, sizes, device):
    torch.manual_seed(0)
    with torch.device(device):
        eager, make_batch = MODELS[name](sizes)
    model = copy.deepcopy(eager)
    compiled = compile_for(device, model, simulate=False)
    # At the same rate a wide model learns its batches at once, and its gradients are then noise.
    rate = 0.05 * (TINY.width / sizes.width) ** 2
    optimizers = [torch.optim.SGD(each.parameters(), lr=rate) for each in (model, eager)]
    losses = []
    with torch.device(device):
        batches = [make_batch() for _ in range(2)]
    with Report() as report:
        for step in range(STEPS):
            loss, expected = (each(**batches[step % 2]).loss for each in (compiled, eager))
            (loss + expected).backward()
            torch.testing.assert_close(loss, expected, rtol=1e-4, atol=1e-5)
            gradients = [{n: p.grad for n, p in m.named_parameters()} for m in (model, eager)]
            largest = max(float(each.abs().max()) for each in gradients[1].values())
            torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4 * largest)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.item())
    assert losses[-2] < losses[0]
    left = {each.op for each in report.fallbacks if each.reason not in LACKING}
    assert report.programs and left <= LEFT_TO_PYTORCH, str(report)


@each_device
@pytest.mark.parametrize("name", MODELS)
def test_a_tiny_model_matches_eager_in_loss_and_gradients(name, device):
    train_both(name, TINY, device)


@pytest.mark.gpu
@pytest.mark.parametrize("name", MODELS)
def test_a_layer_of_real_size_matches_eager_in_loss_and_gradients(name):
    train_both(name, REAL, "cuda")


def test_the_benchmark_measures_errors_and_ratios():
    expected = [torch.tensor([3.0]), torch.tensor([0.0, 4.0])]
    assert distance([expected[0], torch.tensor([1.0, 4.0])], expected) == pytest.approx(0.2)
    ours, theirs = Measurement(1, 3, None, 0, ""), Measurement(2, 12, None, 0, "")
    assert ratios(ours, theirs) == "step 0.500, compile 0.250"
