"""Reshapes, permutations, slices and concatenations, alone and in chains."""

import re

import numpy as np
import pytest
import warpfuse as wf

from layouts import lay_out
from numerics import BF16, F32, assert_same, normal, whole

# Each takes the namespace, NumPy's or warpfuse's, and a [4, 6, 16] array.
VIEWS = {
    "flatten": lambda xp, x: xp.reshape(x, (-1,)),
    "split_axis": lambda xp, x: xp.reshape(x, (4, 6, 2, 8)),
    "regroup_with_no_common_factor": lambda xp, x: xp.reshape(x, (6, 4, 16)),
    "reshape_by_own_sizes": lambda xp, x: xp.reshape(x, (x.shape[0] * x.shape[1], x.shape[2])),
    "permute": lambda xp, x: xp.permute_dims(x, (2, 0, 1)),
    "permute_then_flatten": lambda xp, x: xp.reshape(xp.permute_dims(x, (1, 2, 0)), (-1, 3)),
    "reshape_permute_reshape": lambda xp, x: xp.reshape(xp.reshape(x, (32, 12)).T, (8, 48)),
    "expand_and_squeeze": lambda xp, x: xp.squeeze(xp.expand_dims(x, axis=1)[:1], axis=0),
    "broadcast": lambda xp, x: xp.broadcast_to(x[:, :1], (2, 4, 5, 16)),
    "slice_off_alignment": lambda xp, x: x[..., 1:9],
    "slice_every_axis": lambda xp, x: x[1:, 2:-1, 8:],
    "slice_with_steps": lambda xp, x: x[::2, 1::3, ::5],
    "slice_backwards": lambda xp, x: x[::-1, 4:0:-2, ::-1],
    "slice_past_the_ends": lambda xp, x: x[-9:9, :100],
    "slice_to_nothing": lambda xp, x: x[:, 4:2],
    "slice_of_slice": lambda xp, x: x[..., 2:][..., ::2][..., 1:-1],
    "slice_of_flattened": lambda xp, x: xp.reshape(x, (-1,))[5:-7:3],
    "select": lambda xp, x: x[2, :, -1],
    "select_one_element": lambda xp, x: x[3, 5, 15],
    "neighbours": lambda xp, x: x[..., 1:] - x[..., :-1],
    "plus_own_transpose": lambda xp, x: x[0, :, :6] + x[0, :, :6].T,
    "concat_rows": lambda xp, x: xp.concat([x, -x[:1]], axis=0),
    "concat_uneven_columns": lambda xp, x: xp.concat([x[..., :3], x * 2, x[..., 5:6]], axis=-1),
    "concat_one_piece": lambda xp, x: xp.concat([x], axis=1),
    "concat_of_concats": lambda xp, x: xp.concat([xp.concat([x, -x], axis=1), x[:, :1]], axis=1),
    "slice_across_a_seam": lambda xp, x: xp.concat([x, -x], axis=-1)[..., 11:25:2],
    "reshape_across_a_seam": lambda xp, x: xp.reshape(xp.concat([x, -x[:, :1]], axis=1), (7, -1)),
    "interleave": lambda xp, x: xp.reshape(
        xp.concat([-x[..., 1::2, None], x[..., ::2, None]], axis=-1), x.shape
    ),
}
each_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)


@each_view
@pytest.mark.parametrize("layout", ["dense", "transposed"])
def test_a_view_fuses_with_its_producer_and_consumer(runner, view, layout):
    x = lay_out(normal(4, 6, 16), layout)
    function = runner.jit(lambda x: view(wf, x + 1) * 2)
    want = view(np, x + 1) * 2
    assert_same(function(x), want)
    assert len(function.families) == min(want.size, 1)


@each_view
def test_a_view_may_be_reduced(runner, view):
    x = whole(4, 6, 16)

    def program(xp, x):
        y = view(xp, x)
        return xp.sum(y, axis=-1 if y.ndim else None)

    assert_same(runner.run(lambda x: program(wf, x), x), program(np, x))


@each_view
def test_a_view_may_follow_a_reduction(runner, view):
    x = whole(4, 6, 16)

    def program(xp, x):
        return view(xp, x - xp.sum(x, axis=-1, keepdims=True))

    assert_same(runner.run(lambda x: program(wf, x), x), program(np, x))


