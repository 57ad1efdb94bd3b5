use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use warpfuse_sys as sys;

use crate::Device;
use crate::error::{Result, check};
use crate::ffi::Handle;

/// A queue of work on a device. Work on one stream runs in order.
#[derive(Debug)]
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
    #[cfg(feature = "cudarc")]
    pub(crate) allows_capture: bool,
    #[cfg(feature = "cudarc")]
    pub(crate) recorders: crate::capture::Recorders,
}

/// What outlives a `Stream` while buffers and programs may have to wait for it.
#[derive(Debug)]
pub(crate) struct Queue {
    pub device: Device,
    pub native: Native,
    pub abandoned: AtomicBool,
}

#[derive(Debug)]
pub(crate) enum Native {
    Own(Handle<sys::wf_stream>),
    Raw(usize),
    #[cfg(feature = "cudarc")]
    Cudarc(Arc<cudarc::driver::CudaStream>),
}

impl Stream {
    /// A new stream, which does not synchronise with CUDA's default one.
    pub fn new(device: &Device) -> Result<Self> {
        // SAFETY: the device is live.
        let own =
            unsafe { Handle::create(|stream| sys::wf_stream_create(device.handle.get(), stream)) };
        Ok(Self::with(device.clone(), Native::Own(own?)))
    }

    /// A `CUstream` or `cudaStream_t` of another CUDA binding. Null is the default stream.
    ///
    /// # Safety
    ///
    /// `stream` belongs to the device's primary context, is not the per-thread stream, and outlives
    /// the result and every buffer and program that is used on it. If it is captured, the CUDA
    /// graph is replayed only while the programs and the memory of the recorded calls are alive and
    /// not otherwise in use.
    pub unsafe fn from_raw(device: &Device, stream: *mut c_void) -> Self {
        Self::with(device.clone(), Native::Raw(stream.expose_provenance()))
    }

    pub(crate) fn with(device: Device, native: Native) -> Self {
        Self {
            queue: Arc::new(Queue { device, native, abandoned: false.into() }),
            #[cfg(feature = "cudarc")]
            allows_capture: false,
            #[cfg(feature = "cudarc")]
            recorders: Default::default(),
        }
    }

    /// The `CUstream`.
    #[inline]
    pub fn as_raw(&self) -> *mut c_void {
        self.queue.raw()
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.queue.device
    }

    /// Waits for its work, and then does as [`poll`](Self::poll).
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live, and is the device's.
        unsafe { check(sys::wf_device_synchronize(self.device().handle.get(), self.as_raw())) }?;
        self.poll_replays()
    }

    /// Returns the bad index that a finished kernel has found, if any, and clears it. It never
    /// waits.
    pub fn poll(&self) -> Result<()> {
        // SAFETY: the stream is live, and is the device's.
        unsafe { check(sys::wf_device_poll(self.device().handle.get(), self.as_raw())) }?;
        self.poll_replays()
    }

    /// As [`poll`](Self::poll), for the graphs that `Program::capture` has made for this stream.
    pub(crate) fn poll_replays(&self) -> Result<()> {
        #[cfg(feature = "cudarc")]
        self.recorders.poll()?;
        Ok(())
    }

    /// Waits for the work that `enqueue` puts on this stream, and gives the device's time for it.
    pub fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        self.queue.time(enqueue)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.queue.abandoned.store(true, Ordering::Release);
    }
}

impl Queue {
    #[inline]
    fn raw(&self) -> *mut c_void {
        match &self.native {
            // SAFETY: the handle is live.
            Native::Own(handle) => unsafe { sys::wf_stream_native(handle.get()) },
            Native::Raw(address) => std::ptr::with_exposed_provenance_mut(*address),
            #[cfg(feature = "cudarc")]
            Native::Cudarc(stream) => stream.cu_stream().cast(),
        }
    }

    /// Unlike `synchronize`, it leaves an index error for the stream's owner to find.
    pub fn wait(&self) -> Result<()> {
        self.time(|| Ok(())).map(drop)
    }

    fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let mut seconds = 0.0;
        // SAFETY: the stream is live, and the timer is made for its device.
        unsafe {
            let timer =
                Handle::create(|timer| sys::wf_timer_create(self.device.handle.get(), timer))?;
            check(sys::wf_timer_start(timer.get(), self.raw()))?;
            enqueue()?;
            check(sys::wf_timer_stop(timer.get(), self.raw()))?;
            check(sys::wf_timer_seconds(timer.get(), &mut seconds))?;
        }
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}
