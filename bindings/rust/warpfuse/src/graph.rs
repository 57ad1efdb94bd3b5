use std::panic::Location;
use std::ptr;
use std::str::FromStr;

use warpfuse_sys as sys;

use crate::error::{Error, Result, check};
use crate::ffi::{Handle, c_size, c_string};
use crate::operand::Repr;
use crate::{DType, Operand, Value};

/// Operations under construction. Threads may add to one graph at once.
///
/// ```
/// use warpfuse::{DType, Graph};
///
/// let graph = Graph::new()?;
/// let x = graph.input("x", DType::F32, &[None, Some(64)])?;
/// graph.output("y", x.softmax(-1))?;
///
/// let again: Graph = graph.to_text()?.parse()?;
/// assert_eq!(again.outputs()?[0].value.shape()?, [None, Some(64)]);
/// # Ok::<(), warpfuse::Error>(())
/// ```
#[derive(Debug)]
pub struct Graph(pub(crate) Handle<sys::wf_graph>);

/// An input or an output of a graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name, which may be empty.
    pub name: String,
    /// Its value, which tells the dtype and the shape.
    pub value: Value,
    /// What each call leaves in an input that [`Value::update`] writes.
    pub update: Option<Value>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Result<Self> {
        // SAFETY: it takes only the result.
        unsafe { Handle::create(|graph| sys::wf_graph_create(graph)) }.map(Self)
    }

    /// Adds the next input, a tensor. Each call chooses the sizes that are `None`.
    pub fn input(&self, name: &str, dtype: DType, shape: &[Option<usize>]) -> Result<Value> {
        let name = c_string(name)?;
        let sizes = shape.iter().map(|size| size.map_or(Ok(sys::WF_SYMBOLIC.into()), c_size));
        let sizes: Vec<i64> = sizes.collect::<Result<_>>()?;
        // SAFETY: the name and the sizes outlive the call.
        let node = unsafe {
            Handle::create(|value| {
                sys::wf_input(
                    self.0.get(),
                    name.as_ptr(),
                    dtype.raw(),
                    sizes.as_ptr(),
                    sizes.len(),
                    value,
                )
            })
        };
        Ok(self.value(Ok(node?)))
    }

    /// Adds the next input, a number of dtype `Bool`, `I64` or `F64` that may change from call to
    /// call with no recompile. A call passes [`Tensor::scalar`](crate::Tensor::scalar), or a tensor
    /// of rank 0 on the device.
    pub fn scalar_input(&self, name: &str, dtype: DType) -> Result<Value> {
        let name = c_string(name)?;
        // SAFETY: the name outlives the call.
        let node = unsafe {
            Handle::create(|value| {
                sys::wf_scalar_input(self.0.get(), name.as_ptr(), dtype.raw(), value)
            })
        };
        Ok(self.value(Ok(node?)))
    }

    /// A number as a value. Ops take plain numbers too.
    #[track_caller]
    pub fn constant(&self, number: impl Into<Operand>) -> Value {
        let location = Location::caller();
        self.value(self.node(number.into()).map_err(|error| error.at(location)))
    }

    /// Makes `value` the next output, or returns the error of the op that failed to make it.
    pub fn output(&self, name: &str, value: impl Into<Operand>) -> Result<()> {
        let (name, node) = (c_string(name)?, self.node(value.into())?);
        // SAFETY: the name and the node outlive the call.
        unsafe { check(sys::wf_output(self.0.get(), name.as_ptr(), node.get())) }
    }

    /// The inputs, in the order in which a call passes them.
    pub fn inputs(&self) -> Result<Vec<Port>> {
        let graph = self.0.get();
        // SAFETY: the graph is live, and the library checks the position.
        unsafe {
            let port = |i| {
                let name = Handle::create(|text| sys::wf_graph_input_name(graph, i, text))?;
                let node = Handle::create(|value| sys::wf_graph_input(graph, i, value))?;
                let update = Handle::optional(|value| sys::wf_graph_input_update(graph, i, value))?;
                Ok(Port {
                    name: name.string(),
                    value: self.value(Ok(node)),
                    update: update.map(|node| self.value(Ok(node))),
                })
            };
            (0..sys::wf_graph_input_count(graph)).map(port).collect()
        }
    }

    /// The outputs, in the order in which a call passes them.
    pub fn outputs(&self) -> Result<Vec<Port>> {
        let graph = self.0.get();
        // SAFETY: the graph is live, and the library checks the position.
        unsafe {
            let port = |i| {
                let name = Handle::create(|text| sys::wf_graph_output_name(graph, i, text))?;
                let node = Handle::create(|value| sys::wf_graph_output(graph, i, value))?;
                Ok(Port { name: name.string(), value: self.value(Ok(node)), update: None })
            };
            (0..sys::wf_graph_output_count(graph)).map(port).collect()
        }
    }

    /// The graph as text that people can read. [`str::parse`] reads it back, and need not trust it.
    pub fn to_text(&self) -> Result<String> {
        // SAFETY: the graph is live.
        Ok(unsafe { Handle::create(|text| sys::wf_graph_to_text(self.0.get(), text)) }?.string())
    }

    pub(crate) fn share(&self) -> Self {
        Self(self.0.clone())
    }

    fn value(&self, node: Result<Handle<sys::wf_value>>) -> Value {
        Value { graph: self.share(), node }
    }

    fn node(&self, operand: Operand) -> Result<Handle<sys::wf_value>> {
        let graph = self.0.get();
        // SAFETY: the graph is live.
        unsafe {
            match operand.0 {
                Repr::Value(value) => value.node,
                Repr::Float(x) => Handle::create(|value| sys::wf_constant_float(graph, x, value)),
                Repr::Bool(x) => {
                    Handle::create(|value| sys::wf_constant_bool(graph, x.into(), value))
                }
                Repr::Int(x) => {
                    let x = x?;
                    Handle::create(|value| sys::wf_constant_int(graph, x, value))
                }
            }
        }
    }

    /// Adds an op, whose failure stays in the value.
    ///
    /// # Safety
    ///
    /// `call` returns the result of an op's function, to which it gives [`Op::graph`], operands
    /// from the [`Op`], and its second argument.
    #[track_caller]
    pub(crate) unsafe fn apply(
        &self,
        call: impl FnOnce(&mut Op, *mut *mut sys::wf_value) -> Result<*mut sys::wf_error>,
    ) -> Value {
        let location = Location::caller();
        let mut op = Op { graph: self.0.get(), owner: self, held: Vec::new() };
        let mut raw = ptr::null_mut();
        // SAFETY: as the caller promises.
        let node = call(&mut op, &mut raw).and_then(|error| unsafe {
            Handle::create(|value| {
                *value = raw;
                error
            })
        });
        self.value(node.map_err(|error| error.at(location)))
    }
}

impl FromStr for Graph {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (source, size) = (text.as_ptr().cast(), text.len());
        // SAFETY: it reads `size` bytes, which need no NUL.
        unsafe { Handle::create(|graph| sys::wf_graph_from_text(source, size, graph)) }.map(Self)
    }
}

/// Keeps the operands of one op alive until it has been added.
pub(crate) struct Op<'g> {
    pub graph: *mut sys::wf_graph,
    owner: &'g Graph,
    held: Vec<Handle<sys::wf_value>>,
}

impl Op<'_> {
    pub fn one(&mut self, operand: impl Into<Operand>) -> Result<*const sys::wf_value> {
        let node = self.owner.node(operand.into())?;
        let raw = node.get();
        self.held.push(node);
        Ok(raw)
    }

    pub fn optional(
        &mut self,
        operand: Option<impl Into<Operand>>,
    ) -> Result<*const sys::wf_value> {
        operand.map_or(Ok(ptr::null()), |operand| self.one(operand))
    }

    pub fn many(
        &mut self,
        operands: impl IntoIterator<Item: Into<Operand>>,
    ) -> Result<Vec<*const sys::wf_value>> {
        operands.into_iter().map(|operand| self.one(operand)).collect()
    }
}
