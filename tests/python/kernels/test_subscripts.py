"""x[key] and x[key] = value, against the same lines in NumPy."""

import numpy as np
import pytest
import warpfuse as wf

from agreeing import as_in_numpy, expect, expect_out_of_range
from layouts import lay_out
from numerics import BF16, I32, assert_same, whole
from subscripts import draw_key

SHAPES = [(4, 5, 3, 6), (7,), (3, 4), (2, 5, 4)]
SEEDS = 160
COMPILED_SEEDS = 8  # NVRTC takes longer than all the rest


def ramp(*shape):
    return lay_out(np.arange(np.prod(shape), dtype=I32).reshape(shape))


def drawn_keys(runner, part):
    for seed in range(part, SEEDS, len(SHAPES)):
        if seed >= COMPILED_SEEDS:
            runner.compile_for = ()
        yield ramp(*SHAPES[part]), draw_key(seed, SHAPES[part])


@pytest.mark.parametrize("part", range(len(SHAPES)))
def test_any_key_reads_as_in_numpy(runner, part):
    for x, drawn in drawn_keys(runner, part):
        as_in_numpy(runner, lambda x, *rest, key=drawn.key: x[key(rest)], x, *drawn.arguments)


@pytest.mark.parametrize("part", range(len(SHAPES)))
def test_any_key_writes_as_in_numpy(runner, part):
    for x, drawn in drawn_keys(runner, part):

        def program(x, values, *rest, key=drawn.key):
            x[key(rest)] = values

        shape = x[drawn.key(drawn.arguments)].shape
        values = np.asarray(-1 - np.arange(np.prod(shape, dtype=int)).reshape(shape))
        as_in_numpy(runner, program, x, values, *drawn.arguments)


def add_to_rows(x, at):
    x[at] += 10 * x[0]


def write_twice_and_read(x, at):
    x[1:3] = -1
    x[at, 2] = x[2, :3] - at
    return x[::-1] * 2


def shift_down(x, at):
    x[1:] = x[:-1]


def swap_rows(x, at):
    x[at] = x[at[::-1]]


def write_after_a_whole_update(x, at):
    x[...] = x * 2
    x[at[0]] = 0


def read_before_writing(x, at):
    old = x[at] + x[0]
    x[:, 1::2] = 7
    return old


def broadcast_and_drop_leading_axes(x, at):
    x[at, None, :2] = x[None, None, :1, 3:5]
    x[0] = 2.75


def mask_elements(x, at):
    x[x % 3 == 0] = -1


def mask_rows(x, at):
    x[x[:, 0] > 10] = x[0]


def mask_beside_other_items(x, at):
    x[1:3, x[0] % 2 == 1] = at[0]


def write_to_an_intermediate(x, at):
    y = x * 2
    before = y + 1
    y[at, 1:] = 0
    y[-1] += 5
    y[y == 2] = 3
    return y - before


def write_to_a_gathered_copy(x, at):
    y = x[at]
    y[0] = -1
    return y


def write_to_a_view_of_a_temporary(x, at):
    y = (x + 1).T
    y[at] = 0
    return y


@pytest.mark.parametrize(
    "program",
    [
        add_to_rows,
        write_twice_and_read,
        shift_down,
        swap_rows,
        write_after_a_whole_update,
        read_before_writing,
        broadcast_and_drop_leading_axes,
        mask_elements,
        mask_rows,
        mask_beside_other_items,
        write_to_an_intermediate,
        write_to_a_gathered_copy,
        write_to_a_view_of_a_temporary,
    ],
)
def test_statements_agree_with_numpy(runner, program):
    as_in_numpy(runner, program, ramp(5, 6), np.array([3, 0, 3]))


def test_a_new_tensor_can_be_filled_in_parts(runner):
    def program(xp, v):
        y = xp.zeros((8, 4), dtype=v.dtype)
        y[2:5] = v
        y[:, -1] = 9
        return y

    expect(runner, lambda v: program(wf, v), [whole(3, 4)], program(np, whole(3, 4)))


