"""Random mixes of views, writes and ops that stay with PyTorch, which try the order of the steps.

All values are small whole numbers, so results are exact. WARPFUSE_RANDOM_PROGRAMS sets the count.
"""

import os
import random

import pytest
import torch

from compiling import compile_for, each_device, outcome

PROGRAMS = int(os.environ.get("WARPFUSE_RANDOM_PROGRAMS", "8"))
STEPS = 14

# Each takes square matrices and gives one. Clamps keep the values small.
VIEWS = ["{a}.t()", "{a}[:]", "{a}[None].squeeze(0)"]
READS = [
    "({a} + {b}).clamp(-9, 9)",
    "({a} * {b}).clamp(-9, 9)",
    "({a} @ {b}).clamp(-9, 9)",
    "{a}.clamp(-2, 2) @ {b}.sign()",
    "{a}.clone()",
    "{a}.flip(0)",
    "{a}.double().float()",
    "({a}.double() - {b}[0]).float()",
    "{a} - {b}.clamp(-1, 1).sum(1, keepdim=True)",
    "{a} + {b}.diagonal()",
    "{a}.cumsum(1).clamp(-9, 9)",
    "torch.cat([{a}[1:], {b}[:1]])",
    "torch.where({a} > {b}, {a}, 1.0)",
    "torch.full_like({a}, 2)",
    "{a}[rows]",
]
WRITES = [
    "{a}.add_(1)",
    "{a}.copy_({b}.clone())",
    "{a}.sub_({b}.sign())",
    "{a}[1:].neg_()",
    "{a}[:, 0] = {b}[1].clone()",
    "{a}[rows[:2]] = {b}[:2] * 2",
    "{a}.fill_(3)",
    "{a}[-1].zero_()",
]


def random_source(rng, training):
    """In training only the state `s` and its views are written, and no gradient needs them."""
    values, writable, lines = ["x", "y", "s"], ["s"] if training else ["x", "y", "s"], []
    for step in range(STEPS):
        a, b = rng.choice(values), rng.choice(values)
        kind = rng.choices([VIEWS, READS, WRITES], [2, 5, 3])[0]
        if kind is WRITES:
            lines.append(rng.choice(kind).format(a=rng.choice(writable), b=f"{b}.detach()"))
            continue
        values.append(f"v{step}")
        if not training or (kind is VIEWS and a in writable):
            writable.append(values[-1])
        elif kind is READS:
            a, b = (f"({each} + 1)" if each in writable else each for each in (a, b))
        lines.append(f"{values[-1]} = {rng.choice(kind).format(a=a, b=b)}")
    results = ", ".join(f"{each} * 1" for each in rng.sample(values, 3) + values[-2:])
    return "\n    ".join(["def program(x, y, s, rows):", *lines, f"return {results}"])


@each_device
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_random_program_gives_eagers_results_and_leaves_its_inputs(seed, device):
    rng, training, dynamic = random.Random(seed), seed % 2 == 1, seed % 4 >= 2
    source, scope = random_source(rng, training), {"torch": torch}
    exec(source, scope)
    program = scope["program"]
    compiled = compile_for(device, program, dynamic=dynamic)
    transposed = [rng.random() < 0.3 for _ in range(3)]

    torch.manual_seed(seed)
    for side in (4, 7) if dynamic else (4,):
        matrices = torch.randint(-3, 4, (3, side, side), dtype=torch.float32, device=device)
        x, y, s = ((m.t() if t else m).clone() for m, t in zip(matrices, transposed, strict=True))
        inputs = x.requires_grad_(training), y.requires_grad_(training), s
        rows = torch.randperm(side, device=device)
        got, expected = (outcome(each, (*inputs, rows)) for each in (compiled, program))
        torch.testing.assert_close(got, expected, rtol=0, atol=0, msg=f"{{}}\n{source}".format)
