"""nvFuser's description of strides.

`stride_order[axis]` counts from the innermost axis in memory, which has 0. `contiguity` lists the
axes from the outermost in memory, with None for one that is broadcast or expanded.
"""

from collections.abc import Sequence

import warpfuse as wf


def memory_order(stride_order: Sequence[int], rank: int) -> list[int]:
    """The axes, outermost first. An empty `stride_order` is row-major."""
    if not stride_order:
        return list(range(rank))
    places = [place + rank if place < 0 else place for place in stride_order]
    if sorted(places) != list(range(rank)):
        raise wf.Error(
            f"stride_order={list(stride_order)} must hold each of 0 to {rank - 1} once",
            wf.ErrorCode.SHAPE,
        )
    return sorted(range(rank), key=lambda axis: -places[axis])


def _check_ranks(sizes: Sequence[int], strides: Sequence[int]) -> None:
    if len(sizes) != len(strides):
        raise wf.Error(
            f"sizes={list(sizes)} and strides={list(strides)} must be equally long",
            wf.ErrorCode.SHAPE,
        )


def compute_contiguity(sizes: Sequence[int], strides: Sequence[int]) -> list[bool | None]:
    """For each axis, whether it starts where the next one that is not broadcast ends."""
    _check_ranks(sizes, strides)
    flags: list[bool | None] = []
    dense = 1
    for size, stride in zip(reversed(sizes), reversed(strides), strict=True):
        if size == 1 or stride == 0:
            flags.append(None)
        else:
            flags.append(stride == dense)
            dense = stride * size
    return flags[::-1]


def compute_tensor_descriptor(
    sizes: Sequence[int], strides: Sequence[int]
) -> tuple[list[bool | None], list[int]]:
    """The `contiguity` and `stride_order` of a tensor. An axis of stride 0 keeps its place."""
    _check_ranks(sizes, strides)
    axes = range(len(sizes))
    strided = iter(sorted((axis for axis in axes if strides[axis]), key=lambda a: -strides[a]))
    order = [next(strided) if strides[axis] else axis for axis in axes]
    contiguity = compute_contiguity([sizes[a] for a in order], [strides[a] for a in order])
    return contiguity, [order[::-1].index(axis) for axis in axes]
