use warpfuse_sys as sys;

use crate::error::check;

/// Counts since the process began, over all programs and devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Plans made.
    pub plans: u64,
    /// Kernels built.
    pub compiles: u64,
    /// Kernels enqueued.
    pub launches: u64,
}

/// The counts so far.
pub fn stats() -> Stats {
    let mut raw = sys::wf_stats { struct_size: size_of::<sys::wf_stats>(), ..Default::default() };
    // SAFETY: the struct is as large as it says.
    unsafe { check(sys::wf_stats_get(&mut raw)) }.expect("only a wrong struct_size is refused");
    Stats { plans: raw.plans, compiles: raw.compiles, launches: raw.launches }
}
