//! What ops take. Each type here is made by `into`, so callers seldom name one.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use warpfuse_sys as sys;

use crate::ffi::c_size;
use crate::{Result, Value};

/// A [`Value`], a reference to one, or a plain number.
///
/// Numbers act as Python's do in PyTorch: they never widen a tensor of their own kind.
#[derive(Clone, Debug)]
pub struct Operand(pub(crate) Repr);

#[derive(Clone, Debug)]
pub(crate) enum Repr {
    Value(Value),
    Float(f64),
    Int(Result<i64>),
    Bool(bool),
}

macro_rules! operands {
    ($($x:ident: $type:ty => $repr:expr,)*) => {$(
        impl From<$type> for Operand {
            fn from($x: $type) -> Self {
                Self($repr)
            }
        }
    )*};
}

operands! {
    x: Value => Repr::Value(x),
    x: &Value => Repr::Value(x.clone()),
    x: f64 => Repr::Float(x),
    x: f32 => Repr::Float(x.into()),
    x: i64 => Repr::Int(Ok(x)),
    x: i32 => Repr::Int(Ok(x.into())),
    x: u32 => Repr::Int(Ok(x.into())),
    x: usize => Repr::Int(c_size(x)),
    x: bool => Repr::Bool(x),
}

/// One axis, an array or a slice of axes, or `..` for all. A negative axis counts from the end.
#[derive(Clone, Debug)]
pub struct Axes(Option<Vec<i64>>);

impl Axes {
    pub(crate) fn as_ptr(&self) -> *const i64 {
        self.0.as_deref().unwrap_or_default().as_ptr()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.as_ref().map_or(sys::WF_ALL_AXES, Vec::len)
    }
}

impl From<i64> for Axes {
    fn from(axis: i64) -> Self {
        Self(Some(vec![axis]))
    }
}

impl<const N: usize> From<[i64; N]> for Axes {
    fn from(axes: [i64; N]) -> Self {
        Self(Some(axes.into()))
    }
}

impl From<&[i64]> for Axes {
    fn from(axes: &[i64]) -> Self {
        Self(Some(axes.into()))
    }
}

impl From<RangeFull> for Axes {
    fn from(_: RangeFull) -> Self {
        Self(None)
    }
}

/// The ends of a slice: `start..stop`, `start..`, `..stop` or `..`.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub(crate) start: Option<Operand>,
    pub(crate) stop: Option<Operand>,
}

impl<T: Into<Operand>> From<Range<T>> for Bounds {
    fn from(range: Range<T>) -> Self {
        Self { start: Some(range.start.into()), stop: Some(range.end.into()) }
    }
}

impl<T: Into<Operand>> From<RangeFrom<T>> for Bounds {
    fn from(range: RangeFrom<T>) -> Self {
        Self { start: Some(range.start.into()), stop: None }
    }
}

impl<T: Into<Operand>> From<RangeTo<T>> for Bounds {
    fn from(range: RangeTo<T>) -> Self {
        Self { start: None, stop: Some(range.end.into()) }
    }
}

impl From<RangeFull> for Bounds {
    fn from(_: RangeFull) -> Self {
        Self { start: None, stop: None }
    }
}
