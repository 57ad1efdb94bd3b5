//! One test in a program of its own, since it sets the environment.

mod support;

use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};

use warpfuse::{DType, ErrorCode, Graph, Options, Program, Result, Tensor, TuneProgress};

use crate::support::{affine, assert_fails, stream};

fn tune(
    program: &Program,
    y: &mut [f32; 77],
    on_progress: impl FnMut(&TuneProgress) -> ControlFlow<()>,
) -> Result<()> {
    let x = [3f32; 77];
    program.tune(
        &stream("cpu"),
        [Tensor::new(&x, &[77])?],
        [Tensor::new_mut(y, &[77])?],
        on_progress,
    )
}

#[test]
fn a_search_reports_writes_nothing_and_stops_at_a_break_or_a_panic() -> Result<()> {
    // An earlier run's choice on disk would leave nothing to search for.
    // SAFETY: no other thread is running.
    unsafe { std::env::set_var("WARPFUSE_CACHE_SIZE", "0") };
    let graph = Graph::new()?;
    graph.output("y", graph.input("x", DType::F32, &[None])? * 5.0)?;
    let program = Program::with_options(&graph, &Options::new()?.tune(true)?)?;
    let mut y = [0f32; 77];

    assert_fails(tune(&program, &mut y, |_| ControlFlow::Break(())), ErrorCode::Cancelled, "tune");
    let panicking = AssertUnwindSafe(|| tune(&program, &mut y, |_| panic!("enough")));
    assert_eq!(panic::catch_unwind(panicking).unwrap_err().downcast_ref(), Some(&"enough"));

    let mut reports = Vec::new();
    tune(&program, &mut y, |progress| {
        reports.push(progress.clone());
        ControlFlow::Continue(())
    })?;
    let [first, .., last] = &reports[..] else { panic!("{reports:?}") };
    assert_eq!((first.tried, first.default_time, first.finished), (0, None, false));
    assert!(last.finished && (1..=last.limit).contains(&last.tried), "{last:?}");
    assert!(last.best_time.is_some() && last.best_time <= last.default_time);
    assert!(last.to_string().contains("float32[77]"));
    assert_eq!(y, [0.0; 77]);

    tune(&program, &mut y, |progress| panic!("a second search: {progress}"))?;
    let x = [3f32; 77];
    program.run(&stream("cpu"), [Tensor::new(&x, &[77])?], [Tensor::new_mut(&mut y, &[77])?])?;
    assert_eq!(y, [15.0; 77]);

    let result = tune(&affine(), &mut y, |_| ControlFlow::Continue(()));
    assert_fails(result, ErrorCode::Argument, "tune=true");
    Ok(())
}
