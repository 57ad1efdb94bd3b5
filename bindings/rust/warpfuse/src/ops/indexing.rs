use warpfuse_sys as sys;

use crate::{Operand, Result, Value};

/// What an op does with an index outside its axis. No mode touches memory outside the tensor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutOfRange {
    /// Reports [`ErrorCode::Index`](crate::ErrorCode::Index). If a GPU's kernel finds the index,
    /// the error comes from a later call on that stream, such as
    /// [`Stream::synchronize`](crate::Stream::synchronize).
    #[default]
    Error = sys::WF_OUT_OF_RANGE_ERROR as isize,
    /// Takes the nearest index in range. A slice moves as a whole.
    Clamp = sys::WF_OUT_OF_RANGE_CLAMP as isize,
    /// Reads 0, or writes nothing, element by element.
    Ignore = sys::WF_OUT_OF_RANGE_IGNORE as isize,
}

/// Indexing by data. An index or a start is any integer value, and a negative one counts from the
/// end. The ops that write give a changed copy, which [`update`](Self::update) stores in place.
impl Value {
    /// The slices at `indices` along one axis, in place of which the result has the indices' axes.
    #[track_caller]
    pub fn take(&self, indices: impl Into<Operand>, axis: i64, mode: OutOfRange) -> Value {
        op!(self.graph, |op| wf_take(op.one(self)?, op.one(indices)?, axis, mode as _))
    }

    /// For axis 1, `result[i][j] = x[i][indices[i][j]]`.
    #[track_caller]
    pub fn take_along_axis(
        &self,
        indices: impl Into<Operand>,
        axis: i64,
        mode: OutOfRange,
    ) -> Value {
        op!(self.graph, |op| wf_take_along_axis(op.one(self)?, op.one(indices)?, axis, mode as _))
    }

    /// `length` elements from `start` along one axis. The start has rank 0, and the length is a
    /// size.
    #[track_caller]
    pub fn dynamic_slice(
        &self,
        axis: i64,
        start: impl Into<Operand>,
        length: impl Into<Operand>,
        mode: OutOfRange,
    ) -> Value {
        op!(self.graph, |op| wf_dynamic_slice(
            op.one(self)?,
            axis,
            op.one(start)?,
            op.one(length)?,
            mode as _
        ))
    }

    /// A copy with `values`, which have this value's rank, from `start` on along one axis.
    #[track_caller]
    pub fn update_slice(
        &self,
        values: impl Into<Operand>,
        axis: i64,
        start: impl Into<Operand>,
        mode: OutOfRange,
    ) -> Value {
        op!(self.graph, |op| wf_update_slice(
            op.one(self)?,
            op.one(values)?,
            axis,
            op.one(start)?,
            mode as _
        ))
    }

    /// A copy with, for axis 1, `result[i][indices[i][j]] = values[i][j]`.
    ///
    /// Of several values for one place, the last stays. `unique` promises that there is only one,
    /// which saves kernels.
    #[track_caller]
    pub fn scatter(
        &self,
        indices: impl Into<Operand>,
        values: impl Into<Operand>,
        axis: i64,
        unique: bool,
        mode: OutOfRange,
    ) -> Value {
        op!(self.graph, |op| wf_scatter(
            op.one(self)?,
            op.one(indices)?,
            op.one(values)?,
            axis,
            unique.into(),
            mode as _
        ))
    }

    /// As [`scatter`](Self::scatter), but every value is added to its place.
    #[track_caller]
    pub fn scatter_add(
        &self,
        indices: impl Into<Operand>,
        values: impl Into<Operand>,
        axis: i64,
        mode: OutOfRange,
    ) -> Value {
        op!(self.graph, |op| wf_scatter_add(
            op.one(self)?,
            op.one(indices)?,
            op.one(values)?,
            axis,
            mode as _
        ))
    }

    /// A copy with `values` put along all axes at once. `places` has a start and a step for each.
    ///
    /// The value at coordinates `e` goes to `start + step * e[k]` on axis `k`. If the step is 0, it
    /// goes to `start[e]`. `unique` is as in [`scatter`](Self::scatter).
    #[track_caller]
    pub fn assign<S: Into<Operand>>(
        &self,
        values: impl Into<Operand>,
        places: impl IntoIterator<Item = (S, i64)>,
        unique: bool,
        mode: OutOfRange,
    ) -> Value {
        let (starts, steps): (Vec<S>, Vec<i64>) = places.into_iter().unzip();
        op!(self.graph, |op, starts| wf_assign(
            op.one(self)?,
            op.one(values)?,
            starts.as_ptr(),
            steps.as_ptr(),
            steps.len(),
            unique.into(),
            mode as _
        ))
    }

    /// Makes each call write `value` into this input's own memory, and returns those new contents.
    /// `self` still stands for the old ones. A call must pass the input as a mutable tensor.
    ///
    /// ```
    /// use warpfuse::{DType, Device, Graph, OutOfRange, Program, Stream, Tensor};
    ///
    /// let graph = Graph::new()?;
    /// let cache = graph.input("cache", DType::I32, &[None])?;
    /// let position = graph.scalar_input("position", DType::I64)?;
    /// let seven = graph.full([1], 7, DType::I32);
    /// cache.update(cache.update_slice(seven, 0, position, OutOfRange::Error))?;
    ///
    /// let stream = Stream::new(&Device::open("cpu")?)?;
    /// let mut cache = [0; 4];
    /// let inputs = [Tensor::new_mut(&mut cache, &[4])?, Tensor::scalar(2)];
    /// Program::new(&graph)?.run(&stream, inputs, [])?;
    /// assert_eq!(cache, [0, 0, 7, 0]);
    /// # Ok::<(), warpfuse::Error>(())
    /// ```
    #[track_caller]
    pub fn update(&self, value: impl Into<Operand>) -> Result<Value> {
        let contents = op!(self.graph, |op| wf_update(op.one(self)?, op.one(value)?));
        contents.check()
    }
}
