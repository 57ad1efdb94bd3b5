//! Greedy decoding of a Llama with random weights.
//!
//! `llama cuda FOLDER` needs the feature `cudarc`. `llama cpu FOLDER` runs the same model on
//! borrowed vectors, and `llama sim FOLDER` a tiny one. Each leaves the weights, the tokens and the
//! logits in the folder, for `check.py`.

#[cfg(feature = "cudarc")]
mod gpu;
mod model;

use std::error::Error;
use std::path::Path;
use std::{env, fs, io};

use model::{Config, Llama, Memory, Parameter, Role};
use warpfuse::{Device, Stream};

type HostMemory = Memory<Vec<i64>, Vec<f32>>;
type Decode = fn(&Llama, &mut HostMemory) -> warpfuse::Result<()>;

const SMALL: Config = Config {
    layers: 4,
    heads: 8,
    kv_heads: 2,
    head_width: 32,
    hidden: 768,
    vocabulary: 2048,
    steps: 64,
};
const TINY: Config = Config {
    layers: 2,
    heads: 4,
    kv_heads: 2,
    head_width: 8,
    hidden: 48,
    vocabulary: 96,
    steps: 12,
};
const FIRST_TOKEN: i64 = 1;

fn decode_on_host(device: &str, llama: &Llama, memory: &mut HostMemory) -> warpfuse::Result<()> {
    let stream = Stream::new(&Device::open(device)?)?;
    let mut inputs = llama.inputs(memory)?;
    (0..llama.steps).try_for_each(|_| llama.step.run(&stream, &mut inputs, []))
}

fn initial_memory(llama: &Llama) -> HostMemory {
    // Knuth's MMIX generator, of which only the high bits are good.
    let mut state = 0u64;
    let mut from_minus_one_to_one = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    let contents = |parameter: &Parameter| {
        let element = |_| match parameter.role {
            Role::Weight { mean, spread } => mean + spread * from_minus_one_to_one(),
            Role::State => 0.0,
        };
        (0..parameter.shape.iter().product()).map(element).collect()
    };
    let mut tokens = vec![0; llama.steps + 1];
    tokens[0] = FIRST_TOKEN;
    Memory {
        tokens,
        position: vec![0],
        parameters: llama.parameters.iter().map(contents).collect(),
    }
}

fn save(llama: &Llama, memory: &HostMemory, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut shapes = Vec::new();
    for (Parameter { name, shape, .. }, data) in llama.parameters.iter().zip(&memory.parameters) {
        let bytes: Vec<u8> = data.iter().flat_map(|x| x.to_le_bytes()).collect();
        fs::write(folder.join(format!("{name}.bin")), bytes)?;
        shapes.push(format!("{name:?}: {shape:?}"));
    }
    let json = format!(r#"{{"tokens": {:?}, "shapes": {{{}}}}}"#, memory.tokens, shapes.join(", "));
    fs::write(folder.join("run.json"), json)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, device, folder] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: llama DEVICE FOLDER".into());
    };
    let (config, decode): (Config, Decode) = match device.as_str() {
        "cpu" => (SMALL, |llama, memory| decode_on_host("cpu", llama, memory)),
        "sim" => (TINY, |llama, memory| decode_on_host("sim", llama, memory)),
        #[cfg(feature = "cudarc")]
        "cuda" => (SMALL, gpu::decode),
        _ => return Err("the device is cpu, sim or, with the feature cudarc, cuda".into()),
    };
    let llama = Llama::new(&config)?;
    let mut memory = initial_memory(&llama);
    decode(&llama, &mut memory)?;
    println!("tokens: {:?}", memory.tokens);
    Ok(save(&llama, &memory, Path::new(folder))?)
}
