use std::ffi::c_void;
use std::mem;
use std::sync::Arc;

use warpfuse::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use warpfuse::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use warpfuse::{
    Buffer, Captured, DType, ErrorCode, Graph, OutOfRange, Program, Result, Stream, Tensor,
};

use crate::ordering::run;
use crate::support::{affine, assert_fails, stream};
use crate::{RTLD_NOW, assert_allocates_only_at_first, calls, dlopen, dlsym, load_driver};

type Slice = CudaSlice<f32>;

fn set_up(tracking: bool) -> Result<(Program, Arc<CudaStream>, Stream, [Slice; 2])> {
    load_driver();
    let context = CudaContext::new(0)?;
    if !tracking {
        // SAFETY: no kernel really runs.
        unsafe { context.disable_event_tracking() };
    }
    let cuda = context.new_stream()?;
    let slices = [cuda.alloc_zeros(9)?, cuda.alloc_zeros(9)?];
    Ok((affine(), cuda.clone(), Stream::from_cudarc(&cuda)?, slices))
}

fn capture<'s>(
    program: &Program,
    stream: &'s Stream,
    x: &Slice,
    y: &mut Slice,
) -> Result<Captured<'s>> {
    program.capture(stream, [Tensor::new(x, &[8])?], [Tensor::new_mut(y, &[8])?])
}

#[test]
fn a_call_takes_part_in_event_tracking_and_allocates_nothing() -> Result<()> {
    for (tracking, expected) in [(true, "wait a, launch a, record a"), (false, "launch a")] {
        let (program, _, a, [x, mut y]) = set_up(tracking)?;
        assert_allocates_only_at_first(|| run(&program, &a, &x, &mut y).unwrap());
        assert_eq!(calls([&a], || run(&program, &a, &x, &mut y).unwrap()), expected);
    }
    Ok(())
}

#[test]
fn the_stream_that_will_free_a_slice_waits_for_a_call_on_another() -> Result<()> {
    let (program, cuda, a, [x, mut y]) = set_up(true)?;
    let b = Stream::from_cudarc(&cuda.context().new_stream()?)?;
    let log = calls([&a, &b], || run(&program, &b, &x, &mut y).unwrap());
    assert!(log.starts_with("record a, wait b") && log.ends_with("record b, wait a"), "{log}");
    Ok(())
}

#[test]
fn slices_and_views_are_checked() -> Result<()> {
    let (program, cuda, a, [x, mut y]) = set_up(true)?;
    assert_fails(Tensor::new(&x, &[10]), ErrorCode::Shape, "has 9");
    assert_fails(Tensor::new(&x.slice(2..), &[8]), ErrorCode::Shape, "has 7");
    assert_fails(Tensor::new_mut(&mut y.slice_mut(..4), &[8]), ErrorCode::Shape, "has 4");
    assert_fails(run(&program, &stream("cuda"), &x, &mut y), ErrorCode::Device, "from_cudarc");
    assert_fails(
        Stream::from_cudarc(&cuda.context().per_thread_stream()),
        ErrorCode::Argument,
        "per-thread",
    );

    let schedule = |first| -> Result<String> {
        let plan =
            program.explain(a.device().name(), &[Tensor::new(&x.slice(first..), &[8])?], None)?;
        Ok(plan.kernels()[0].source()?.into())
    };
    assert_ne!(schedule(0)?, schedule(1)?, "a view's alignment makes no difference");
    Ok(())
}

#[test]
fn a_capture_holds_only_kernels_and_its_replay_is_tracked() -> Result<()> {
    let (program, cuda, a, [mut x, mut y]) = set_up(true)?;
    let mut graph = None;
    let log = calls([&a], || graph = Some(capture(&program, &a, &x, &mut y).unwrap()));
    assert_eq!(log, "wait a, begin, launch, end, record a", "other threads can reach a");

    cuda.memcpy_htod(&[1f32; 8], &mut x)?;
    let mut graph = graph.unwrap();
    let mut launch = || {
        graph
            .launch([Tensor::new(&x, &[8]).unwrap()], [Tensor::new_mut(&mut y, &[8]).unwrap()])
            .unwrap()
    };
    assert_allocates_only_at_first(&mut launch);
    assert_eq!(calls([&a], launch), "wait a, replay a, record a");
    assert_eq!(calls([&a], || drop(graph)), "record a, host waits a, free");
    assert_eq!(calls([&a], || a.poll().unwrap()), "destroy");
    Ok(())
}

