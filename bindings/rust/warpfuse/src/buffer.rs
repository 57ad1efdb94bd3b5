use std::marker::PhantomData;

use warpfuse_sys as sys;

use crate::error::{Result, check, fail};
use crate::ffi::Handle;
use crate::in_flight::{Access, InFlight};
use crate::tensor::{Lend, LendMut, Memory, Source};
use crate::{Device, Element, Storage, StorageMut, Stream};

/// Initialised elements in a device's memory.
///
/// Any number of streams may read a buffer at once. If a stream is to read what another has
/// written, or to write what another has used, the call first waits for that other stream. Dropping
/// a buffer waits for the streams that have used it.
#[derive(Debug)]
pub struct Buffer<T: Element> {
    pub(crate) memory: InFlight<sys::wf_buffer>,
    device: Device,
    len: usize,
    element: PhantomData<T>,
}

/// The most zeros that are kept on the host while a buffer is cleared.
const ZEROS_BYTES: usize = 4 << 20;

impl<T: Element> Buffer<T> {
    /// `len` zeros on the stream's device.
    pub fn zeroed(stream: &Stream, len: usize) -> Result<Self> {
        let mut buffer = Self::uninitialised(stream, len)?;
        let piece = ZEROS_BYTES / size_of::<T>();
        let zeros = vec![T::default(); len.min(piece)];
        for offset in (0..len).step_by(piece) {
            buffer.write(stream, offset, &zeros[..piece.min(len - offset)])?;
        }
        Ok(buffer)
    }

    /// A copy of `elements` on the stream's device.
    pub fn from_slice(stream: &Stream, elements: &[T]) -> Result<Self> {
        let mut buffer = Self::uninitialised(stream, elements.len())?;
        buffer.write(stream, 0, elements)?;
        Ok(buffer)
    }

    pub(crate) fn uninitialised(stream: &Stream, len: usize) -> Result<Self> {
        let Some(bytes) = len.checked_mul(size_of::<T>()) else {
            fail!(OutOfMemory, "{len} elements of {} are 2^64 bytes or more", T::DTYPE);
        };
        let device = stream.device().clone();
        // SAFETY: the device is live.
        let handle = unsafe {
            Handle::create(|buffer| sys::wf_buffer_create(device.handle.get(), bytes, buffer))
        }?;
        Ok(Self { memory: InFlight::new(handle), device, len, element: PhantomData })
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Copies `from` to the elements from `offset` on, after the stream's earlier work, and waits.
    pub fn write(&mut self, stream: &Stream, offset: usize, from: &[T]) -> Result<()> {
        let offset = self.begin_copy(stream, offset, from.len(), Access::Write)?;
        let (data, bytes) = (from.as_ptr().cast(), size_of_val(from));
        // SAFETY: the copy ends before the call returns, and no other stream uses the buffer.
        unsafe {
            check(sys::wf_buffer_write(self.memory.get(), offset, data, bytes, stream.as_raw()))
        }
    }

    /// Fills `to` with the elements from `offset` on, after the stream's earlier work, and waits.
    pub fn read(&self, stream: &Stream, offset: usize, to: &mut [T]) -> Result<()> {
        let offset = self.begin_copy(stream, offset, to.len(), Access::Read)?;
        let (bytes, data) = (size_of_val(to), to.as_mut_ptr().cast());
        // SAFETY: the copy ends before the call returns, and no other stream writes the buffer.
        unsafe {
            check(sys::wf_buffer_read(self.memory.get(), offset, data, bytes, stream.as_raw()))
        }?;
        stream.poll_replays()
    }

    /// All its elements, after the stream's earlier work.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let mut elements = vec![T::default(); self.len];
        self.read(stream, 0, &mut elements)?;
        Ok(elements)
    }

    /// Returns the offset in bytes.
    fn begin_copy(
        &self,
        stream: &Stream,
        offset: usize,
        count: usize,
        access: Access,
    ) -> Result<usize> {
        if stream.device().place != self.device.place {
            fail!(
                Device,
                "the buffer is on {}, and the stream is on {}",
                self.device.name(),
                stream.device().name()
            );
        }
        if offset > self.len || count > self.len - offset {
            fail!(
                Shape,
                "{count} elements at offset {offset} do not fit in a buffer of {}",
                self.len
            );
        }
        #[cfg(feature = "cudarc")]
        if stream.is_captured()? {
            fail!(Argument, "a copy waits, so it cannot be on a stream that is being captured");
        }
        self.memory.enter(stream, access)?;
        Ok(offset * size_of::<T>())
    }
}

impl<T: Element> Storage for Buffer<T> {}
impl<T: Element> Lend for Buffer<T> {
    fn lend(&self) -> Memory<'_> {
        Memory::of::<T>(Source::Buffer(&self.memory), self.device.place, self.len)
    }
}

impl<T: Element> StorageMut for Buffer<T> {}
impl<T: Element> LendMut for Buffer<T> {
    fn lend_mut(&mut self) -> Memory<'_> {
        self.lend()
    }
}