def test_views_follow_the_sizes_of_each_call(runner):
    def program(xp, x):
        half = x.shape[1] // 2
        return xp.reshape(xp.concat([x[:, half:], x[:, :half]], axis=1), (-1,))[1:]

    function = runner.jit(lambda x: program(wf, x))
    for shape in [(3, 16), (5, 7), (2, 1)]:
        x = normal(*shape)
        assert_same(function(x), program(np, x))


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("dtype", [F32, BF16, np.int8, np.bool_], ids=lambda d: np.dtype(d).name)
def test_flipped_rows_move_as_whole_vectors(runner, dtype):
    def program(x, y):
        y[:, ::-1] = x
        return x[:, ::-1]

    x, y = lay_out(whole(5, 96).astype(dtype)), lay_out(np.zeros((5, 96), dtype))
    function = runner.jit(program)
    assert_same(function(x, y), x[:, ::-1])
    assert_same(y, x[:, ::-1])
    for kernel in function.plan.kernels:
        widths = re.findall(r"move .* x(\d+)", kernel.ir["tidy"])
        assert set(widths) == {str(16 // np.dtype(dtype).itemsize)}


def test_concat_promotes_its_pieces(runner):
    a, b = normal(3, 8, dtype=BF16), normal(3, 5)
    got = runner.run(lambda a, b: wf.concat([a, b], axis=1), a, b)
    assert_same(got, np.concat([a.astype(F32), b], axis=1))


def test_concat_skips_an_empty_piece(runner):
    a = normal(4, 128)
    assert_same(runner.run(lambda a, e: wf.concat([2 * a, e], axis=-1), a, normal(4, 0)), 2 * a)


def test_merging_a_broadcast_axis_makes_no_misaligned_vector(runner):
    def program(xp, x):
        y = xp.reshape(xp.broadcast_to(x[:, None], (640, 3, 2)), (640, 2, 3))
        return xp.reshape(xp.permute_dims(y, (1, 0, 2)), (1280, 3))

    x = normal(640, 2)
    assert_same(runner.run(lambda x: program(wf, x), x), program(np, x))


def test_a_reduction_sees_through_a_reshape_that_adds_unit_axes(runner):
    def program(xp, x):
        return xp.sum(xp.reshape(x, (1, x.shape[0], x.shape[1], 1, 3, 3)), axis=(0, 2, 3, 4))

    x = whole(2, 2, 9)
    assert_same(runner.run(lambda x: program(wf, x), x), program(np, x))


@pytest.mark.parametrize("shape", [(7, 11), (7, 11, 5)])
def test_a_chain_of_uneven_reshapes_keeps_its_indices_small(runner, shape):
    """Each step copies the whole index into every coordinate."""

    def shuffle(xp, x):
        for _ in range(24):
            x = xp.reshape(x.T, x.shape)
        return x

    x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    function = runner.jit(lambda x: (x + 1, shuffle(wf, x)))
    for got, want in zip(function(x), (x + 1, shuffle(np, x)), strict=True):
        assert_same(got, want)
    assert all(len(kernel.source) < 10_000 for kernel in function.plan.kernels)


def test_threads_past_the_end_of_a_sparse_slice_do_not_overflow(runner):
    repeats = 2**24 + 1
    step = 7 * repeats + 3

    def sample(x):
        return wf.reshape(wf.broadcast_to(x[:, None], (7, repeats, 11)), -1)[::step]

    x = np.arange(77, dtype=np.int32).reshape(7, 11)
    positions = np.arange(0, 77 * repeats, step)
    assert_same(runner.run(sample, x), x[positions // (11 * repeats), positions % 11])


def test_the_offsets_and_strides_of_many_slices_fit_in_a_kernels_parameters(runner):
    def taps(x):
        return sum(x[i : 3 * i : i, i + 200 : 3 * i + 600 : i + 200] for i in range(1, 101))

    x = np.arange(300 * 901, dtype=np.int32).reshape(300, 901)
    function = runner.jit(taps)
    assert_same(function(x), taps(x))
    (kernel,) = function.plan.kernels
    parameters = kernel.source.partition(kernel.name + "(")[2].partition(")")[0]
    assert 0 < parameters.count(",") < 256


def test_a_far_slice_of_an_uneven_reshape_does_not_overflow_its_indices(runner):
    rows = 1_000_003

    def program(xp, x, w):
        return xp.reshape(x.T, (-1,))[rows - 3 : rows + 4][:, None] * w

    x, w = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2), np.ones(5001, np.float32)
    assert_same(runner.run(lambda x, w: program(wf, x, w), x, w), program(np, x, w))
