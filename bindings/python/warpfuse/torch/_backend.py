"""From Dynamo's graph to a Python function that calls warpfuse programs and PyTorch ops in turn."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd

from .._errors import Error
from ._assembly import assemble
from ._decompositions import decompositions
from ._grouping import Group, group
from ._partition import partition
from ._products import choose_products
from ._programs import Programs
from ._report import Summary, note_run
from ._rewrites import detach_shapes, hoist_updates, seed_random_ops, skip_unread_operands
from ._settings import Settings
from ._support import claim


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    /,
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """What `torch.compile` calls for backend="warpfuse". It may be passed in place of that name.

    `options` may hold "device", "schedule" and "math", as `warpfuse.jit` takes them, and any of
    the library's options by key. "matmuls" says which of those warpfuse runs: "auto", the default,
    for those that gain from fusing, "always" or "never".
    """
    if mode is not None:
        raise Error(f"torch.compile: the warpfuse backend has no mode {mode!r}; leave mode= out")
    compiler = functools.partial(_compile, Settings(options or {}))
    return aot_autograd(
        fw_compiler=compiler,
        bw_compiler=compiler,
        partition_fn=partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, example_inputs)


def _compile(
    settings: Settings, module: fx.GraphModule, _example_inputs: Sequence[Any]
) -> Callable[[list[Any]], Any]:
    """Compiles one graph of ATen ops: a forward, a backward or an inference graph."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    detach_shapes(graph)
    hoist_updates(graph)
    claimed, reasons = claim(graph)
    skip_unread_operands(graph, claimed)
    seed_random_ops(graph, claimed)
    with Programs(settings) as programs:
        products, left = choose_products(graph, claimed, settings, programs)
        steps = group(graph, claimed, products)
        forward = assemble(module, steps, programs)
    reasons |= left
    summary = Summary(
        programs=sum(isinstance(step, Group) for step in steps),
        fallbacks=[(str(node.target), reasons[node]) for node in graph.nodes if node in reasons],
    )

    def run(arguments: list[Any]) -> Any:
        note_run(summary)
        return forward(arguments)

    # AOTAutograd then passes one list, and emptying it lets saved tensors go after their last use.
    vars(run)["_boxed_call"] = True
    return run
