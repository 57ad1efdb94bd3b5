//! Shapes and strides, and the proof that they stay inside their memory.

use std::fmt;

use warpfuse_sys as sys;

use crate::error::{Result, fail};
use crate::ffi::c_size;

const MAX_RANK: usize = sys::WF_MAX_RANK as usize;

#[inline]
pub(crate) fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        fail!(Limit, "a shape has {rank} axes, and may have at most {MAX_RANK}");
    }
    Ok(())
}

/// It has no heap memory, so that making a tensor for each call costs no allocation.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Layout {
    pub rank: usize,
    pub sizes: [i64; MAX_RANK],
    pub strides: Option<[i64; MAX_RANK]>,
    /// In elements, from the start of the memory to element 0.
    pub offset: usize,
}

impl Layout {
    #[inline]
    pub fn dense(shape: &[usize]) -> Result<Self> {
        check_rank(shape.len())?;
        let mut layout = Self { rank: shape.len(), ..Self::default() };
        for (to, &size) in layout.sizes.iter_mut().zip(shape) {
            *to = c_size(size)?;
        }
        Ok(layout)
    }

    pub fn strided(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        let dense = Self::dense(shape)?;
        if strides.len() != shape.len() {
            fail!(Shape, "shape {shape:?} and strides {strides:?} differ in rank");
        }
        let strides = std::array::from_fn(|axis| strides.get(axis).map_or(0, |&s| s as i64));
        Ok(Self { strides: Some(strides), offset, ..dense })
    }

    /// Refuses a layout that reaches an element outside `0..len`.
    #[inline]
    pub fn check_within(&self, len: usize) -> Result<()> {
        if self.shape().contains(&0) {
            if self.offset > len {
                fail!(Shape, "{self:?} starts past its memory, which has {len} elements");
            }
            return Ok(());
        }
        let Some((first, last)) = self.reach() else {
            fail!(Shape, "{self:?} spans 2^63 elements or more, and its memory has {len}");
        };
        if first < 0 || last as u64 >= len as u64 {
            fail!(Shape, "{self:?} reaches elements {first} to {last}, and its memory has {len}");
        }
        Ok(())
    }

    fn shape(&self) -> &[i64] {
        &self.sizes[..self.rank]
    }

    /// The lowest and the highest element of a layout that is not empty; `None` on overflow.
    #[inline]
    fn reach(&self) -> Option<(i64, i64)> {
        let Some(strides) = &self.strides else {
            let count =
                self.shape().iter().try_fold(1i64, |count, &size| count.checked_mul(size))?;
            return Some((0, count - 1));
        };
        let origin = i64::try_from(self.offset).ok()?;
        let (mut first, mut last) = (origin, origin);
        for (&size, &stride) in self.shape().iter().zip(strides) {
            let edge = if stride < 0 { &mut first } else { &mut last };
            *edge = edge.checked_add((size - 1).checked_mul(stride)?)?;
        }
        Some((first, last))
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shape {:?}", self.shape())?;
        let Some(strides) = &self.strides else {
            return Ok(());
        };
        write!(f, " with strides {:?} and offset {}", &strides[..self.rank], self.offset)
    }
}
