//! Fused GPU kernels on your own buffers.
//!
//! Build a [`Graph`] of [`Value`]s, make a [`Program`] of it, and run that on [`Tensor`]s, which
//! borrow slices, [`Buffer`]s or, with the feature `cudarc`, cudarc's slices.
//!
//! ```
//! use warpfuse::half::bf16;
//! use warpfuse::{Buffer, DType, Device, Graph, Program, Stream, Tensor};
//!
//! let graph = Graph::new()?;
//! let x = graph.input("x", DType::BF16, &[None, Some(64)])?.astype(DType::F32);
//! let y = &x * ((&x * &x).mean(-1, true) + 1e-5).rsqrt();
//! graph.output("y", y.astype(DType::BF16))?;
//! let program = Program::new(&graph)?;
//!
//! let stream = Stream::new(&Device::open("cpu")?)?; // or "cuda"
//! let x = Buffer::from_slice(&stream, &[bf16::from_f32(3.0); 2 * 64])?;
//! let mut y = Buffer::<bf16>::zeroed(&stream, 2 * 64)?;
//! program.run(&stream, [Tensor::new(&x, &[2, 64])?], [Tensor::new_mut(&mut y, &[2, 64])?])?;
//! assert_eq!(y.to_vec(&stream)?, [bf16::ONE; 2 * 64]);
//! # Ok::<(), warpfuse::Error>(())
//! ```
//!
//! Every type may be dropped in any order. All but `Captured` are `Send` and `Sync`.

mod arguments;
mod buffer;
#[cfg(feature = "cudarc")]
mod capture;
pub mod cpu;
pub mod cuda;
mod device;
mod dtype;
mod error;
mod ffi;
mod graph;
mod in_flight;
#[cfg(feature = "cudarc")]
mod interop;
mod layout;
mod operand;
mod ops;
mod options;
mod plan;
mod prepare;
mod program;
mod stats;
mod stream;
mod tensor;
mod tune;
mod value;

#[cfg(feature = "cudarc")]
pub use cudarc;
pub use half;

pub use buffer::Buffer;
#[cfg(feature = "cudarc")]
pub use capture::Captured;
pub use device::Device;
pub use dtype::{DType, Element, F8E4M3Fn, F8E5M2};
pub use error::{Error, ErrorCode, Result};
pub use graph::{Graph, Port};
pub use operand::{Axes, Bounds, Operand};
pub use ops::{Gelu, OutOfRange};
pub use options::Options;
pub use plan::{Kernel, Plan};
pub use prepare::{Prototype, Size, SizeRange};
pub use program::Program;
pub use stats::{Stats, stats};
pub use stream::Stream;
pub use tensor::{Storage, StorageMut, Tensor};
pub use tune::TuneProgress;
pub use value::Value;

// The manual's Rust blocks are doc tests. Some of them use cudarc.
#[cfg(all(doctest, feature = "cudarc"))]
mod manual {
    #[doc = include_str!("../../../../docs/rust.md")]
    mod rust {}
}
