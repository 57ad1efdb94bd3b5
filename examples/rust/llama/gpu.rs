//! Decoding on cudarc's slices: one step is captured as a CUDA graph, and replayed for each token.

use std::time::Instant;

use warpfuse::cudarc::driver::CudaContext;
use warpfuse::{Result, Stream};

use crate::HostMemory;
use crate::model::{Llama, Memory};

pub fn decode(llama: &Llama, host: &mut HostMemory) -> Result<()> {
    let cuda = CudaContext::new(0)?.new_stream()?;
    let stream = Stream::from_cudarc(&cuda)?;
    let parameters = host.parameters.iter().map(|data| cuda.clone_htod(data));
    let mut device = Memory {
        tokens: cuda.clone_htod(&host.tokens)?,
        position: cuda.clone_htod(&host.position)?,
        parameters: parameters.collect::<Result<_, _>>()?,
    };

    let mut inputs = llama.inputs(&mut device)?;
    let start = Instant::now();
    let mut graph = llama.step.capture(&stream, &mut inputs, [])?;
    let recorded = warpfuse::stats().launches;
    println!("compiled and captured {recorded} launches in {:.2?}", start.elapsed());

    let time = stream.time(|| (0..llama.steps).try_for_each(|_| graph.launch(&mut inputs, [])))?;
    stream.synchronize()?;
    assert_eq!(warpfuse::stats().launches, recorded, "a replay launches nothing through warpfuse");
    let (each, card) = (time / llama.steps as u32, stream.device().description());
    println!("{} replays, {each:.1?} each, on {card}", llama.steps);

    cuda.memcpy_dtoh(&device.tokens, &mut host.tokens)?;
    for (from, to) in device.parameters.iter().zip(&mut host.parameters) {
        cuda.memcpy_dtoh(from, to)?;
    }
    Ok(cuda.synchronize()?)
}
