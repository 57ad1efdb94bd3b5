"""Times a bfloat16 training step under eager PyTorch, Inductor and the warpfuse backend.

The models are Hugging Face's, from configs, with random weights and no dropout. Nothing is
downloaded. Each contender has a process of its own with empty caches, and its first loss and
gradients are checked against eager PyTorch's.

examples:
  models.py
  models.py bert --tiny --device cpu --peers eager
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from math import isqrt

import torch
import transformers
from warpfuse.torch import Report

import command_line

# A model, and what makes the keyword arguments for one call, on PyTorch's default device.
Made = tuple[torch.nn.Module, Callable[[], dict[str, torch.Tensor]]]


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    heads: int
    hidden: int  # the width inside the MLP
    vocabulary: int
    batch: int
    length: int


TINY = Sizes(layers=2, width=32, heads=4, hidden=48, vocabulary=50, batch=2, length=9)
LARGE = Sizes(layers=4, width=4096, heads=32, hidden=14336, vocabulary=32000, batch=2, length=2048)


def _common(sizes: Sizes) -> dict[str, int]:
    return {
        "num_hidden_layers": sizes.layers,
        "hidden_size": sizes.width,
        "num_attention_heads": sizes.heads,
        "intermediate_size": sizes.hidden,
    }


def _with_text(model: torch.nn.Module, sizes: Sizes) -> Made:
    def make_batch() -> dict[str, torch.Tensor]:
        tokens = torch.randint(sizes.vocabulary, (sizes.batch, sizes.length))
        return {"input_ids": tokens, "labels": tokens.clone()}

    return model, make_batch


def llama(sizes: Sizes) -> Made:
    config = transformers.LlamaConfig(
        **_common(sizes),
        num_key_value_heads=max(2, sizes.heads // 4),
        vocab_size=sizes.vocabulary,
        max_position_embeddings=sizes.length,
        use_cache=False,
    )
    return _with_text(transformers.LlamaForCausalLM(config), sizes)


def gpt2(sizes: Sizes) -> Made:
    config = transformers.GPT2Config(
        n_layer=sizes.layers,
        n_embd=sizes.width,
        n_head=sizes.heads,
        n_inner=sizes.hidden,
        n_positions=sizes.length,
        vocab_size=sizes.vocabulary,
        bos_token_id=0,
        eos_token_id=0,
        resid_pdrop=0.0,
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        use_cache=False,
    )
    model = transformers.GPT2LMHeadModel(config)
    model.loss_type = "ForCausalLM"  # it would log that it guesses this, and so break the graph
    return _with_text(model, sizes)


def bert(sizes: Sizes) -> Made:
    config = transformers.BertConfig(
        **_common(sizes),
        vocab_size=sizes.vocabulary,
        max_position_embeddings=sizes.length,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    return _with_text(transformers.BertForMaskedLM(config), sizes)


def vit(sizes: Sizes) -> Made:
    patch, classes = 4, 10
    side = patch * isqrt(sizes.length)
    config = transformers.ViTConfig(
        **_common(sizes),
        image_size=side,
        patch_size=patch,
        num_labels=classes,
        problem_type="single_label_classification",
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )

    def make_batch() -> dict[str, torch.Tensor]:
        images = torch.randn(sizes.batch, 3, side, side)
        return {"pixel_values": images, "labels": torch.randint(classes, (sizes.batch,))}

    return transformers.ViTForImageClassification(config), make_batch


MODELS = {make.__name__: make for make in (llama, gpt2, bert, vit)}

PEERS = ("eager", "inductor")
WARM_UP_STEPS, TIMED_STEPS = 3, 20
# Of the loss, and of the gradient's length. Roundings to bfloat16, of up to 2^-8, pile up over the
# layers, and a wrong kernel costs far more.
MOST_ERROR = 0.05


@dataclass(frozen=True)
class Measurement:
    step_seconds: float  # the median, for the forward pass, the backward pass and SGD
    compile_seconds: float  # what the first step takes beyond that
    peak_bytes: int | None  # of PyTorch's allocator, on a GPU
    error: float
    report: str


def loss_and_gradients(
    call: Callable[..., object], model: torch.nn.Module, batch: dict[str, torch.Tensor]
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    loss = call(**batch).loss
    return loss.detach(), torch.autograd.grad(loss, list(model.parameters()))


def distance(got: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> float:
    """Relative, with each side taken as one vector."""
    pairs = list(zip(got, expected, strict=True))
    apart = sum((a.float() - b.float()).square().sum() for a, b in pairs)
    return float(apart / sum(b.float().square().sum() for _, b in pairs)) ** 0.5


def measure(contender: str, name: str, sizes: Sizes, device: str) -> Measurement:
    torch.manual_seed(0)
    with torch.device(device):
        model, make_batch = MODELS[name](sizes)
        batch = {k: x.bfloat16() if x.is_floating_point() else x for k, x in make_batch().items()}
    model.bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    call = (
        model if contender == "eager" else torch.compile(model, backend=contender, fullgraph=True)
    )
    on_gpu = device == "cuda"

    def now() -> float:
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def step() -> float:
        start = now()
        call(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return now() - start

    # This also starts PyTorch's libraries, which is no part of a compile.
    expected_loss, expected = loss_and_gradients(model, model, batch)
    start = now()
    with Report() as report:
        loss, gradients = loss_and_gradients(call, model, batch)
    first_seconds = now() - start
    errors = distance([loss], [expected_loss]), distance(gradients, expected)
    del gradients, expected
    if not all(error <= MOST_ERROR for error in errors):
        raise AssertionError(f"{contender}: the loss and the gradients are off by {errors}")

    for _ in range(WARM_UP_STEPS):
        step()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    seconds = statistics.median(step() for _ in range(TIMED_STEPS))
    peak = torch.cuda.max_memory_allocated() if on_gpu else None
    return Measurement(seconds, max(0, first_seconds - seconds), peak, max(errors), str(report))


def measure_cold(folder: str, *arguments: object) -> Measurement:
    for cache in ("WARPFUSE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[cache] = os.path.join(folder, cache)
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    return measure(*arguments)


def in_new_process(*arguments: object) -> Measurement:
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(measure_cold, folder, *arguments).result()


def row(contender: str, found: Measurement) -> str:
    peak = "-" if found.peak_bytes is None else f"{found.peak_bytes / 2**20:.0f}"
    times = f"{found.step_seconds * 1e3:10.2f}{found.compile_seconds:11.1f}"
    return f"{contender:<10}{times}{peak:>10}{found.error:9.4f}"


def ratios(ours: Measurement, theirs: Measurement) -> str:
    parts = {"step": "step_seconds", "compile": "compile_seconds", "peak memory": "peak_bytes"}
    pairs = {label: (getattr(ours, key), getattr(theirs, key)) for label, key in parts.items()}
    return ", ".join(f"{label} {a / b:.3f}" for label, (a, b) in pairs.items() if b)


def main(arguments: Sequence[str]) -> None:
    parser = command_line.make_parser(__doc__)
    parser.add_argument("model", nargs="?", choices=MODELS, default="llama")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--tiny", action="store_true", help="a size that only tries the script")
    options = parser.parse_args(arguments)
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU; try --tiny --device cpu")

    sizes = TINY if options.tiny else LARGE
    place = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"{options.model} on {place}, {sizes}")
    print(f"{'':10}{'step ms':>10}{'compile s':>11}{'peak MiB':>10}{'error':>9}", flush=True)
    found = {}
    for contender in ["warpfuse", *options.peers]:
        found[contender] = in_new_process(contender, options.model, sizes, options.device)
        print(row(contender, found[contender]), flush=True)
    if "inductor" in found:
        print(f"warpfuse over inductor: {ratios(found['warpfuse'], found['inductor'])}")
    print(found["warpfuse"].report)


if __name__ == "__main__":
    main(sys.argv[1:])
