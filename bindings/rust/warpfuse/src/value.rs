use std::{fmt, ops};

use warpfuse_sys as sys;

use crate::ffi::{Handle, array};
use crate::{DType, Graph, Operand, Result};

/// A tensor or a number in a graph, which it keeps alive. Cloning one is cheap.
///
/// Ops are methods and operators. Operands broadcast as in NumPy, and dtypes promote as in PyTorch.
/// So `/` gives a float even for integers, and `%` is [`remainder`](Self::remainder).
///
/// An op that fails gives a value that holds the error, as does every op on that value. The error
/// comes out of [`Graph::output`], [`update`](Self::update) or [`check`](Self::check), and tells
/// the line that caused it.
///
/// ```
/// use warpfuse::{DType, ErrorCode, Graph};
///
/// let graph = Graph::new()?;
/// let x = graph.input("x", DType::F32, &[Some(8), Some(4096)])?;
/// let bias = graph.input("bias", DType::F32, &[Some(4095)])?;
/// graph.output("fine", 2.0 * x.exp() - &x)?;
///
/// let error = graph.output("wrong", (&x + &bias).relu()).unwrap_err();
/// assert_eq!(error.code(), ErrorCode::Shape);
/// assert!(error.message().starts_with("add: shapes [8, 4096] and [4095]"));
/// # Ok::<(), warpfuse::Error>(())
/// ```
pub struct Value {
    pub(crate) graph: Graph,
    pub(crate) node: Result<Handle<sys::wf_value>>,
}

impl Value {
    /// The value, or the error that it holds.
    pub fn check(self) -> Result<Self> {
        self.raw()?;
        Ok(self)
    }

    /// The graph that it belongs to.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The type of its elements.
    pub fn dtype(&self) -> Result<DType> {
        // SAFETY: the value is live.
        DType::from_raw(unsafe { sys::wf_value_dtype(self.raw()?) })
    }

    /// Its sizes, with `None` for those that each call chooses.
    pub fn shape(&self) -> Result<Vec<Option<usize>>> {
        let raw = self.raw()?;
        // SAFETY: the sizes last as long as the value.
        let sizes = unsafe { array(sys::wf_value_shape(raw), sys::wf_value_rank(raw)) };
        Ok(sizes.iter().map(|&size| size.try_into().ok()).collect())
    }

    /// Whether it is a number rather than a tensor.
    pub fn is_number(&self) -> Result<bool> {
        // SAFETY: the value is live.
        Ok(unsafe { sys::wf_value_is_number(self.raw()?) } != 0)
    }

    fn raw(&self) -> Result<*mut sys::wf_value> {
        self.node.as_ref().map(Handle::get).map_err(Clone::clone)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self { graph: self.graph.share(), node: self.node.clone() }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (dtype, shape) = match (self.dtype(), self.shape()) {
            (Ok(dtype), Ok(shape)) => (dtype, shape),
            (Err(error), _) | (_, Err(error)) => return write!(f, "Value({error:?})"),
        };
        let spell = |size: Option<usize>| size.map_or("?".into(), |size| size.to_string());
        let sizes: Vec<String> = shape.into_iter().map(spell).collect();
        write!(f, "Value({dtype}[{}])", sizes.join(", "))
    }
}

macro_rules! binary_operators {
    ($($trait:ident::$method:ident is $op:literal, also for $($number:ty),*;)*) => {$(
        binary_operators!(@value $trait $method $op Value, &Value);
        $(binary_operators!(@number $trait $method $op $number: Value, &Value);)*
    )*};
    (@value $trait:ident $method:ident $op:literal $($value:ty),*) => {$(
        impl<T: Into<Operand>> ops::$trait<T> for $value {
            type Output = Value;
            #[track_caller]
            fn $method(self, other: T) -> Value {
                self.binary($op, other.into())
            }
        }
    )*};
    (@number $trait:ident $method:ident $op:literal $number:ty: $($value:ty),*) => {$(
        impl ops::$trait<$value> for $number {
            type Output = Value;
            #[track_caller]
            fn $method(self, other: $value) -> Value {
                other.graph.constant(self).binary($op, other.into())
            }
        }
    )*};
}

// With one type of each kind on the left, a literal there needs no suffix.
binary_operators! {
    Add::add is "add", also for f64, i64;
    Sub::sub is "subtract", also for f64, i64;
    Mul::mul is "multiply", also for f64, i64;
    Div::div is "divide", also for f64, i64;
    Rem::rem is "remainder", also for f64, i64;
    BitAnd::bitand is "bitwise_and", also for i64, bool;
    BitOr::bitor is "bitwise_or", also for i64, bool;
    BitXor::bitxor is "bitwise_xor", also for i64, bool;
    Shl::shl is "bitwise_left_shift", also for i64;
    Shr::shr is "bitwise_right_shift", also for i64;
}

macro_rules! unary_operators {
    ($($trait:ident::$method:ident is $op:ident for $value:ty;)*) => {$(
        impl ops::$trait for $value {
            type Output = Value;
            #[track_caller]
            fn $method(self) -> Value {
                self.$op()
            }
        }
    )*};
}

unary_operators! {
    Neg::neg is negative for Value;
    Neg::neg is negative for &Value;
    Not::not is bitwise_invert for Value;
    Not::not is bitwise_invert for &Value;
}
