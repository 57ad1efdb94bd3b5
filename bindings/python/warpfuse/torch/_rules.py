"""The table of the ATen ops that warpfuse takes, and what a rule for one is given."""

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import fx

import warpfuse as wf

from ._nodes import example, operand, tensors

aten: Any = torch.ops.aten
prims: Any = torch.ops.prims

HALVES = (torch.float16, torch.bfloat16)
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default)  # the factors come last
CASTS = (aten._to_copy.default, prims.convert_element_type.default)


class Unsupported(Exception):
    """Leaves a node to PyTorch. The message is the reason in the report."""


class Trait(enum.Flag):
    NONE = 0
    VIEW = enum.auto()  # its result shares the memory of its first operand
    FILL = enum.auto()  # it reads no memory
    SHAPING = enum.auto()  # its integer arguments decide a shape
    LIKE = enum.auto()  # of its first operand it needs only the shape
    RANDOM = enum.auto()  # it takes `stream=`, a seed and an offset
    MOVING = enum.auto()  # it does no arithmetic, and so may have fp8 operands


@dataclasses.dataclass(frozen=True)
class Op:
    """The node that a rule is applied to."""

    node: fx.Node
    graph: wf.Graph

    @property
    def dtype(self) -> torch.dtype:
        """That of the first result."""
        return tensors(self.node)[0].dtype

    @property
    def compute_dtype(self) -> torch.dtype:
        return torch.float32 if self.dtype in HALVES + FP8 else self.dtype

    def example(self, position: int = 0) -> Any:
        """The fake tensor for an operand."""
        return example(operand(self.node, position))

    def lift(self, x: Any) -> wf.Value:
        return x if isinstance(x, wf.Value) else self.graph.constant(x)


@dataclasses.dataclass(frozen=True)
class Rule:
    # Takes an Op and then the node's arguments, with a Value for each tensor and symbolic number.
    lower: Callable[..., Any]
    traits: Trait


RULES: dict[Any, Rule] = {}

_Lower = TypeVar("_Lower", bound=Callable[..., Any])


def rule(*targets: Any, traits: Trait = Trait.NONE) -> Callable[[_Lower], _Lower]:
    def register(lower: _Lower) -> _Lower:
        RULES.update(dict.fromkeys(targets, Rule(lower, traits)))
        return lower

    return register


def has_trait(node: fx.Node, trait: Trait) -> bool:
    return node.target in RULES and trait in RULES[node.target].traits


def torch_dtype(x: wf.Value) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, x.dtype.name)
    return dtype


def convert(x: wf.Value, dtype: torch.dtype, *, largest: float = math.inf) -> wf.Value:
    """A cast by PyTorch's rules, which differ from warpfuse's in three places. `largest` bounds the
    magnitudes in x."""
    source = torch_dtype(x)
    if source != dtype and dtype in HALVES + FP8:
        x = x.astype(wf.float32)  # a wider source rounds twice
        if dtype == torch.float8_e4m3fn and largest > _LAST_TO_ROUND_TO_E4M3:
            x = wf.where(abs(x) > _LAST_TO_ROUND_TO_E4M3, float("nan"), x)
    elif source.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
        x = x.astype(wf.int64)  # and from there it wraps
    return x.astype(dtype)


# Halfway from the largest float8_e4m3fn, 448, to the next step. PyTorch gives NaN above it.
_LAST_TO_ROUND_TO_E4M3 = 464.0
