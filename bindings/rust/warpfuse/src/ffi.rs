//! Ownership of the C interface's handles, and its strings.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{self, NonNull};

use warpfuse_sys as sys;

use crate::error::{Result, check, fail};

pub(crate) trait Counted {
    const RETAIN: unsafe extern "C" fn(*const Self);
    const RELEASE: unsafe extern "C" fn(*const Self);
}

macro_rules! counted {
    ($($type:ident: $retain:ident, $release:ident;)*) => {$(
        impl Counted for sys::$type {
            const RETAIN: unsafe extern "C" fn(*const Self) = sys::$retain;
            const RELEASE: unsafe extern "C" fn(*const Self) = sys::$release;
        }
    )*};
}

counted! {
    wf_buffer: wf_buffer_retain, wf_buffer_release;
    wf_device: wf_device_retain, wf_device_release;
    wf_error: wf_error_retain, wf_error_release;
    wf_graph: wf_graph_retain, wf_graph_release;
    wf_options: wf_options_retain, wf_options_release;
    wf_plan: wf_plan_retain, wf_plan_release;
    wf_program: wf_program_retain, wf_program_release;
    wf_stream: wf_stream_retain, wf_stream_release;
    wf_text: wf_text_retain, wf_text_release;
    wf_timer: wf_timer_retain, wf_timer_release;
    wf_value: wf_value_retain, wf_value_release;
}

/// One reference to a live handle.
pub(crate) struct Handle<T: Counted>(NonNull<T>);

// SAFETY: a handle may be used and released on any thread.
unsafe impl<T: Counted> Send for Handle<T> {}
// SAFETY: threads may share a const handle. Of those that change, a graph has a lock of its own,
// options and buffers change only when no one shares them, and a timer never leaves one function.
unsafe impl<T: Counted> Sync for Handle<T> {}

impl<T: Counted> Handle<T> {
    /// # Safety
    ///
    /// `raw` is null, or a reference that the caller owns.
    pub unsafe fn adopt(raw: *mut T) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    /// # Safety
    ///
    /// `call` is a call of the library that gives a reference, or null, through its argument.
    pub unsafe fn optional(
        call: impl FnOnce(*mut *mut T) -> *mut sys::wf_error,
    ) -> Result<Option<Self>> {
        let mut raw = ptr::null_mut();
        // SAFETY: as the caller promises.
        unsafe { check(call(&mut raw)).map(|()| Self::adopt(raw)) }
    }

    /// # Safety
    ///
    /// As for [`Self::optional`].
    pub unsafe fn create(call: impl FnOnce(*mut *mut T) -> *mut sys::wf_error) -> Result<Self> {
        // SAFETY: as the caller promises.
        Ok(unsafe { Self::optional(call) }?.expect("a call that succeeds gives a handle"))
    }

    pub fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: Counted> Clone for Handle<T> {
    fn clone(&self) -> Self {
        // SAFETY: the handle is live.
        unsafe { T::RETAIN(self.get()) };
        Self(self.0)
    }
}

impl<T: Counted> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        unsafe { T::RELEASE(self.get()) }
    }
}

impl<T: Counted> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Handle<sys::wf_text> {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes last as long as the handle, and never change.
        unsafe { array(sys::wf_text_data(self.get()).cast(), sys::wf_text_size(self.get())) }
    }

    pub fn string(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }
}

/// # Safety
///
/// `first` points to `count` elements that last for `'a`. It may be null if there are none.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(first, count) }
}

/// A message may quote a path that is not UTF-8, and then ends there.
///
/// # Safety
///
/// `text` ends with a NUL and lasts for `'a`.
pub(crate) unsafe fn borrowed<'a>(text: *const c_char) -> &'a str {
    // SAFETY: as the caller promises.
    let bytes = unsafe { CStr::from_ptr(text) }.to_bytes();
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

pub(crate) fn c_string(text: impl AsRef<[u8]>) -> Result<CString> {
    let bytes = text.as_ref();
    let Ok(string) = CString::new(bytes) else {
        fail!(Argument, "{:?} holds a NUL character", String::from_utf8_lossy(bytes));
    };
    Ok(string)
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

/// A plain cast would turn a huge size into one of the negative ones, which have meanings.
#[inline]
pub(crate) fn c_size(size: usize) -> Result<i64> {
    let Ok(size) = i64::try_from(size) else {
        fail!(Limit, "the size {size} is not below 2^63");
    };
    Ok(size)
}
