use std::ffi::c_void;
use std::marker::PhantomData;
use std::{fmt, ptr};

use warpfuse_sys as sys;

use crate::device::{HOST, gpu};
use crate::in_flight::{Access, InFlight};
use crate::layout::Layout;
use crate::{DType, Device, Element, Result};

/// Memory that a [`Tensor`] may borrow: a slice, an array, a `Vec`, a [`Buffer`](crate::Buffer), or
/// with the feature `cudarc` a `CudaSlice`, a `CudaView` or a `CudaViewMut`.
///
/// Host memory serves for the devices `cpu` and `sim`, and for scalar inputs on any device.
pub trait Storage: Lend {}

/// [`Storage`] that a call may write.
pub trait StorageMut: Storage + LendMut {}

pub trait Lend {
    fn lend(&self) -> Memory<'_>;
}

pub trait LendMut {
    fn lend_mut(&mut self) -> Memory<'_>;
}

#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub struct Memory<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) place: sys::wf_dl_device,
    pub(crate) dtype: DType,
    len: usize,
}

impl<'a> Memory<'a> {
    pub(crate) fn of<T: Element>(source: Source<'a>, place: sys::wf_dl_device, len: usize) -> Self {
        Self { source, place, dtype: T::DTYPE, len }
    }
}

pub(crate) enum Source<'a> {
    Placeholder,
    /// Room and alignment for any element.
    Scalar(u64),
    Address(*mut c_void, PhantomData<&'a ()>),
    Buffer(&'a InFlight<sys::wf_buffer>),
    #[cfg(feature = "cudarc")]
    Cudarc(crate::interop::View<'a>),
}

/// An argument of a call: borrowed memory with a shape that is known to fit in it.
///
/// An output, or an input that the program updates, must come from a constructor whose name ends in
/// `_mut`. So the compiler refuses a call whose output is also another argument:
///
/// ```compile_fail,E0502
/// # use warpfuse::{Program, Stream, Tensor};
/// # fn f(program: &Program, stream: &Stream) -> warpfuse::Result<()> {
/// let mut x = [0f32; 4];
/// program.run(stream, [Tensor::new(&x, &[4])?], [Tensor::new_mut(&mut x, &[4])?])
/// # }
/// ```
///
/// And a tensor cannot outlive its memory:
///
/// ```compile_fail,E0505
/// # use warpfuse::{Buffer, Program, Stream, Tensor};
/// # fn f(program: &Program, stream: &Stream, x: Buffer<f32>) -> warpfuse::Result<()> {
/// let tensor = Tensor::new(&x, &[4])?;
/// drop(x);
/// program.run(stream, [tensor], [])
/// # }
/// ```
pub struct Tensor<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) layout: Layout,
    pub(crate) access: Access,
}

// SAFETY: it stands for a `&[T]` or a `&mut [T]`, where `T` is `Send` and `Sync`.
unsafe impl Send for Tensor<'_> {}
// SAFETY: likewise, and a call that writes takes its tensors by value or by `&mut`.
unsafe impl Sync for Tensor<'_> {}

impl<'a> Tensor<'a> {
    /// The first elements of `data`, in row-major order. It fails if there are too few.
    #[inline]
    pub fn new<S: Storage + ?Sized>(data: &'a S, shape: &[usize]) -> Result<Self> {
        Self::checked(data.lend(), Layout::dense(shape)?, Access::Read)
    }

    /// As [`new`](Self::new), for a call to write.
    #[inline]
    pub fn new_mut<S: StorageMut + ?Sized>(data: &'a mut S, shape: &[usize]) -> Result<Self> {
        Self::checked(data.lend_mut(), Layout::dense(shape)?, Access::Write)
    }

    /// The element at `i` is `data[offset + i[0] * strides[0] + i[1] * strides[1] + ...]`. It fails
    /// if any is outside `data`.
    ///
    /// ```
    /// # use warpfuse::Tensor;
    /// let data = [0f32; 6];
    /// let transposed = Tensor::strided(&data, &[3, 2], &[1, 3], 0)?;
    /// let reversed = Tensor::strided(&data, &[6], &[-1], 5)?;
    /// assert!(Tensor::strided(&data, &[6], &[-1], 4).is_err());
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    pub fn strided<S: Storage + ?Sized>(
        data: &'a S,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Self::checked(data.lend(), Layout::strided(shape, strides, offset)?, Access::Read)
    }

