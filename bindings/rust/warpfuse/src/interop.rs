//! cudarc's streams and slices.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::sys::{CUresult, CUstreamCaptureStatus};
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice,
    DriverError, ValidAsZeroBits,
};

use crate::device::gpu;
use crate::error::{Error, ErrorCode, Result, fail};
use crate::in_flight::Access;
use crate::stream::Native;
use crate::tensor::{Lend, LendMut, Memory, Source};
use crate::{Device, Element, F8E4M3Fn, F8E5M2, Storage, StorageMut, Stream};

/// CU_STREAM_PER_THREAD
const PER_THREAD_STREAM: usize = 2;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let code = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorCode::OutOfMemory,
            _ => ErrorCode::Device,
        };
        Self::new(code, format!("cudarc: {error}"))
    }
}

impl Stream {
    /// A stream of cudarc's, on which calls may take cudarc's slices. They take part in its event
    /// tracking as its own launches do.
    ///
    /// ```no_run
    /// use warpfuse::cudarc::driver::CudaContext;
    /// use warpfuse::{Program, Stream, Tensor};
    ///
    /// # fn f(program: &Program) -> warpfuse::Result<()> {
    /// let cuda = CudaContext::new(0)?.new_stream()?;
    /// let x = cuda.clone_htod(&[1f32; 64])?;
    /// let mut y = cuda.alloc_zeros::<f32>(64)?;
    ///
    /// let stream = Stream::from_cudarc(&cuda)?;
    /// program.run(&stream, [Tensor::new(&x, &[64])?], [Tensor::new_mut(&mut y, &[64])?])?;
    /// println!("{:?}", cuda.clone_dtoh(&y)?);
    /// # Ok(())
    /// # }
    /// ```
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        if !stream.context().is_primary() {
            fail!(Device, "the stream is not of a primary context; use CudaContext::new");
        }
        if stream.cu_stream().addr() == PER_THREAD_STREAM {
            fail!(
                Argument,
                "no other thread could wait for the per-thread stream; use CudaContext::new_stream"
            );
        }
        let device = Device::open(&format!("cuda:{}", stream.context().ordinal()))?;
        Ok(Self::with(device, Native::Cudarc(stream.clone())))
    }

    /// Lets [`Program::run`](crate::Program::run) be recorded by a capture that you begin, such as
    /// one of several programs. For one, [`Program::capture`](crate::Program::capture) is safe.
    ///
    /// The driver refuses to wait for earlier events during a capture, so turn off cudarc's event
    /// tracking first.
    ///
    /// # Safety
    ///
    /// The CUDA graph is replayed only while the programs and the memory of the recorded calls are
    /// alive and not otherwise in use.
    pub unsafe fn allow_capture(&mut self) {
        self.allows_capture = true;
    }

    pub(crate) fn cudarc(&self) -> Option<&Arc<CudaStream>> {
        match &self.queue.native {
            Native::Cudarc(stream) => Some(stream),
            _ => None,
        }
    }

    pub(crate) fn is_captured(&self) -> Result<bool> {
        let status = self.cudarc().map(|stream| stream.capture_status()).transpose()?;
        Ok(status
            .is_some_and(|status| status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE))
    }

    /// cudarc lets safe code begin a capture, and replay it after the tensors are gone.
    pub(crate) fn refuse_foreign_capture(&self) -> Result<()> {
        if !self.allows_capture && self.is_captured()? {
            fail!(
                Argument,
                "the stream is being captured, and the CUDA graph could outlive the tensors; use \
                 Program::capture or Stream::allow_capture"
            );
        }
        Ok(())
    }
}

pub(crate) enum View<'a> {
    Shared(CudaView<'a, u8>),
    Exclusive(CudaViewMut<'a, u8>),
}

impl View<'_> {
    fn owner(&self) -> &Arc<CudaStream> {
        match self {
            Self::Shared(view) => view.stream(),
            Self::Exclusive(view) => view.stream(),
        }
    }

    /// The address alone. The guard is forgotten, so that no use is recorded.
    pub fn address(&self) -> *mut c_void {
        let (address, guard) = match self {
            Self::Shared(view) => view.device_ptr(view.stream()),
            Self::Exclusive(view) => view.device_ptr(view.stream()),
        };
        std::mem::forget(guard);
        address as _
    }

    pub fn lend(
        &mut self,
        stream: &Stream,
        access: Access,
        launch: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<()> {
        let context = self.owner().context();
        let Some(stream) = stream.cudarc().filter(|stream| Arc::ptr_eq(stream.context(), context))
        else {
            fail!(
                Device,
                "a slice of cudarc's needs a stream of its own CudaContext; see Stream::from_cudarc"
            );
        };
        // A slice is freed in the order of the stream that allocated it, which cudarc makes wait
        // only for the latest reader. Whoever has turned tracking off has promised to do the
        // ordering.
        let foreign = self.owner() != stream && context.is_event_tracking();
        let owner = foreign.then(|| self.owner().clone());
        if let Some(owner) = &owner {
            stream.join(owner)?;
        }
        let (address, guard) = match (self, access) {
            (Self::Exclusive(view), Access::Write) => view.device_ptr_mut(stream),
            (Self::Exclusive(view), Access::Read) => view.device_ptr(stream),
            (Self::Shared(view), _) => view.device_ptr(stream),
        };
        let launched = launch(address as _);
        drop(guard);
        let joined = owner.map_or(Ok(()), |owner| owner.join(stream));
        launched.and(joined.map_err(Error::from))
    }
}

fn memory<T: Element>(view: Option<View<'_>>, len: usize) -> Memory<'_> {
    let view = view.expect("a slice has as many bytes as it says");
    let place = gpu(view.owner().context().ordinal() as i32);
    Memory::of::<T>(Source::Cudarc(view), place, len)
}

macro_rules! shared_storage {
    ($($type:ty),*) => {$(
        impl<T: Element> Storage for $type {}
        impl<T: Element> Lend for $type {
            fn lend(&self) -> Memory<'_> {
                // SAFETY: the bytes are used only as elements of type T.
                let view = unsafe { self.transmute(self.num_bytes()) };
                memory::<T>(view.map(View::Shared), self.len())
            }
        }
    )*};
}

macro_rules! exclusive_storage {
    ($($type:ty),*) => {$(
        impl<T: Element> StorageMut for $type {}
        impl<T: Element> LendMut for $type {
            fn lend_mut(&mut self) -> Memory<'_> {
                let len = self.len();
                // SAFETY: the bytes are used only as elements of type T.
                let view = unsafe { self.transmute_mut(self.num_bytes()) };
                memory::<T>(view.map(View::Exclusive), len)
            }
        }
    )*};
}

shared_storage!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
exclusive_storage!(CudaSlice<T>, CudaViewMut<'_, T>);

// SAFETY: it is one byte, and any byte is valid.
unsafe impl DeviceRepr for F8E4M3Fn {}
// SAFETY: likewise.
unsafe impl ValidAsZeroBits for F8E4M3Fn {}
// SAFETY: likewise.
unsafe impl DeviceRepr for F8E5M2 {}
// SAFETY: likewise.
unsafe impl ValidAsZeroBits for F8E5M2 {}
