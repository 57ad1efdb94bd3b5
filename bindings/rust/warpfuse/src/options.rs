use std::fmt::Display;

use warpfuse_sys as sys;

use crate::error::{Result, check};
use crate::ffi::{Handle, borrowed, c_string};

/// How a program is compiled.
///
/// ```
/// let options = warpfuse::Options::new()?
///     .set("math", "precise")?
///     .schedule("buffering", "warp_specialized")?
///     .schedule("stages", 3)?;
/// # Ok::<(), warpfuse::Error>(())
/// ```
#[derive(Debug)]
pub struct Options(pub(crate) Handle<sys::wf_options>);

impl Options {
    /// Every key at its default.
    pub fn new() -> Result<Self> {
        // SAFETY: it takes only the result.
        unsafe { Handle::create(|options| sys::wf_options_create(options)) }.map(Self)
    }

    /// Sets one of the [`keys`](Self::keys).
    pub fn set(self, key: &str, value: impl Display) -> Result<Self> {
        let (key, value) = (c_string(key)?, c_string(value.to_string())?);
        // SAFETY: the strings outlive the call.
        unsafe { check(sys::wf_options_set(self.0.get(), key.as_ptr(), value.as_ptr())) }?;
        Ok(self)
    }

    /// Pins a field of the schedule, such as `"threads"`, in every kernel to which it applies.
    pub fn schedule(self, field: &str, value: impl Display) -> Result<Self> {
        self.set(&format!("schedule.{field}"), value)
    }

    /// Pins a field in one kernel, counted from 0 in launch order.
    pub fn schedule_kernel(self, kernel: usize, field: &str, value: impl Display) -> Result<Self> {
        self.set(&format!("schedule.{kernel}.{field}"), value)
    }

    /// Whether the first call with new shapes times schedules near the default, and keeps the
    /// fastest for later calls and processes. [`Program::tune`](crate::Program::tune) shows progress.
    pub fn tune(self, tune: bool) -> Result<Self> {
        self.set("tune", tune)
    }

    /// Each key, with what it does and which values it takes.
    pub fn keys() -> impl Iterator<Item = (&'static str, &'static str)> {
        // SAFETY: the strings are static.
        unsafe {
            let key = |i| (borrowed(sys::wf_option_key(i)), borrowed(sys::wf_option_help(i)));
            (0..sys::wf_option_count()).map(key)
        }
    }
}