    /// As [`strided`](Self::strided), for a call to write. The call refuses one that overlaps
    /// itself.
    pub fn strided_mut<S: StorageMut + ?Sized>(
        data: &'a mut S,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Self::checked(data.lend_mut(), Layout::strided(shape, strides, offset)?, Access::Write)
    }

    /// A number on the host, for a [scalar input](crate::Graph::scalar_input).
    pub fn scalar<T: Element>(number: T) -> Self {
        let mut bits = 0u64;
        // SAFETY: no element is larger or more aligned than a u64.
        unsafe { (&raw mut bits).cast::<T>().write(number) };
        let memory = Memory::of::<T>(Source::Scalar(bits), HOST, 1);
        Self { memory, layout: Layout::default(), access: Access::Read }
    }

    /// A dense tensor with no memory, for [`explain`](crate::Program::explain) and
    /// [`output_shapes`](crate::Program::output_shapes).
    pub fn placeholder(dtype: DType, shape: &[usize]) -> Result<Self> {
        let memory = Memory { source: Source::Placeholder, place: gpu(0), dtype, len: 0 };
        Ok(Self { memory, layout: Layout::dense(shape)?, access: Access::Read })
    }

    /// Memory of another CUDA binding. `data` is the address of element 0, and `None` for `strides`
    /// means row-major and dense.
    ///
    /// # Safety
    ///
    /// Every element is initialised memory of `device`. Until the kernels of each call have run, it
    /// stays allocated, no one else writes it and, if the call writes it, no one else reads it.
    pub unsafe fn from_raw_parts(
        device: &Device,
        data: *mut c_void,
        dtype: DType,
        shape: &[usize],
        strides: Option<&[isize]>,
    ) -> Result<Self> {
        let layout = match strides {
            Some(strides) => Layout::strided(shape, strides, 0)?,
            None => Layout::dense(shape)?,
        };
        let source = Source::Address(data, PhantomData);
        let memory = Memory { source, place: device.place, dtype, len: 0 };
        Ok(Self { memory, layout, access: Access::Write })
    }

    #[inline]
    fn checked(memory: Memory<'a>, layout: Layout, access: Access) -> Result<Self> {
        layout.check_within(memory.len)?;
        Ok(Self { memory, layout, access })
    }
}

impl Memory<'_> {
    /// The result points into `self` and `layout`. For cudarc's memory, its `data` is left null.
    #[inline]
    pub(crate) fn describe(&self, layout: &Layout) -> sys::wf_tensor {
        let data = match &self.source {
            Source::Placeholder => ptr::null_mut(),
            Source::Scalar(bits) => ptr::from_ref(bits).cast_mut().cast(),
            Source::Address(data, _) => *data,
            // SAFETY: the buffer is live.
            Source::Buffer(buffer) => unsafe { sys::wf_buffer_data(buffer.get()) },
            #[cfg(feature = "cudarc")]
            Source::Cudarc(_) => ptr::null_mut(),
        };
        let dtype = self.dtype.to_dl();
        sys::wf_tensor {
            data,
            device: self.place,
            ndim: layout.rank as i32,
            dtype,
            shape: layout.sizes.as_ptr(),
            strides: layout.strides.as_ref().map_or(ptr::null(), |strides| strides.as_ptr()),
            byte_offset: layout.offset as u64 * u64::from(dtype.bits / 8),
        }
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}, {:?})", self.memory.dtype, self.layout)
    }
}

fn host<'a, T: Element>(data: *mut [T]) -> Memory<'a> {
    Memory::of::<T>(Source::Address(data.cast(), PhantomData), HOST, data.len())
}

macro_rules! host_storage {
    ($([$($parameter:tt)*] $type:ty,)*) => {$(
        impl<T: Element, $($parameter)*> Storage for $type {}
        impl<T: Element, $($parameter)*> Lend for $type {
            fn lend(&self) -> Memory<'_> {
                host(ptr::from_ref(&self[..]).cast_mut())
            }
        }

        impl<T: Element, $($parameter)*> StorageMut for $type {}
        impl<T: Element, $($parameter)*> LendMut for $type {
            fn lend_mut(&mut self) -> Memory<'_> {
                host(&mut self[..])
            }
        }
    )*};
}

host_storage! {
    [] [T],
    [] Vec<T>,
    [const N: usize] [T; N],
}
