//! The tests that need only `sim`, as one program, since linking is most of their cost.

mod cpu_threads;
mod errors;
mod handles;
mod ops;
mod programs;
#[path = "../support/mod.rs"]
mod support;
mod tensors;
