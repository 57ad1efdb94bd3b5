use std::collections::BTreeSet;
use std::ffi::CStr;

use warpfuse::{DType, Gelu, Graph, OutOfRange, Program, Result, Tensor, Value};
use warpfuse_sys as sys;

use crate::support::stream;

const X: [f32; 6] = [1.0, 2.0, 4.0, -3.0, 0.0, 6.0];
const ERROR: OutOfRange = OutOfRange::Error;

type Build = fn(&Graph, &Value) -> Value;

/// The elements that `build` makes of X as a matrix of two rows.
fn evaluate(build: Build) -> Result<Vec<f32>> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, &[None, Some(3)])?;
    graph.output("y", build(&graph, &x).astype(DType::F32))?;
    let program = Program::new(&graph)?;
    let inputs = [Tensor::new(&X, &[2, 3])?];
    let shape = program.output_shapes(&inputs)?.remove(0);
    let mut y = vec![0.0; shape.iter().product()];
    program.run(&stream("sim"), inputs, [Tensor::new_mut(&mut y, &shape)?])?;
    Ok(y)
}

fn assert_gives(cases: &[(&str, Build, &[f32])]) {
    for &(name, build, expected) in cases {
        let got = evaluate(build).unwrap_or_else(|error| panic!("{name}: {error}"));
        let close = got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(got.len() == expected.len() && close, "{name} gives {got:?}, not {expected:?}");
    }
}

/// Each method with its name. It applies to integers, which all of these ops take.
macro_rules! methods {
    ($arguments:tt: $($name:ident)*) => {
        [$((stringify!($name), (|_, x| x.$name $arguments) as Build)),*]
    };
}

fn by_name() -> Vec<(&'static str, Build)> {
    let unary = methods!(():
        abs negative sign sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan
        sinh cosh tanh asinh acosh atanh erf erfc floor ceil round trunc isnan isinf isfinite
        signbit bitwise_invert positive square reciprocal sigmoid relu silu logical_not
    );
    let binary = methods!((2):
        subtract multiply pow floor_divide remainder trunc_divide fmod maximum minimum equal
        not_equal less less_equal greater greater_equal divide atan2 hypot copysign bitwise_and
        bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift logaddexp logical_and
        logical_or logical_xor
    );
    let reductions = methods!((-1, false): sum prod max min mean any all argmax argmin);
    [&unary[..], &binary, &reductions, &[("add", |_, x| x + 2)]].concat()
}

fn indices(g: &Graph) -> Value {
    g.arange(2, -1, -2, DType::I64)
}

/// The ops with a C function of their own, with arguments that show if any two are swapped.
#[rustfmt::skip]
const SPECIAL: &[(&str, Build, &[f32])] = &[
    ("where", |_, x| x.greater(1).where_cond(x, 9), &[9., 2., 4., 9., 9., 6.]),
    ("astype", |_, x| (x * 0.75).astype(DType::I8), &[0., 1., 3., -2., 0., 4.]),
    ("bitcast", |_, x| x.bitcast(DType::I32) >> 23, &[127., 128., 129., -128., 0., 129.]),
    ("clip", |_, x| x.clip(0, 3), &[1., 2., 3., 0., 0., 3.]),
    ("gelu", |_, x| x.gelu(Gelu::Erf).select(1, 0), &[0.841345, -0.00405]),
    ("gelu", |_, x| x.gelu(Gelu::Tanh).select(1, 0), &[0.841192, -0.003637]),
    ("broadcast_to", |_, x| x.select(1, 0).broadcast_to([2, 2]), &[1., -3., 1., -3.]),
    ("reshape", |_, x| x.reshape([x.dim(1), x.dim(0)]).select(1, 0), &[1., 4., 0.]),
    ("expand_dims", |_, x| x.expand_dims(&[1]).select(2, 1), &[2., 0.]),
    ("squeeze", |_, x| x.expand_dims(&[0]).squeeze(&[0]).select(0, 0), &[1., 2., 4.]),
    ("permute_dims", |_, x| x.permute_dims(&[1, 0]), &[1., -3., 2., 0., 4., 6.]),
    ("slice", |_, x| x.slice(1, .., -2), &[4., 1., 6., -3.]),
    ("slice", |_, x| x.slice(1, 1..2, 1), &[2., 0.]),
    ("slice", |_, x| x.slice(1, ..-1, 1).slice(0, 1.., 1), &[-3., 0.]),
    ("select", |_, x| x.select(0, -1), &[-3., 0., 6.]),
    ("concat", |g, x| g.concat([x, &-x], 0).select(1, 0), &[1., -3., -1., 3.]),
    ("flip", |_, x| x.flip(..), &[6., 0., -3., 4., 2., 1.]),
    ("pad", |_, x| x.select(1, 0).pad(0, 1, 2, 7), &[7., 1., -3., 7., 7.]),
    ("tril", |_, x| x.tril(1), &[1., 2., 0., -3., 0., 6.]),
    ("triu", |_, x| x.triu(1), &[0., 2., 4., 0., 0., 6.]),
    ("cumulative_sum", |_, x| x.cumulative_sum(1, true), &[0., 1., 3., 7., 0., -3., -3., 3.]),
    ("cumulative_prod", |_, x| x.cumulative_prod(0, false), &[1., 2., 4., -3., 0., 24.]),
    ("var", |_, x| x.var(0, false, 1.0), &[8., 2., 2.]),
    ("std", |_, x| x.std([0], true, 0.0), &[2., 1., 1.]),
    ("softmax", |_, x| x.softmax(0).select(1, 1), &[0.880797, 0.119203]),
    ("log_softmax", |_, x| x.log_softmax(0).select(1, 1), &[-0.126928, -2.126928]),
    ("rms_norm", |_, x| x.rms_norm(0, Some(x), 2.0).select(1, 1), &[2., 0.]),
    ("layer_norm", |_, x| x.layer_norm(0, None, Some(x), 3.0).select(1, 1), &[2.5, -0.5]),
    ("matmul", |_, x| x.select(1, 0).matmul(x), &[10., 2., -14.]),
    ("linear", |_, x| x.linear(x.flip(0), None), &[21., 21., 45., 21.]),
    ("linear", |_, x| x.linear(x.flip(0), Some(&x.select(1, 0))), &[22., 18., 46., 18.]),
    ("arange", |g, _| g.arange(1, 6, 2, DType::I32), &[1., 3., 5.]),
    ("full", |g, x| g.full([x.dim(0)], 2.5, DType::I32), &[2., 2.]),
    ("uniform", |g, _| (g.uniform([4096], DType::F32, 1, 2).mean(.., false) * 10).round(), &[5.]),
    ("normal", |g, _| g.normal([4096], DType::F32, 1, 2).var(.., false, 0.0).round(), &[1.]),
    ("dropout", |g, _| g.full([256], 1, DType::F32).dropout(0.75, 1, 2).max(.., false), &[4.]),
    ("take", |g, x| x.take(indices(g), 1, ERROR), &[4., 1., 6., -3.]),
    ("take", |_, x| x.take(5, 1, OutOfRange::Clamp), &[4., 6.]),
    ("take", |_, x| x.take(5, 1, OutOfRange::Ignore), &[0., 0.]),
    ("take_along_axis", |_, x| x.take_along_axis(x.argmin(1, true), 1, ERROR), &[1., -3.]),
    ("dynamic_slice", |_, x| x.dynamic_slice(1, 1, 2, ERROR), &[2., 4., 0., 6.]),
    ("update_slice", |g, x| x.update_slice(g.full([1, 1], 9, DType::F32), 1, 2, ERROR),
     &[1., 2., 9., -3., 0., 9.]),
    ("scatter", |g, x| x.scatter(indices(g), 9, 1, true, ERROR), &[9., 2., 9., 9., 0., 9.]),
    ("scatter_add", |g, x| x.scatter_add(indices(g), 1, 1, ERROR), &[2., 2., 5., -2., 0., 7.]),
    ("assign", |g, x| x.assign(g.full([1, 2], 9, DType::F32), [(1, 1), (0, 2)], true, ERROR),
     &[1., 2., 4., 9., 0., 9.]),
];

