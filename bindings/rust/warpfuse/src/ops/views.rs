use warpfuse_sys as sys;

use crate::{Axes, Bounds, Graph, Operand, Value};

/// Views and masks, which move no data. A size or a position here is an integer that follows from
/// constants and [`dim`](Self::dim) alone.
impl Value {
    /// The size of one axis, as a number.
    #[track_caller]
    pub fn dim(&self, axis: i64) -> Value {
        op!(self.graph, |op| wf_dim(op.one(self)?, axis))
    }

    /// Repeats the value along new leading axes and along its axes of size 1.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl IntoIterator<Item: Into<Operand>>) -> Value {
        op!(self.graph, |op, shape| wf_broadcast_to(op.one(self)?, shape.as_ptr(), shape.len()))
    }

    /// The same elements in row-major order, in another shape. One size may be -1, for the rest.
    ///
    /// ```
    /// # use warpfuse::{DType, Graph};
    /// # let graph = Graph::new()?;
    /// let x = graph.input("x", DType::F32, &[None, Some(4), Some(8)])?;
    /// assert_eq!(x.reshape([-1, 16]).shape()?, [None, Some(16)]);
    /// assert_eq!(x.reshape([x.dim(0), graph.constant(32)]).shape()?, [None, Some(32)]);
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn reshape(&self, shape: impl IntoIterator<Item: Into<Operand>>) -> Value {
        op!(self.graph, |op, shape| wf_reshape(op.one(self)?, shape.as_ptr(), shape.len()))
    }

    /// Inserts axes of size 1, at these positions of the result.
    #[track_caller]
    pub fn expand_dims(&self, axes: &[i64]) -> Value {
        op!(self.graph, |op| wf_expand_dims(op.one(self)?, axes.as_ptr(), axes.len()))
    }

    /// Removes these axes, which must have size 1.
    #[track_caller]
    pub fn squeeze(&self, axes: &[i64]) -> Value {
        op!(self.graph, |op| wf_squeeze(op.one(self)?, axes.as_ptr(), axes.len()))
    }

    /// Axis `i` of the result is axis `axes[i]` of this value.
    #[track_caller]
    pub fn permute_dims(&self, axes: &[i64]) -> Value {
        op!(self.graph, |op| wf_permute_dims(op.one(self)?, axes.as_ptr(), axes.len()))
    }

    /// Python's `x[start:stop:step]` along one axis, as in `x.slice(-1, ..64, 1)`.
    #[track_caller]
    pub fn slice(&self, axis: i64, bounds: impl Into<Bounds>, step: i64) -> Value {
        let Bounds { start, stop } = bounds.into();
        op!(self.graph, |op| wf_slice(
            op.one(self)?,
            axis,
            op.optional(start)?,
            op.optional(stop)?,
            step
        ))
    }

    /// Python's `x[position]` along one axis, which the result lacks.
    #[track_caller]
    pub fn select(&self, axis: i64, position: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_select(op.one(self)?, axis, op.one(position)?))
    }

    /// Reverses the order of the elements along these axes.
    #[track_caller]
    pub fn flip(&self, axes: impl Into<Axes>) -> Value {
        let axes = axes.into();
        op!(self.graph, |op| wf_flip(op.one(self)?, axes.as_ptr(), axes.count()))
    }

    /// Puts `before` copies of `fill` ahead of the value along one axis, and `after` behind it.
    #[track_caller]
    pub fn pad(
        &self,
        axis: i64,
        before: impl Into<Operand>,
        after: impl Into<Operand>,
        fill: impl Into<Operand>,
    ) -> Value {
        op!(self.graph, |op| wf_pad(
            op.one(self)?,
            axis,
            op.one(before)?,
            op.one(after)?,
            op.one(fill)?
        ))
    }

    /// The value where `column - row <= k` in its last two axes, and 0 elsewhere.
    #[track_caller]
    pub fn tril(&self, k: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_tril(op.one(self)?, op.one(k)?))
    }

    /// The value where `column - row >= k` in its last two axes, and 0 elsewhere.
    #[track_caller]
    pub fn triu(&self, k: impl Into<Operand>) -> Value {
        op!(self.graph, |op| wf_triu(op.one(self)?, op.one(k)?))
    }
}

impl Graph {
    /// Joins one or more tensors along an axis.
    #[track_caller]
    pub fn concat(&self, pieces: impl IntoIterator<Item: Into<Operand>>, axis: i64) -> Value {
        op!(self, |op, pieces| wf_concat(pieces.as_ptr(), pieces.len(), axis))
    }
}
