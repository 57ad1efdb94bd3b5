//! `same_bits DEVICE FOLDER` writes the outputs of three programs that every language builds, for a
//! test to compare.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use warpfuse::half::bf16;
use warpfuse::{Buffer, DType, Device, Element, Graph, Options, Program, Stream, Tensor};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROWS: usize = 24;
const WIDTH: usize = 512;
const MATRIX: &[usize] = &[ROWS, WIDTH];
const ANY_ROWS: &[Option<usize>] = &[None, Some(WIDTH)];
const SPECIALIZED: [(&str, &str); 4] =
    [("buffering", "warp_specialized"), ("load", "bulk"), ("stages", "3"), ("blocks", "2")];

fn input<T: Element>(
    stream: &Stream,
    number: usize,
    len: usize,
    convert: fn(f32) -> T,
) -> Result<Buffer<T>> {
    let element = |i| convert((((i * 37 + number * 101) % 255) as f32 - 127.0) / 64.0);
    Ok(Buffer::from_slice(stream, &(0..len).map(element).collect::<Vec<_>>())?)
}

fn save<T: Element, const N: usize>(
    stream: &Stream,
    output: &Buffer<T>,
    bytes: fn(T) -> [u8; N],
    path: &Path,
) -> Result {
    Ok(fs::write(path, output.to_vec(stream)?.into_iter().flat_map(bytes).collect::<Vec<_>>())?)
}

fn add_rms_norm(stream: &Stream, pins: &[(&str, &str)], stem: &Path) -> Result {
    let graph = Graph::new()?;
    let x = graph.input("x", DType::BF16, ANY_ROWS)?;
    let residual = graph.input("residual", DType::BF16, ANY_ROWS)?;
    let weight = graph.input("weight", DType::BF16, &[Some(WIDTH)])?;
    let h = x + residual;
    let y = h.astype(DType::F32);
    let y = &y * ((&y * &y).mean(-1, true) + 1e-5).rsqrt();
    graph.output("out", (y * weight).astype(DType::BF16))?;
    graph.output("h", h)?;
    let pin = |options: Options, &(field, value)| options.schedule(field, value);
    let program = Program::with_options(&graph, &pins.iter().try_fold(Options::new()?, pin)?)?;

    let x = input(stream, 0, ROWS * WIDTH, bf16::from_f32)?;
    let residual = input(stream, 1, ROWS * WIDTH, bf16::from_f32)?;
    let weight = input(stream, 2, WIDTH, bf16::from_f32)?;
    let mut out = Buffer::zeroed(stream, ROWS * WIDTH)?;
    let mut h = Buffer::zeroed(stream, ROWS * WIDTH)?;
    let inputs = [
        Tensor::new(&x, MATRIX)?,
        Tensor::new(&residual, MATRIX)?,
        Tensor::new(&weight, &[WIDTH])?,
    ];
    let outputs = [Tensor::new_mut(&mut out, MATRIX)?, Tensor::new_mut(&mut h, MATRIX)?];

    let plan = program.explain(stream.device().name(), &inputs, Some(&outputs))?;
    let schedule = plan.kernels()[0].schedule()?;
    if !pins.iter().all(|pin| schedule.contains(pin)) {
        return Err(format!("the schedule {schedule:?} lacks some of {pins:?}").into());
    }
    program.run(stream, inputs, outputs)?;
    save(stream, &out, bf16::to_le_bytes, &stem.with_extension("0.bin"))?;
    save(stream, &h, bf16::to_le_bytes, &stem.with_extension("1.bin"))
}

fn norm_backward(stream: &Stream, stem: &Path) -> Result {
    let graph = Graph::new()?;
    let dy = graph.input("dy", DType::BF16, ANY_ROWS)?;
    let x = graph.input("x", DType::BF16, ANY_ROWS)?;
    let weight = graph.input("weight", DType::BF16, &[Some(WIDTH)])?;
    let rstd = graph.input("rstd", DType::F32, &[None, Some(1)])?;
    let g = dy.astype(DType::F32);
    let xhat = x.astype(DType::F32) * &rstd;
    let wg = &g * weight.astype(DType::F32);
    let dx = (&wg - &xhat * (&wg * &xhat).mean(-1, true)) * rstd;
    graph.output("dx", dx.astype(DType::BF16))?;
    graph.output("dweight", (g * xhat).sum(0, false))?;

    let dy = input(stream, 0, ROWS * WIDTH, bf16::from_f32)?;
    let x = input(stream, 1, ROWS * WIDTH, bf16::from_f32)?;
    let weight = input(stream, 2, WIDTH, bf16::from_f32)?;
    let rstd = input(stream, 3, ROWS, f32::from)?;
    let mut dx = Buffer::zeroed(stream, ROWS * WIDTH)?;
    let mut dweight = Buffer::zeroed(stream, WIDTH)?;
    let inputs = [
        Tensor::new(&dy, MATRIX)?,
        Tensor::new(&x, MATRIX)?,
        Tensor::new(&weight, &[WIDTH])?,
        Tensor::new(&rstd, &[ROWS, 1])?,
    ];
    let outputs = [Tensor::new_mut(&mut dx, MATRIX)?, Tensor::new_mut(&mut dweight, &[WIDTH])?];
    Program::new(&graph)?.run(stream, inputs, outputs)?;
    save(stream, &dx, bf16::to_le_bytes, &stem.with_extension("0.bin"))?;
    save(stream, &dweight, f32::to_le_bytes, &stem.with_extension("1.bin"))
}

fn main() -> Result {
    let [_, device, folder] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: same_bits DEVICE FOLDER".into());
    };
    let (stream, folder) = (Stream::new(&Device::open(device)?)?, Path::new(folder));
    fs::create_dir_all(folder)?;
    add_rms_norm(&stream, &[], &folder.join("add_rms_norm"))?;
    norm_backward(&stream, &folder.join("norm_backward"))?;
    if device == "cpu" {
        return Ok(()); // it takes none of a GPU's pins
    }
    add_rms_norm(&stream, &SPECIALIZED, &folder.join("specialized"))
}