#[test]
fn every_op_of_the_c_table_has_a_method() {
    // SAFETY: the names are static.
    let table: BTreeSet<&str> = unsafe {
        (0..sys::wf_op_count())
            .map(|i| CStr::from_ptr(sys::wf_op_name(i)).to_str().unwrap())
            .collect()
    };
    let _ = |x: &Value| x.update(0); // tested with the tensors, as it needs a mutable input
    let named = by_name().into_iter().map(|case| case.0);
    let ours = named.chain(SPECIAL.iter().map(|case| case.0)).chain(["update"]).collect();
    let unmatched: Vec<_> = table.symmetric_difference(&ours).collect();
    assert!(unmatched.is_empty(), "only one of the library and the crate has {unmatched:?}");
}

#[test]
fn the_library_takes_each_named_op() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::I32, &[Some(4)])?;
    by_name().into_iter().try_for_each(|(name, build)| graph.output(name, build(&graph, &x)))
}

#[test]
fn special_ops_pass_their_arguments_in_order() {
    assert_gives(SPECIAL);
}

#[test]
fn reductions_take_each_form_of_axes() {
    assert_gives(&[
        ("one", |_, x| x.sum(-1, false), &[7., 3.]),
        ("array", |_, x| x.max([0, 1], false), &[6.]),
        ("slice", |_, x| x.min(&[0][..], false), &[-3., 0., 4.]),
        ("none", |_, x| x.sum([], false), &X),
        ("all", |_, x| x.sum(.., false), &[10.]),
        ("keepdims", |_, x| x - x.max(1, true), &[-3., -2., 0., -9., -6., 0.]),
    ]);
}

#[test]
fn operators_take_values_and_numbers_on_either_side() {
    fn row(x: &Value) -> Value {
        x.select(0, 0).astype(DType::I32)
    }
    assert_gives(&[
        ("+", |_, x| 0.5 + row(x) + row(x), &[2.5, 4.5, 8.5]),
        ("-", |_, x| 10 - &row(x) - 1usize, &[8., 7., 5.]),
        ("*", |_, x| &row(x) * &row(x) * 0.5f32, &[0.5, 2., 8.]),
        ("/", |_, x| 1 / row(x), &[1., 0.5, 0.25]),
        ("%", |_, x| -row(x) % 3, &[2., 1., 2.]),
        ("&", |_, x| 6 & row(x), &[0., 2., 4.]),
        ("|", |_, x| row(x) | 2, &[3., 2., 6.]),
        ("^", |_, x| row(x).equal(2) ^ true, &[1., 0., 1.]),
        ("<<", |_, x| 1 << row(x), &[2., 4., 16.]),
        (">>", |_, x| row(x) >> 1, &[0., 1., 2.]),
        ("!", |_, x| !row(x), &[-2., -3., -5.]),
    ]);
}
