use std::path::Path;

use warpfuse::{
    DType, ErrorCode, Graph, Options, Program, Prototype, Result, Size, SizeRange, Tensor,
};

use crate::support::{affine, assert_fails, stream};

#[test]
fn a_plan_shows_the_pinned_schedule_and_every_stage() -> Result<()> {
    let graph = Graph::new()?;
    graph.output("y", graph.input("x", DType::BF16, &[None, None])?.softmax(-1))?;
    let x = [Tensor::placeholder(DType::BF16, &[64, 2048])?];
    let options = Options::new()?.schedule("threads", 64)?.schedule_kernel(0, "vector", 4)?;
    let plan = Program::with_options(&graph, &options)?.explain("sm_90a", &x, Some(&x))?;

    let [kernel] = plan.kernels()[..] else { panic!("{plan}") };
    assert!(kernel.schedule()?.contains(&("vector", "4")), "{plan}");
    assert_eq!((kernel.family()?, kernel.threads()?, kernel.bytes()?), ("row", 64, 64 * 2048 * 4));
    assert!(plan.to_string().contains(kernel.name()?) && plan.scratch_size() == 0);
    assert!(kernel.source()?.contains("__global__"));
    assert_ne!(kernel.ir(kernel.passes()?[0])?, "");
    assert_fails(kernel.ir("nonsense"), ErrorCode::Argument, "nonsense");

    let bulk = Options::new()?.schedule("buffering", "pipelined")?.schedule("load", "bulk")?;
    let result = Program::with_options(&graph, &bulk)?.explain("sm_80", &x, None);
    assert_fails(result, ErrorCode::Schedule, "bulk");
    assert!(Options::keys().any(|(key, help)| key == "math" && help.contains("precise")));
    Ok(())
}

#[test]
fn text_keeps_a_graphs_ports() -> Result<()> {
    let graph = Graph::new()?;
    let state = graph.input("état", DType::F16, &[None, Some(3)])?;
    graph.output("new", state.update(&state * graph.scalar_input("rate", DType::F64)?)?)?;

    let again: Graph = Program::new(&graph)?.graph()?.to_text()?.parse()?;
    let [state, rate] = &again.inputs()?[..] else { panic!("{again:?}") };
    assert_eq!((&*state.name, state.value.dtype()?), ("état", DType::F16));
    assert_eq!(state.value.shape()?, [None, Some(3)]);
    assert!(state.update.is_some() && rate.update.is_none() && rate.value.is_number()?);
    assert_eq!(again.outputs()?[0].name, "new");
    assert!("not a graph".parse::<Graph>().is_err());
    Ok(())
}

#[test]
fn a_saved_program_runs_just_the_prepared_sizes() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, &[None])?;
    graph.output("y", (x * graph.scalar_input("scale", DType::F64)?).sum(0, false))?;
    let program = Program::with_options(&graph, &Options::new()?.set("compile", "never")?)?;
    let inputs = [Prototype::tensor(DType::F32, &[Size::Range(0)]), Prototype::scalar(DType::F64)];
    program.prepare("sim", &inputs, &[SizeRange::new(2..=8).step_by(3)])?;
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaled_sum.wf");
    program.save(&path)?;

    let sim = stream("sim");
    // SAFETY: `save` has just written the file.
    let loaded = unsafe { Program::load(&path, Some(sim.device())) }?;
    let sum = |len| -> Result<f32> {
        let (x, mut y) = (vec![1f32; len], [0.0]);
        let inputs = [Tensor::new(&x, &[len])?, Tensor::scalar(0.5)];
        loaded.run(&sim, inputs, [Tensor::new_mut(&mut y, &[])?])?;
        Ok(y[0])
    };
    assert_eq!([sum(2)?, sum(5)?, sum(8)?], [1.0, 2.5, 4.0]);
    assert_fails(sum(5000), ErrorCode::Unprepared, "5000");
    Ok(())
}

#[test]
fn a_damaged_or_missing_file_is_an_error() -> Result<()> {
    let bytes = affine().to_bytes()?;
    // SAFETY: neither is a forgery.
    unsafe {
        assert_fails(Program::from_bytes(&bytes[..bytes.len() - 1], None), ErrorCode::File, "");
        assert_fails(Program::load("no/such/file", None), ErrorCode::File, "no/such/file");
    }
    Ok(())
}

#[test]
fn a_timed_call_is_counted() -> Result<()> {
    let (sim, mut y, before) = (stream("sim"), [0f32], warpfuse::stats());
    let time = sim.time(|| {
        affine().run(&sim, [Tensor::new(&[1f32], &[1])?], [Tensor::new_mut(&mut y, &[1])?])
    })?;
    assert!(!time.is_zero() && warpfuse::stats().launches > before.launches);
    assert_eq!((sim.device().name(), sim.device().target()), ("sim", "sm_90a"));
    sim.synchronize().and(sim.poll())
}
