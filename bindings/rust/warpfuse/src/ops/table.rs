//! The ops that the library applies by name. A method has the name of its op.

use warpfuse_sys as sys;

use crate::ffi::c_string;
use crate::{Axes, Operand, Value};

impl Value {
    #[track_caller]
    fn unary(&self, name: &str) -> Value {
        op!(self.graph, |op| wf_unary(c_string(name)?.as_ptr(), op.one(self)?))
    }

    #[track_caller]
    pub(crate) fn binary(&self, name: &str, b: Operand) -> Value {
        op!(self.graph, |op| wf_binary(c_string(name)?.as_ptr(), op.one(self)?, op.one(b)?))
    }

    #[track_caller]
    fn reduce(&self, name: &str, axes: Axes, keepdims: bool) -> Value {
        op!(self.graph, |op| wf_reduce(
            c_string(name)?.as_ptr(),
            op.one(self)?,
            axes.as_ptr(),
            axes.count(),
            keepdims.into()
        ))
    }
}

macro_rules! unary {
    ($($name:ident: $summary:literal)*) => {
        /// Elementwise ops of one operand, called x.
        impl Value {$(
            #[doc = $summary]
            #[track_caller]
            pub fn $name(&self) -> Value {
                self.unary(stringify!($name))
            }
        )*}
    };
}

macro_rules! binary {
    ($($name:ident: $summary:literal)*) => {
        /// Elementwise ops of two operands, of which `self` is called a. Addition is `+`.
        impl Value {$(
            #[doc = $summary]
            #[track_caller]
            pub fn $name(&self, b: impl Into<Operand>) -> Value {
                self.binary(stringify!($name), b.into())
            }
        )*}
    };
}

macro_rules! reductions {
    ($($name:ident: $summary:literal)*) => {
        /// Reductions. With `keepdims`, the reduced axes stay, with size 1.
        impl Value {$(
            #[doc = $summary]
            #[track_caller]
            pub fn $name(&self, axes: impl Into<Axes>, keepdims: bool) -> Value {
                self.reduce(stringify!($name), axes.into(), keepdims)
            }
        )*}
    };
}

unary! {
    abs: "The absolute value of x."
    negative: "The negation, -x."
    sign: "The sign of x as -1, 0 or 1, or NaN if x is NaN."
    sqrt: "The square root of x."
    rsqrt: "The reciprocal square root, 1 / sqrt(x)."
    exp: "The exponential, e^x."
    exp2: "The power of two, 2^x."
    expm1: "The value of exp(x) - 1, accurate near 0."
    log: "The natural logarithm of x."
    log2: "The base-2 logarithm of x."
    log10: "The base-10 logarithm of x."
    log1p: "The value of log(1 + x), accurate near 0."
    sin: "The sine of x radians."
    cos: "The cosine of x radians."
    tan: "The tangent of x radians."
    asin: "The inverse sine of x, in radians."
    acos: "The inverse cosine of x, in radians."
    atan: "The inverse tangent of x, in radians."
    sinh: "The hyperbolic sine of x."
    cosh: "The hyperbolic cosine of x."
    tanh: "The hyperbolic tangent of x."
    asinh: "The inverse hyperbolic sine of x."
    acosh: "The inverse hyperbolic cosine of x."
    atanh: "The inverse hyperbolic tangent of x."
    erf: "The error function of x."
    erfc: "The value of 1 - erf(x), accurate for large x."
    floor: "The largest whole number that is not above x."
    ceil: "The smallest whole number that is not below x."
    round: "The whole number nearest to x; a tie goes to the even one."
    trunc: "The whole part of x, rounded toward zero."
    isnan: "Whether x is NaN."
    isinf: "Whether x is infinite."
    isfinite: "Whether x is neither infinite nor NaN."
    signbit: "Whether the sign bit of x is set, as it is for -0."
    bitwise_invert: "Every bit of x flipped; on bool, logical not."
    positive: "The value of x, unchanged."
    square: "The square, x × x."
    reciprocal: "The reciprocal, 1 / x."
    sigmoid: "The logistic function, 1 / (1 + exp(-x))."
    relu: "The larger of x and 0, or NaN if x is NaN."
    silu: "The sigmoid linear unit, x × sigmoid(x)."
    logical_not: "Whether x is zero."
}

binary! {
    subtract: "The difference a - b."
    multiply: "The product a × b; on bool, logical and."
    pow: "The power a^b; on integers, truncated if b is negative."
    floor_divide: "The quotient a / b rounded down, as in Python."
    remainder: "What floor_divide leaves, with the sign of b."
    trunc_divide: "The quotient a / b rounded toward zero, as in C."
    fmod: "What trunc_divide leaves, with the sign of a."
    maximum: "The larger of a and b, or NaN if either is NaN."
    minimum: "The smaller of a and b, or NaN if either is NaN."
    equal: "Whether a == b."
    not_equal: "Whether a != b."
    less: "Whether a < b."
    less_equal: "Whether a <= b."
    greater: "Whether a > b."
    greater_equal: "Whether a >= b."
    divide: "The quotient a / b, which is a float even for integers."
    atan2: "The inverse tangent of a / b, in the quadrant of (b, a)."
    hypot: "The value of sqrt(a × a + b × b), without undue overflow."
    copysign: "The magnitude of a with the sign of b."
    bitwise_and: "The bits that are set in both a and b."
    bitwise_or: "The bits that are set in a or b."
    bitwise_xor: "The bits that are set in exactly one of a and b."
    bitwise_left_shift: "The bits of a moved left by b."
    bitwise_right_shift: "The bits of a moved right by b, keeping the sign."
    logaddexp: "The value of log(exp(a) + exp(b)), without overflow."
    logical_and: "Whether both a and b are nonzero."
    logical_or: "Whether a or b is nonzero."
    logical_xor: "Whether just one of a and b is nonzero."
}

reductions! {
    sum: "The sum over axes; integers and bool give int64, and uint64 stays."
    prod: "The product over axes; integers and bool give int64, and uint64 stays."
    max: "The largest element over axes, or NaN if any is NaN."
    min: "The smallest element over axes, or NaN if any is NaN."
    mean: "The mean over axes; integers and bool give float32."
    any: "Whether any element over axes is nonzero; false of none."
    all: "Whether every element over axes is nonzero; true of none."
    argmax: "The position of the first largest element, or first NaN."
    argmin: "The position of the first least element, or first NaN."
}
