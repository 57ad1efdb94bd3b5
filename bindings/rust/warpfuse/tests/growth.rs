//! It measures the whole process, so it is a program of its own.

use std::fs;

use warpfuse::{Buffer, DType, Device, Graph, Options, Program, Result, Stream, Tensor};

const CYCLES: usize = 1_000_000;
const WARM_UP_CYCLES: usize = 10_000;
/// Far less than the smallest allocation, of 32 bytes, in each cycle.
const SLACK_KB: usize = 256;

fn heap_kb() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

fn cycle(with_program: bool) -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::F32, &[])?;
    let options = Options::new()?;
    if with_program {
        let stream = Stream::new(&Device::open("sim")?)?;
        let mut buffer = Buffer::from_slice(&stream, &[1f32])?;
        x.update(-&x)?;
        assert!(x.softmax(3).check().is_err() && !graph.to_text()?.is_empty());
        let program = Program::with_options(&graph, &options)?;
        let inputs = [Tensor::new_mut(&mut buffer, &[])?];
        program.explain("sim", &inputs, None)?;
        stream.time(|| program.run(&stream, inputs, []))?;
    }
    Ok(())
}

fn assert_no_growth(cycles_for_each_program: usize) -> Result<()> {
    let run = |count| (0..count).try_for_each(|i| cycle(i % cycles_for_each_program == 0));
    run(WARM_UP_CYCLES)?;
    let before = heap_kb();
    run(CYCLES)?;
    let after = heap_kb();
    assert!(after < before + SLACK_KB, "the heap grew from {before} kB to {after} kB");
    Ok(())
}

#[test]
fn a_million_graphs_and_some_programs_leave_nothing_behind() -> Result<()> {
    assert_no_growth(500)
}

#[test]
#[ignore = "it takes minutes; `make test-long` runs it"]
fn a_million_of_every_handle_leave_nothing_behind() -> Result<()> {
    assert_no_growth(1)
}
