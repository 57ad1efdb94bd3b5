use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use warpfuse_sys as sys;

use crate::ffi::{Handle, borrowed};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// An unknown name, a wrong count, or a tensor that may not be used so.
    Argument,
    /// A dtype that the op or the program does not take.
    DType,
    /// A rank, size or axis that does not fit, or memory too small for its shape.
    Shape,
    /// Memory on the wrong device, or a failure that the driver reported.
    Device,
    /// A pinned schedule that cannot be honoured.
    Schedule,
    /// No driver, no NVRTC, or no such GPU.
    Unavailable,
    /// The device or the host is out of memory.
    OutOfMemory,
    /// Past a documented limit.
    Limit,
    /// A kernel did something illegal while it ran.
    Fault,
    /// A bug in warpfuse.
    Internal,
    /// An index outside its axis.
    Index,
    /// A file that cannot be read or written, or that is no saved program.
    File,
    /// Under `compile=never`, a call that has not been prepared.
    Unprepared,
    /// A search that its progress callback stopped.
    Cancelled,
    /// A code of a library that is newer than this crate.
    Unknown,
}

impl ErrorCode {
    fn from_raw(code: sys::wf_error_code) -> Self {
        match code {
            sys::WF_ERROR_ARGUMENT => Self::Argument,
            sys::WF_ERROR_DTYPE => Self::DType,
            sys::WF_ERROR_SHAPE => Self::Shape,
            sys::WF_ERROR_DEVICE => Self::Device,
            sys::WF_ERROR_SCHEDULE => Self::Schedule,
            sys::WF_ERROR_UNAVAILABLE => Self::Unavailable,
            sys::WF_ERROR_OUT_OF_MEMORY => Self::OutOfMemory,
            sys::WF_ERROR_LIMIT => Self::Limit,
            sys::WF_ERROR_FAULT => Self::Fault,
            sys::WF_ERROR_INTERNAL => Self::Internal,
            sys::WF_ERROR_INDEX => Self::Index,
            sys::WF_ERROR_FILE => Self::File,
            sys::WF_ERROR_UNPREPARED => Self::Unprepared,
            sys::WF_ERROR_CANCELLED => Self::Cancelled,
            _ => Self::Unknown,
        }
    }
}

/// Why a call failed. Every handle stays usable after one.
#[derive(Clone)]
pub struct Error {
    code: ErrorCode,
    message: Arc<str>,
    location: Option<&'static Location<'static>>,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, message: impl Into<Arc<str>>) -> Self {
        Self { code, message: message.into(), location: None }
    }

    /// An error that passes through later ops keeps the place of the first.
    pub(crate) fn at(mut self, location: &'static Location<'static>) -> Self {
        self.location.get_or_insert(location);
        self
    }

    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What failed, with the offending values and the remedy.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// For an op that failed, where in your source it was applied.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.location
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.location.map_or(Ok(()), |location| write!(f, " (at {location})"))
    }
}

// `unwrap` and a `main` that returns an error print this form, so it must be as readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{:?}] {self}", self.code)
    }
}

impl std::error::Error for Error {}

/// Returns an error with this code and a formatted message.
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Error::new($crate::ErrorCode::$code, format!($($message)+)))
    };
}
pub(crate) use fail;

/// # Safety
///
/// `error` is what a function of the library has just returned.
#[inline]
pub(crate) unsafe fn check(error: *mut sys::wf_error) -> Result<()> {
    // SAFETY: the caller gives up its reference, and the message is copied before the release.
    unsafe {
        let Some(error) = Handle::adopt(error) else {
            return Ok(());
        };
        let code = ErrorCode::from_raw(sys::wf_error_get_code(error.get()));
        Err(Error::new(code, borrowed(sys::wf_error_message(error.get()))))
    }
}
