"""Checks what the Rust example decoded against plain PyTorch. Usage: check.py FOLDER

PyTorch reads all the decoded tokens at once, in float64 and with no cache, and must choose the same
next token at every step. By induction it would decode the same sequence; and if one step differs,
the later ones still tell a near tie from a wrong model.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

EPSILON = 1e-5
ROPE_BASE = 10000.0
# The logits are about 1 in size, and the example computes them in float32.
LOGIT_TOLERANCE = 1e-4


def rotate(x: torch.Tensor) -> torch.Tensor:
    steps, half = x.shape[-2], x.shape[-1] // 2
    frequency = ROPE_BASE ** -(torch.arange(half, dtype=x.dtype) / half)
    angle = torch.outer(torch.arange(steps, dtype=x.dtype), frequency)
    turned = torch.complex(x[..., :half], x[..., half:]) * torch.exp(1j * angle)
    return torch.cat([turned.real, turned.imag], -1)


def llama(weights: dict[str, torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
    def norm(x: torch.Tensor, name: str) -> torch.Tensor:
        return F.rms_norm(x, x.shape[-1:], weights[name], EPSILON)

    def linear(x: torch.Tensor, name: str) -> torch.Tensor:
        return F.linear(x, weights[name])

    def heads(x: torch.Tensor, name: str) -> torch.Tensor:
        return linear(x, name).unflatten(-1, (-1, weights["0.keys"].shape[-1])).transpose(0, 1)

    x = weights["embedding"][tokens]
    for i in range(sum(name.endswith(".keys") for name in weights)):
        h = norm(x, f"{i}.attention_norm")
        q, k, v = (heads(h, f"{i}.{part}") for part in "qkv")
        h = F.scaled_dot_product_attention(rotate(q), rotate(k), v, is_causal=True, enable_gqa=True)
        x = x + linear(h.transpose(0, 1).flatten(1), f"{i}.out")
        h = norm(x, f"{i}.feed_forward_norm")
        x = x + linear(F.silu(linear(h, f"{i}.gate")) * linear(h, f"{i}.up"), f"{i}.down")
    return linear(norm(x, "norm"), "head")


def main(folder: Path) -> bool:
    run = json.loads((folder / "run.json").read_text())
    tensors = {
        name: torch.from_numpy(np.fromfile(folder / f"{name}.bin", "<f4")).reshape(shape).double()
        for name, shape in run["shapes"].items()
    }
    tokens = torch.tensor(run["tokens"])
    logits = llama(tensors, tokens[:-1])

    agree = logits.argmax(-1) == tokens[1:]
    error = float((logits - tensors["logits"]).abs().max())
    best = logits.topk(2).values
    margins = best[:, 0] - best[:, 1]
    print(f"{int(agree.sum())} of {len(agree)} tokens match PyTorch")
    print(f"largest error in a logit {error:.1e}; smallest winning margin {margins.min():.1e}")
    for step in (~agree).nonzero().flatten().tolist():
        print(f"step {step}: PyTorch prefers {logits[step].argmax()}, by {margins[step]:.1e}")
    return bool(agree.all()) and error < LOGIT_TOLERANCE


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: check.py FOLDER")
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
