use warpfuse::{DType, Device, ErrorCode, Graph, Options, OutOfRange, Program, Result, Tensor};

use crate::support::{affine, assert_fails, stream};

#[test]
fn an_op_that_fails_reports_its_own_line_and_leaves_the_graph_usable() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, &[Some(3)])?;
    let wrong = [(x.softmax(2), line!()), (&x + x.pad(0, 1, 0, 0), line!()), (!&x, line!())];
    for (value, line) in wrong {
        let error = graph.output("y", (1.0 - value.exp()).sum(.., false)).unwrap_err();
        assert!(error.to_string().contains(&format!("(at {}:{line}:", file!())), "{error}");
        assert_eq!(value.dtype().unwrap_err().message(), error.message());
    }
    graph.output("y", x)?;
    assert_eq!(graph.outputs()?.len(), 1);
    Ok(())
}

#[test]
fn debug_forms_are_for_people() -> Result<()> {
    let x = Graph::new()?.input("x", DType::F32, &[None, Some(3)])?;
    assert_eq!(format!("{x:?}"), "Value(float32[?, 3])");

    let wrong = x.softmax(2);
    let error = wrong.dtype().unwrap_err();
    assert_eq!(format!("{error:?}"), format!("[Shape] {error}"));
    assert_eq!(format!("{wrong:?}"), format!("Value([Shape] {error})"));
    Ok(())
}

#[test]
fn what_c_cannot_express_is_refused() -> Result<()> {
    let graph = Graph::new()?;
    assert_fails(graph.input("a\0b", DType::F32, &[]), ErrorCode::Argument, "NUL");
    assert_fails(graph.input("x", DType::F32, &[Some(usize::MAX)]), ErrorCode::Limit, "2^63");
    assert_fails(graph.constant(usize::MAX).check(), ErrorCode::Limit, "2^63");
    Ok(())
}

#[test]
fn the_librarys_errors_keep_their_codes() -> Result<()> {
    let (graph, other) = (Graph::new()?, Graph::new()?);
    let x = graph.input("x", DType::F32, &[None])?;
    assert_fails(other.output("x", &x), ErrorCode::Argument, "another graph");
    assert_fails(x.bitcast(DType::I8).check(), ErrorCode::DType, "bitcast");
    assert_fails(Device::open("abacus"), ErrorCode::Argument, "abacus");
    assert_fails(Options::new()?.set("speed", 11), ErrorCode::Argument, "speed");

    let (sim, mut y) = (stream("sim"), [0f32; 2]);
    let result =
        affine().run(&sim, [Tensor::new(&[0i32; 2], &[2])?], [Tensor::new_mut(&mut y, &[2])?]);
    assert_fails(result, ErrorCode::DType, "int32");
    assert_fails(affine().run(&sim, [], []), ErrorCode::Argument, "has 1 input, and");

    graph.output("y", x.take(graph.input("i", DType::I32, &[])?, 0, OutOfRange::Error))?;
    let inputs = [Tensor::new(&[0f32; 2], &[2])?, Tensor::new(&[7], &[])?];
    let result = Program::new(&graph)?.run(&sim, inputs, [Tensor::new_mut(&mut y, &[])?]);
    assert_fails(result, ErrorCode::Index, "7");
    Ok(())
}
