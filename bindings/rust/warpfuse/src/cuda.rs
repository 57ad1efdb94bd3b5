//! The CUDA driver and NVRTC, which are loaded on first use.

use std::ffi::c_char;
use std::path::Path;
use std::ptr;

use warpfuse_sys as sys;

use crate::error::{Result, check};
use crate::ffi::{borrowed, c_path};

/// How many GPUs the driver reports. It fails if there is no driver.
pub fn device_count() -> Result<usize> {
    let mut count = 0;
    // SAFETY: it takes only the result.
    unsafe { check(sys::wf_cuda_device_count(&mut count)) }?;
    Ok(count as usize)
}

/// Loads the driver and describes it, or says what to install.
pub fn driver_info() -> Result<&'static str> {
    info(sys::wf_cuda_driver_info)
}

/// Loads NVRTC and gives its version and path, or says what to install.
pub fn nvrtc_info() -> Result<&'static str> {
    info(sys::wf_nvrtc_info)
}

/// Adds a folder in which to look for libnvrtc, if it is not loaded yet. The environment variable
/// `WARPFUSE_NVRTC`, a file or a folder, replaces the whole search.
pub fn add_nvrtc_folder(folder: impl AsRef<Path>) -> Result<()> {
    let folder = c_path(folder.as_ref())?;
    // SAFETY: the string outlives the call.
    unsafe { check(sys::wf_nvrtc_add_folder(folder.as_ptr())) }
}

fn info(
    get: unsafe extern "C" fn(*mut *const c_char) -> *mut sys::wf_error,
) -> Result<&'static str> {
    let mut text = ptr::null();
    // SAFETY: both functions give a static string.
    unsafe { check(get(&mut text)).map(|()| borrowed(text)) }
}
