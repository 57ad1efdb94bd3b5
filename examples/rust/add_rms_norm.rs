//! A residual add and an RMS norm as one kernel, on the GPU, or on the CPU where there is none.

use warpfuse::half::bf16;
use warpfuse::{Buffer, DType, Device, Graph, Program, Result, Stream, Tensor};

const ROWS: usize = 4;
const WIDTH: usize = 1024;

fn main() -> Result<()> {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::BF16, &[None, Some(WIDTH)])?;
    let residual = graph.input("residual", DType::BF16, &[None, Some(WIDTH)])?;
    let h = (x + residual).astype(DType::F32);
    let y = &h * ((&h * &h).mean(-1, true) + 1e-5).rsqrt();
    graph.output("y", y.astype(DType::BF16))?;
    let program = Program::new(&graph)?;

    let has_gpu = warpfuse::cuda::nvrtc_info().and(warpfuse::cuda::device_count()).unwrap_or(0) > 0;
    let stream = Stream::new(&Device::open(if has_gpu { "cuda" } else { "cpu" })?)?;
    let ramp: Vec<_> = (0..ROWS * WIDTH).map(|i| bf16::from_f32((i % 7) as f32)).collect();
    let x = Buffer::from_slice(&stream, &ramp)?;
    let residual = Buffer::from_slice(&stream, &[bf16::ONE; ROWS * WIDTH])?;
    let mut y = Buffer::<bf16>::zeroed(&stream, ROWS * WIDTH)?;

    let shape = [ROWS, WIDTH];
    let inputs = [Tensor::new(&x, &shape)?, Tensor::new(&residual, &shape)?];
    println!("{}", program.explain(stream.device().name(), &inputs, None)?);
    program.run(&stream, inputs, [Tensor::new_mut(&mut y, &shape)?])?;

    for row in y.to_vec(&stream)?.chunks(WIDTH) {
        let mean_square = row.iter().map(|y| y.to_f32().powi(2)).sum::<f32>() / WIDTH as f32;
        assert!((mean_square - 1.0).abs() < 0.01, "a row has mean square {mean_square}");
    }
    println!("each row has mean square 1 on {}", stream.device().description());
    Ok(())
}
