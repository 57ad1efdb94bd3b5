//! The declarations of `warpfuse/warpfuse.h`, which documents them. The `warpfuse` crate is the
//! safe interface.

#![no_std]
#![allow(non_camel_case_types)]

// `make format-rust` writes this file from the header.
#[rustfmt::skip]
mod bindings;

pub use bindings::*;

/// As an `axis_count`, every axis.
pub const WF_ALL_AXES: usize = usize::MAX;

/// In a shape that [`wf_program_prepare`] is given: any size of range number `range`.
#[allow(non_snake_case)]
pub const fn WF_RANGE(range: i64) -> i64 {
    -1 - range
}
