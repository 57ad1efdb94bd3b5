"""A training step under torch.compile, and the report of what stayed with PyTorch."""

import torch
import warpfuse.torch

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Linear(64, 256), torch.nn.LayerNorm(256), torch.nn.GELU(), torch.nn.Linear(256, 10)
).to(device)
x, labels = torch.randn(32, 64, device=device), torch.randint(10, (32,), device=device)


def loss_of(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(model(x), labels)


compiled = torch.compile(loss_of, backend="warpfuse")
parameters = list(model.parameters())
with warpfuse.torch.Report() as report:
    loss = compiled(x, labels)
    gradients = torch.autograd.grad(loss, parameters)
print(report)

torch.testing.assert_close(gradients, torch.autograd.grad(loss_of(x, labels), parameters))
print(f"loss {loss.item():.4f}; each gradient matches eager PyTorch's")
