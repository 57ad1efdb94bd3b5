use std::any::Any;
use std::thread;

use warpfuse::{
    Buffer, DType, Device, Error, Graph, Options, Plan, Program, Result, Stream, Tensor, Value,
};

use crate::support::{affine, stream};

const fn is_shareable<T: Send + Sync>() {}
const _: () = is_shareable::<(
    Graph,
    Value,
    Options,
    Program,
    Plan,
    Device,
    Stream,
    Buffer<f32>,
    Tensor,
    Error,
)>();

/// A handle, and a check that it still works.
struct Held(Box<dyn Any + Send>, fn(&dyn Any) -> Result<bool>);

macro_rules! held {
    ($handle:ident: $type:ty => $works:expr) => {
        Held(Box::new($handle), |any| {
            let $handle: &$type = any.downcast_ref().unwrap();
            Ok($works)
        })
    };
}

fn doubles_and_adds_one(program: &Program, stream: &Stream, len: usize) -> Result<bool> {
    let x: Vec<f32> = (0..len).map(|i| i as f32).collect();
    let mut y = vec![0f32; len];
    program.run(stream, [Tensor::new(&x, &[len])?], [Tensor::new_mut(&mut y, &[len])?])?;
    Ok(x.iter().zip(y).all(|(x, y)| y == 2.0 * x + 1.0))
}

fn related_handles() -> Result<Vec<Held>> {
    let (graph, device) = (Graph::new()?, Device::open("sim")?);
    let y = 2.0 * graph.input("x", DType::F32, &[None])? + 1.0;
    graph.output("y", &y)?;
    let program = Program::with_options(&graph, &Options::new()?)?;
    let sim = Stream::new(&device)?;
    let buffer = Buffer::from_slice(&sim, &[7f32])?;
    let plan = program.explain("sim", &[Tensor::new(&buffer, &[1])?], None)?;
    Ok(vec![
        held!(graph: Graph => graph.inputs()?[0].name == "x"),
        held!(y: Value => y.exp().dtype()? == DType::F32),
        held!(program: Program => doubles_and_adds_one(program, &stream("sim"), 1)?),
        held!(plan: Plan => plan.kernels()[0].family()? == "pointwise"),
        held!(buffer: Buffer<f32> => buffer.to_vec(&Stream::new(buffer.device())?)? == [7.0]),
        held!(sim: Stream => sim.synchronize().is_ok() && sim.device().name() == "sim"),
    ])
}

#[test]
fn handles_work_whichever_are_dropped_first_and_on_whichever_thread() -> Result<()> {
    for order in 0..720 {
        let (mut handles, mut digits) = (related_handles()?, order);
        while !handles.is_empty() {
            let count = handles.len();
            let dropped = handles.remove(digits % count);
            digits /= count;
            if order % 16 == 0 {
                thread::spawn(move || drop(dropped)).join().unwrap();
            } else {
                drop(dropped);
            }
            for Held(handle, works) in &handles {
                assert!(works(handle.as_ref())?, "order {order}");
            }
        }
    }
    Ok(())
}

#[test]
fn threads_share_a_program_and_a_stream() {
    let (program, sim) = (&affine(), &stream("sim"));
    thread::scope(|scope| {
        for thread in 0..16 {
            scope.spawn(move || {
                for call in 0..20 {
                    assert!(
                        doubles_and_adds_one(program, sim, 1 + (thread + 7 * call) % 40).unwrap()
                    );
                }
            });
        }
    });
}

#[test]
fn threads_add_to_one_graph() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, &[None])?;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|i| graph.output("", &x + i).unwrap()));
        }
    });
    assert_eq!(graph.outputs()?.len(), 400);
    Ok(())
}
