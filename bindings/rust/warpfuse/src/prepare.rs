//! Compiling ahead, saving and loading.

use std::ops::RangeInclusive;
use std::path::Path;
use std::ptr;

use warpfuse_sys as sys;

use crate::device::{HOST, gpu};
use crate::error::{Result, check};
use crate::ffi::{Handle, c_path, c_size, c_string};
use crate::layout::check_rank;
use crate::{DType, Device, Program};

/// One size of a [`Prototype`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// This size alone.
    Fixed(usize),
    /// Any size of the [`SizeRange`] at this position. Axes that name one range have equal sizes.
    Range(usize),
}

/// The sizes that an axis may have, as in `SizeRange::new(8..=4096).step_by(8)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeRange {
    first: usize,
    last: usize,
    step: usize,
}

impl SizeRange {
    /// Each of these sizes.
    pub fn new(sizes: RangeInclusive<usize>) -> Self {
        Self { first: *sizes.start(), last: *sizes.end(), step: 1 }
    }

    /// Only the first size, and those that are a multiple of `step` after it.
    pub fn step_by(self, step: usize) -> Self {
        Self { step, ..self }
    }
}

/// What one input of the calls to [`prepare`](Program::prepare) is like.
#[derive(Clone, Debug)]
pub struct Prototype {
    dtype: DType,
    shape: Vec<Size>,
    place: sys::wf_dl_device,
}

impl Prototype {
    /// A tensor on the device. With an empty shape, it also stands for a scalar input there.
    pub fn tensor(dtype: DType, shape: &[Size]) -> Self {
        Self { dtype, shape: shape.into(), place: gpu(0) }
    }

    /// A scalar input that calls pass as [`Tensor::scalar`](crate::Tensor::scalar).
    pub fn scalar(dtype: DType) -> Self {
        Self { dtype, shape: Vec::new(), place: HOST }
    }

    fn sizes(&self) -> Result<Vec<i64>> {
        check_rank(self.shape.len())?;
        let size = |size: &Size| match *size {
            Size::Fixed(size) => c_size(size),
            Size::Range(position) => c_size(position).map(sys::WF_RANGE),
        };
        self.shape.iter().map(size).collect()
    }
}

impl Program {
    /// Plans and compiles now, for `target`, every call whose inputs are like these. The target is
    /// a device's name, or an architecture such as `"sm_90a"`, which needs no GPU.
    ///
    /// It may be called again, to add shapes or targets, and while other threads run the program.
    ///
    /// ```
    /// use warpfuse::{DType, Graph, Options, Program, Prototype, Size, SizeRange};
    ///
    /// let graph = Graph::new()?;
    /// graph.output("y", graph.input("x", DType::F32, &[None, Some(64)])?.softmax(-1))?;
    /// let program = Program::with_options(&graph, &Options::new()?.set("compile", "never")?)?;
    ///
    /// let x = Prototype::tensor(DType::F32, &[Size::Range(0), Size::Fixed(64)]);
    /// program.prepare("cpu", &[x], &[SizeRange::new(1..=32)])?;
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    pub fn prepare(&self, target: &str, inputs: &[Prototype], ranges: &[SizeRange]) -> Result<()> {
        let target = c_string(target)?;
        let column = |field: fn(&SizeRange) -> usize| -> Result<Vec<i64>> {
            ranges.iter().map(field).map(c_size).collect()
        };
        let (firsts, lasts, steps) =
            (column(|r| r.first)?, column(|r| r.last)?, column(|r| r.step)?);
        let shapes: Vec<_> = inputs.iter().map(Prototype::sizes).collect::<Result<_>>()?;
        let describe = |(input, shape): (&Prototype, &Vec<i64>)| sys::wf_tensor {
            device: input.place,
            ndim: shape.len() as i32,
            dtype: input.dtype.to_dl(),
            shape: shape.as_ptr(),
            ..Default::default()
        };
        let tensors: Vec<_> = inputs.iter().zip(&shapes).map(describe).collect();
        let pointers: Vec<_> = tensors.iter().map(ptr::from_ref).collect();
        // SAFETY: the arrays have these lengths, and no tensor's data is read.
        unsafe {
            check(sys::wf_program_prepare(
                self.raw(),
                target.as_ptr(),
                pointers.as_ptr(),
                pointers.len(),
                firsts.as_ptr(),
                lasts.as_ptr(),
                steps.as_ptr(),
                ranges.len(),
            ))
        }
    }

    /// Writes the graph, the options and all that has been prepared to one file, which any language
    /// and every later version can load. An existing file is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = c_path(path.as_ref())?;
        // SAFETY: the path outlives the call.
        unsafe { check(sys::wf_program_save(self.raw(), path.as_ptr())) }
    }

    /// What [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        // SAFETY: the program is live.
        let text = unsafe { Handle::create(|text| sys::wf_program_to_bytes(self.raw(), text)) }?;
        Ok(text.bytes().into())
    }

    /// Reads a saved program, whose prepared calls need no NVRTC.
    ///
    /// With a device, it loads the kernels now, and fails if they are only for other targets.
    /// Without one it needs no GPU, and each kernel is loaded by its first call.
    ///
    /// # Safety
    ///
    /// The file holds machine code, so trust it as you would a shared library. One that is
    /// truncated or damaged is an error; one that has been forged may touch any memory of the
    /// device.
    pub unsafe fn load(path: impl AsRef<Path>, device: Option<&Device>) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        // SAFETY: the path outlives the call, and the caller vouches for the file.
        Self::adopt(unsafe {
            Handle::create(|program| sys::wf_program_load(path.as_ptr(), raw(device), program))
        }?)
    }

    /// As [`load`](Self::load), with the file's contents.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load).
    pub unsafe fn from_bytes(bytes: &[u8], device: Option<&Device>) -> Result<Self> {
        let (data, size) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: there are `size` bytes, for which the caller vouches.
        Self::adopt(unsafe {
            Handle::create(|program| sys::wf_program_from_bytes(data, size, raw(device), program))
        }?)
    }
}

fn raw(device: Option<&Device>) -> *const sys::wf_device {
    device.map_or(ptr::null(), |device| device.handle.get())
}
