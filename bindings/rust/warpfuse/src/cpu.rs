//! The threads of the `"cpu"` device.

use warpfuse_sys as sys;

use crate::error::{Result, check};

/// The most threads that one call uses, its own among them. It fails if the environment variable
/// `WARPFUSE_CPU_THREADS` is no count.
pub fn threads() -> Result<usize> {
    let mut count = 0;
    // SAFETY: it takes only the result.
    unsafe { check(sys::wf_cpu_threads(&mut count)) }?;
    Ok(count as usize)
}

/// Sets the most threads that one call uses, for the whole process: 1 to 1024. Results do not depend
/// on it. 0 restores the default, which is `WARPFUSE_CPU_THREADS`, or else the processors that the
/// process may use.
pub fn set_threads(count: usize) -> Result<()> {
    // SAFETY: it takes only a number.
    unsafe { check(sys::wf_cpu_set_threads(count.try_into().unwrap_or(i32::MAX))) }
}
