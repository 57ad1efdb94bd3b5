use warpfuse_sys as sys;

use crate::{DType, Graph, Operand, Value};

/// Tensors that kernels compute and never read from memory.
impl Graph {
    /// `start + i * step` for i = 0, 1, ... while that is short of `stop`.
    #[track_caller]
    pub fn arange(
        &self,
        start: impl Into<Operand>,
        stop: impl Into<Operand>,
        step: impl Into<Operand>,
        dtype: DType,
    ) -> Value {
        op!(self, |op| wf_arange(op.one(start)?, op.one(stop)?, op.one(step)?, dtype.raw()))
    }

    /// A tensor with `fill`, any value of rank 0, in every element.
    #[track_caller]
    pub fn full(
        &self,
        shape: impl IntoIterator<Item: Into<Operand>>,
        fill: impl Into<Operand>,
        dtype: DType,
    ) -> Value {
        op!(self, |op, shape| wf_full(shape.as_ptr(), shape.len(), op.one(fill)?, dtype.raw()))
    }

    /// Floats that are uniform in [0, 1). Each pair of `seed` and `offset` names an independent
    /// stream, so add 1 to the offset for each op and each step.
    #[track_caller]
    pub fn uniform(
        &self,
        shape: impl IntoIterator<Item: Into<Operand>>,
        dtype: DType,
        seed: impl Into<Operand>,
        offset: impl Into<Operand>,
    ) -> Value {
        op!(self, |op, shape| wf_uniform(
            shape.as_ptr(),
            shape.len(),
            dtype.raw(),
            op.one(seed)?,
            op.one(offset)?
        ))
    }

    /// As [`uniform`](Self::uniform), but normal with mean 0 and variance 1.
    #[track_caller]
    pub fn normal(
        &self,
        shape: impl IntoIterator<Item: Into<Operand>>,
        dtype: DType,
        seed: impl Into<Operand>,
        offset: impl Into<Operand>,
    ) -> Value {
        op!(self, |op, shape| wf_normal(
            shape.as_ptr(),
            shape.len(),
            dtype.raw(),
            op.one(seed)?,
            op.one(offset)?
        ))
    }
}
