use std::any::Any;
use std::ffi::{c_int, c_void};
use std::fmt;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use warpfuse_sys as sys;

use crate::error::{Result, check};
use crate::ffi::borrowed;
use crate::{Program, Stream, Tensor};

/// Where a search stands. It displays as one line for people to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TuneProgress {
    /// Candidates so far.
    pub tried: usize,
    /// The most that a search tries. It usually ends sooner.
    pub limit: usize,
    /// Of one call under the default schedule, once that has been timed.
    pub default_time: Option<Duration>,
    /// Likewise under the best so far.
    pub best_time: Option<Duration>,
    /// Whether this is the search's last report.
    pub finished: bool,
    message: String,
}

impl fmt::Display for TuneProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Program {
    /// Makes now the search that the first [`run`](Self::run) with such tensors would make in
    /// silence, unless the process or the disk cache has a choice already. The program must have
    /// [`Options::tune`](crate::Options::tune). It waits for the stream, and changes no tensor.
    ///
    /// `on_progress` is called at the start, after each candidate and at the end. If it breaks, the
    /// result is an error of [`ErrorCode::Cancelled`](crate::ErrorCode::Cancelled).
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use warpfuse::{DType, Device, Graph, Options, Program, Stream, Tensor};
    ///
    /// let graph = Graph::new()?;
    /// graph.output("y", graph.input("x", DType::F32, &[None])? * 2.0)?;
    /// let program = Program::with_options(&graph, &Options::new()?.tune(true)?)?;
    ///
    /// let stream = Stream::new(&Device::open("cpu")?)?;
    /// let (x, mut y) = ([1f32; 64], [0f32; 64]);
    /// let (inputs, outputs) = ([Tensor::new(&x, &[64])?], [Tensor::new_mut(&mut y, &[64])?]);
    /// program.tune(&stream, inputs, outputs, |progress| {
    ///     eprintln!("{progress}");
    ///     ControlFlow::Continue(())
    /// })?;
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    pub fn tune<'a>(
        &self,
        stream: &Stream,
        mut inputs: impl AsMut<[Tensor<'a>]>,
        mut outputs: impl AsMut<[Tensor<'a>]>,
        mut on_progress: impl FnMut(&TuneProgress) -> ControlFlow<()>,
    ) -> Result<()> {
        #[cfg(feature = "cudarc")]
        stream.refuse_foreign_capture()?;
        let mut listener = Listener { on_progress: &mut on_progress, panic: None };
        let options = sys::wf_run_options {
            struct_size: size_of::<sys::wf_run_options>(),
            stream: stream.as_raw(),
            tune_callback: Some(relay),
            tune_data: (&raw mut listener).cast(),
            ..Default::default()
        };
        let result = self.lend(stream, inputs.as_mut(), outputs.as_mut(), |inputs, outputs| {
            // SAFETY: the tensors are lent for this stream, and the listener outlives the call.
            unsafe {
                check(sys::wf_program_tune(
                    self.raw(),
                    stream.device().handle.get(),
                    inputs.as_ptr(),
                    inputs.len(),
                    outputs.as_ptr(),
                    outputs.len(),
                    &options,
                ))
            }
        });
        listener.panic.map_or(result, |payload| panic::resume_unwind(payload))
    }
}

struct Listener<'f> {
    on_progress: &'f mut dyn FnMut(&TuneProgress) -> ControlFlow<()>,
    /// It may not unwind through the library, so it cancels the search and is resumed afterwards.
    panic: Option<Box<dyn Any + Send>>,
}

/// # Safety
///
/// `raw` is the library's report, and `data` a [`Listener`] that nothing else is using.
unsafe extern "C" fn relay(raw: *const sys::wf_tune_progress, data: *mut c_void) -> c_int {
    // SAFETY: as the caller promises.
    let (raw, message, listener) =
        unsafe { (&*raw, borrowed((*raw).message), &mut *data.cast::<Listener>()) };
    let time = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds > 0.0);
    let progress = TuneProgress {
        tried: raw.tried,
        limit: raw.limit,
        default_time: time(raw.default_seconds),
        best_time: time(raw.best_seconds),
        finished: raw.finished != 0,
        message: message.to_owned(),
    };
    match panic::catch_unwind(AssertUnwindSafe(|| (listener.on_progress)(&progress))) {
        Ok(flow) => flow.is_break().into(),
        Err(payload) => {
            listener.panic = Some(payload);
            1
        }
    }
}
