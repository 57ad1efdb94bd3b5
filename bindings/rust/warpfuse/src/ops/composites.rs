use warpfuse_sys as sys;

use crate::{Axes, DType, Operand, Value};

/// How [`Value::gelu`] is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gelu {
    /// By its definition.
    Erf,
    /// By the usual approximation.
    Tanh,
}

/// Conversions, choices, scans and norms.
impl Value {
    /// Converts, rounding to nearest even. Float to integer truncates and saturates.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Value {
        op!(self.graph, |op| wf_astype(op.one(self)?, dtype.raw()))
    }

    /// The same bits as another dtype of the same size.
    #[track_caller]
    pub fn bitcast(&self, dtype: DType) -> Value {
        op!(self.graph, |op| wf_bitcast(op.one(self)?, dtype.raw()))
    }

    /// The op `where`: `a` where this bool value holds, and `b` elsewhere.
    #[track_caller]
    pub fn where_cond(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_where(op.one(self)?, op.one(a)?, op.one(b)?))
    }

    /// `self.maximum(low).minimum(high)`.
    #[track_caller]
    pub fn clip(&self, low: impl Into<Operand>, high: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_clip(op.one(self)?, op.one(low)?, op.one(high)?))
    }

    /// The Gaussian error linear unit.
    #[track_caller]
    pub fn gelu(&self, form: Gelu) -> Value {
        op!(self.graph, |op| wf_gelu(op.one(self)?, (form == Gelu::Tanh).into()))
    }

    /// The sum of squared distances from the mean, over the count less `correction`.
    #[track_caller]
    pub fn var(&self, axes: impl Into<Axes>, keepdims: bool, correction: f64) -> Value {
        let axes = axes.into();
        op!(self.graph, |op| wf_var(
            op.one(self)?,
            axes.as_ptr(),
            axes.count(),
            keepdims.into(),
            correction
        ))
    }

    /// The square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, axes: impl Into<Axes>, keepdims: bool, correction: f64) -> Value {
        let axes = axes.into();
        op!(self.graph, |op| wf_std(
            op.one(self)?,
            axes.as_ptr(),
            axes.count(),
            keepdims.into(),
            correction
        ))
    }

    /// The running sums along an axis. With `include_initial`, a 0 comes first.
    #[track_caller]
    pub fn cumulative_sum(&self, axis: i64, include_initial: bool) -> Value {
        op!(self.graph, |op| wf_cumulative_sum(op.one(self)?, axis, include_initial.into()))
    }

    /// The running products along an axis. With `include_initial`, a 1 comes first.
    #[track_caller]
    pub fn cumulative_prod(&self, axis: i64, include_initial: bool) -> Value {
        op!(self.graph, |op| wf_cumulative_prod(op.one(self)?, axis, include_initial.into()))
    }

    /// `exp(x)` over its sum along an axis, without overflow.
    #[track_caller]
    pub fn softmax(&self, axis: i64) -> Value {
        op!(self.graph, |op| wf_softmax(op.one(self)?, axis))
    }

    /// The logarithm of [`softmax`](Self::softmax), without underflow.
    #[track_caller]
    pub fn log_softmax(&self, axis: i64) -> Value {
        op!(self.graph, |op| wf_log_softmax(op.one(self)?, axis))
    }

    /// `x * rsqrt(mean(x * x) + epsilon) * weight`, in this value's dtype.
    #[track_caller]
    pub fn rms_norm(
        &self,
        axes: impl Into<Axes>,
        weight: Option<&Value>,
        epsilon: impl Into<Operand>,
    ) -> Value {
        let axes = axes.into();
        op!(self.graph, |op| wf_rms_norm(
            op.one(self)?,
            axes.as_ptr(),
            axes.count(),
            op.optional(weight)?,
            op.one(epsilon)?
        ))
    }

    /// `(x - mean(x)) * rsqrt(var(x) + epsilon) * weight + bias`, in this value's dtype.
    #[track_caller]
    pub fn layer_norm(
        &self,
        axes: impl Into<Axes>,
        weight: Option<&Value>,
        bias: Option<&Value>,
        epsilon: impl Into<Operand>,
    ) -> Value {
        let axes = axes.into();
        op!(self.graph, |op| wf_layer_norm(
            op.one(self)?,
            axes.as_ptr(),
            axes.count(),
            op.optional(weight)?,
            op.optional(bias)?,
            op.one(epsilon)?
        ))
    }

    /// The matrix product. Batch axes broadcast, and an operand of one axis is a vector. The two
    /// contracted sizes must be equal.
    #[track_caller]
    pub fn matmul(&self, other: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_matmul(op.one(self)?, op.one(other)?))
    }

    /// `x` times the transpose of a weight of `[outputs, inputs]`, plus `bias`, in the dtype of the
    /// product.
    #[track_caller]
    pub fn linear(&self, weight: impl Into<Operand>, bias: Option<&Value>) -> Value {
        op!(self.graph, |op| wf_linear(op.one(self)?, op.one(weight)?, op.optional(bias)?))
    }

    /// 0 with `probability`, and otherwise `x / (1 - probability)`. `seed` and `offset` are as in
    /// [`Graph::uniform`](crate::Graph::uniform).
    #[track_caller]
    pub fn dropout(
        &self,
        probability: impl Into<Operand>,
        seed: impl Into<Operand>,
        offset: impl Into<Operand>,
    ) -> Value {
        op!(self.graph, |op| wf_dropout(
            op.one(self)?,
            op.one(probability)?,
            op.one(seed)?,
            op.one(offset)?
        ))
    }
}