#[test]
fn a_replays_bad_index_is_reported_once_through_the_callers_stream() -> Result<()> {
    let (_, cuda, a, [x, mut y]) = set_up(true)?;
    let graph = Graph::new()?;
    let table = graph.input("x", DType::F32, &[Some(8)])?;
    let indices = graph.input("i", DType::I32, &[Some(8)])?;
    graph.output("y", table.take(indices, 0, OutOfRange::Error))?;
    let (i, buffer) = (cuda.alloc_zeros::<i32>(8)?, Buffer::from_slice(&a, &[1])?);
    let mut inputs = [Tensor::new(&x, &[8])?, Tensor::new(&i, &[8])?];
    let mut outputs = [Tensor::new_mut(&mut y, &[8])?];
    // SAFETY: the stand-in is loaded, and the symbol has this type.
    unsafe {
        let function =
            dlsym(dlopen(c"libcuda.so".as_ptr(), RTLD_NOW), c"make_next_kernel_faulty".as_ptr());
        mem::transmute::<*mut c_void, extern "C" fn()>(function)();
    }
    let mut captured = Program::new(&graph)?.capture(&a, &mut inputs, &mut outputs)?;

    let reporters: [&dyn Fn() -> Result<()>; 3] =
        [&|| a.poll(), &|| a.synchronize(), &|| buffer.to_vec(&a).map(drop)];
    for report in reporters {
        captured.launch(&mut inputs, &mut outputs)?;
        assert_fails(report(), ErrorCode::Index, "take");
        report()?;
    }
    captured.launch(&mut inputs, &mut outputs)?;
    drop(captured);
    assert_fails(a.synchronize(), ErrorCode::Index, "take");
    a.synchronize()
}

#[test]
fn a_replay_needs_the_very_tensors_that_were_captured() -> Result<()> {
    let (program, cuda, a, [x, mut y]) = set_up(true)?;
    let (mut graph, other) = (capture(&program, &a, &x, &mut y)?, cuda.alloc_zeros::<f32>(8)?);
    let log = calls([&a], || {
        let mut refuses = |x: Result<Tensor>, text| {
            let result = graph.launch([x.unwrap()], [Tensor::new_mut(&mut y, &[8]).unwrap()]);
            assert_fails(result, ErrorCode::Argument, text);
        };
        refuses(Tensor::new(&other, &[8]), "input 0 is not the memory");
        refuses(Tensor::new(&x, &[4]), "captured as float32 of shape [8]");
        refuses(Tensor::strided(&x, &[8], &[1], 1), "offset 1");
    });
    assert!(!log.contains("replay"), "{log}");
    assert_fails(graph.launch([], []), ErrorCode::Argument, "had 2 tensors");
    let result = graph.launch([Tensor::new(&x, &[8])?], [Tensor::new(&y, &[8])?]);
    assert_fails(result, ErrorCode::Argument, "writes output 0");
    Ok(())
}

#[test]
fn a_capture_that_cannot_work_is_refused() -> Result<()> {
    let (program, cuda, a, [x, mut y]) = set_up(true)?;
    let default = Stream::from_cudarc(&cuda.context().default_stream())?;
    assert_fails(capture(&program, &default, &x, &mut y), ErrorCode::Argument, "new_stream");
    assert_fails(program.capture(&a, [Tensor::scalar(1)], []), ErrorCode::Device, "on the host");
    assert_fails(
        program.capture(&a, [Tensor::new(&x, &[8])?], []),
        ErrorCode::Argument,
        "1 output",
    );
    run(&program, &a, &x, &mut y)
}

#[test]
fn only_unsafe_code_records_into_a_capture_of_its_own() -> Result<()> {
    let (program, cuda, mut a, [x, mut y]) = set_up(false)?;
    let buffer = Buffer::from_slice(&a, &[1])?;
    cuda.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    assert_fails(run(&program, &a, &x, &mut y), ErrorCode::Argument, "being captured");
    assert_fails(buffer.to_vec(&a), ErrorCode::Argument, "being captured");
    // SAFETY: the graph is never launched.
    unsafe { a.allow_capture() };
    assert_eq!(calls([&a], || run(&program, &a, &x, &mut y).unwrap()), "launch a");
    cuda.end_capture(CUgraphInstantiate_flags(0))?;
    Ok(())
}
