use warpfuse::{Buffer, ErrorCode, Program, Result, StorageMut, Stream, Tensor};

use crate::support::{affine, assert_fails, stream};
use crate::{assert_allocates_only_at_first, calls, load_driver};

pub fn run<S: StorageMut>(program: &Program, stream: &Stream, x: &S, y: &mut S) -> Result<()> {
    program.run(stream, [Tensor::new(x, &[8])?], [Tensor::new_mut(y, &[8])?])
}

fn set_up() -> (Program, Stream, Stream, [Buffer<f32>; 3]) {
    load_driver();
    let (a, b) = (stream("cuda"), stream("cuda"));
    let buffers = [(); 3].map(|()| Buffer::zeroed(&a, 8).unwrap());
    (affine(), a, b, buffers)
}

#[test]
fn a_warm_call_only_launches() {
    let (program, a, _, [x, mut y, _]) = set_up();
    assert_allocates_only_at_first(|| run(&program, &a, &x, &mut y).unwrap());
    assert_eq!(calls([&a], || run(&program, &a, &x, &mut y).unwrap()), "launch a");
}

#[test]
fn streams_read_at_once_and_a_writer_waits_for_them() -> Result<()> {
    let (program, a, b, [mut x, mut y, mut z]) = set_up();
    let launch =
        |stream, x: &_, y: &mut _| calls([&a, &b], || run(&program, stream, x, y).unwrap());
    run(&program, &b, &x, &mut z)?;
    assert_eq!(launch(&a, &x, &mut y), "launch a");
    assert_eq!(launch(&b, &x, &mut z), "launch b");
    assert_eq!(launch(&a, &y, &mut x), "record b, host waits b, launch a");
    assert_eq!(launch(&b, &x, &mut z), "record a, host waits a, launch b");
    let copy = calls([&a, &b], || drop(z.to_vec(&a)));
    assert_eq!(copy, "record b, host waits b, copy a, host waits a");
    Ok(())
}

// Another thread's read on the writer's stream may be enqueued at any time after it has entered.
#[test]
fn a_reader_on_the_writers_stream_is_not_forgotten_for_one_on_another() -> Result<()> {
    let (program, a, b, [mut x, mut y, _]) = set_up();
    let mut z = Buffer::zeroed(&b, 8)?;
    run(&program, &a, &x, &mut y)?;
    run(&program, &b, &x, &mut z)?;
    let write = calls([&a, &b], || run(&program, &b, &z, &mut x).unwrap());
    assert_eq!(write, "record a, host waits a, launch b");
    Ok(())
}

#[test]
fn memory_and_code_are_released_only_after_their_kernels() -> Result<()> {
    let (program, a, b, [x, mut y, _]) = set_up();
    run(&program, &b, &x, &mut y)?;
    assert_eq!(calls([&a, &b], || drop(x)), "record a, host waits a, record b, host waits b, free");
    assert_eq!(calls([&a, &b], || drop(program)), "record b, host waits b");
    assert_eq!(calls([&a], || drop(b)), "");
    assert_eq!(calls([&a], || drop(y)), "record, host waits, free, destroy");
    Ok(())
}

#[test]
fn weights_do_not_keep_the_streams_that_have_read_them() {
    let (program, a, _, [weights, mut y, _]) = set_up();
    let log = calls([&a], || {
        (0..10).for_each(|_| run(&program, &stream("cuda"), &weights, &mut y).unwrap())
    });
    assert_eq!(log.matches("destroy").count(), 9, "{log}");
}

#[test]
fn memory_is_refused_on_the_wrong_device() {
    let (program, a, _, [x, mut y, _]) = set_up();
    let sim = stream("sim");
    assert_fails(run(&program, &a, &[0f32; 8], &mut [0f32; 8]), ErrorCode::Device, "cuda:0");
    assert_fails(run(&program, &sim, &x, &mut y), ErrorCode::Device, "sim");
    assert_fails(x.to_vec(&sim), ErrorCode::Device, "the stream is on sim");
}