def test_slices_follow_the_sizes_of_each_call(runner):
    def program(x):
        x[-3:, 4::-2] = 0
        x[x.shape[0] // 2 :: 2, -100:100] = -1

    function = runner.jit(program)
    for shape in [(9, 7), (2, 3), (1, 1), (0, 4)]:
        got, want = ramp(*shape), ramp(*shape)
        function(got)
        program(want)
        assert_same(got, want)


def test_several_index_tensors_are_one_gather(runner):
    rows, columns = np.array([[0], [-1], [2]]), np.array([5, -6], np.int8)
    function = as_in_numpy(runner, lambda x, i, j: x[i, j] + 1, ramp(4, 6, 8), rows, columns)
    assert (function.families, function.plan.scratch_bytes) == (["pointwise"], 0)


def write(x, i, j):
    x[i, j] = 0


@pytest.mark.parametrize("program", [lambda x, i, j: x[i, j], write], ids=["read", "write"])
@pytest.mark.parametrize("bad", [np.array([1, 6]), np.array(6), 6], ids=repr)
def test_each_index_is_checked_against_its_own_axis(runner, program, bad):
    arguments = ramp(4, 6), np.array([0, 1]), bad
    expect_out_of_range(runner, program, arguments, "index 6 is out of range for an axis of size 6")


def append(cache, new, pos):
    cache[:, pos : pos + new.shape[1]] = new


def look_back(cache, new, pos):
    return cache[:, pos : pos + new.shape[1]]


@pytest.mark.parametrize("program", [append, look_back])
@pytest.mark.parametrize("pos", [7, np.array(7)], ids=repr)
def test_a_moving_slice_must_fit(runner, program, pos):
    arguments = ramp(2, 9), ramp(2, 3), pos
    expect_out_of_range(runner, program, arguments, "from index 7 runs off an axis of size 9")


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
def test_a_new_position_neither_traces_nor_compiles(runner, passed):
    traces = []

    def step(cache, new, pos):
        traces.append(None)
        append(cache, new, pos)
        cache[:, pos - 1] = 0
        return cache[:, pos - 2 : pos + 1] + cache[:, pos, None]

    function, new = runner.jit(step), -ramp(2, 3)
    got, want = ramp(2, 40), ramp(2, 40)
    results = [function(got, new, passed(2))]
    runner.compile_for, before = (), wf.stats()
    results += [function(got, new, passed(pos)) for pos in [5, 16, 37]]
    assert (len(traces), wf.stats().compiles) == (1, before.compiles)
    for pos, result in zip([2, 5, 16, 37], results, strict=True):
        assert_same(result, step(want, new, pos))
    assert_same(got, want)


def test_rope_and_appending_to_two_caches_is_one_kernel_at_any_length(runner):
    def decode(xp, q, k, v, cos, sin, keys, values, pos):
        count, half = q.shape[2], q.shape[3] // 2

        def rope(x):
            wide = x.astype("float32")
            turned = xp.concat([-wide[..., half:], wide[..., :half]], axis=-1)
            return (wide * cos[pos : pos + count] + turned * sin[pos : pos + count]).astype(x.dtype)

        keys[:, :, pos : pos + count] = rope(k)
        values[:, :, pos : pos + count] = v
        return rope(q)

    def cost(length):
        q, k, v = (whole(2, 3, 2, 32, dtype=BF16, seed=seed) for seed in range(3))
        tables = [whole(length, 32, seed=seed) for seed in range(2)]
        got, want = ([lay_out(whole(2, 3, length, 32, dtype=BF16)) for _ in "kv"] for _ in "gw")
        function, pos = runner.jit(lambda *given: decode(wf, *given)), np.array(5, I32)
        got.append(function(q, k, v, *tables, *got, pos))
        want.append(decode(np, q, k, v, *tables, *want, pos))
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours, theirs)
        return [kernel.bytes for kernel in function.plan.kernels], function.plan.scratch_bytes

    short, long = cost(8), cost(300)
    assert short == long
    assert (len(short[0]), short[1]) == (1, 0)
