#include "core/graph/op.h"

#include "core/error.h"

namespace wf {
namespace {

using enum Op;
using enum Typing;
using Text = std::string_view;

constexpr OpInfo unary(Op op, Text name, Typing typing, Text summary) {
  return {op, name, OpKind::Unary, OpClass::Elementwise, typing, 1, summary};
}
constexpr OpInfo binary(Op op, Text name, Typing typing, Text summary) {
  return {op, name, OpKind::Binary, OpClass::Elementwise, typing, 2, summary};
}
constexpr OpInfo special(Op op, Text name, int arity, Text summary) {
  return {op, name, OpKind::Special, OpClass::Elementwise, Own, arity, summary};
}
constexpr OpInfo internal(Op op, Text name, int arity, Text summary) {
  return {op, name, OpKind::Internal, OpClass::Elementwise, Own, arity, summary};
}
constexpr OpInfo leaf(Op op, Text name, Text summary) {
  return {op, name, OpKind::Internal, OpClass::Leaf, Own, 0, summary};
}
constexpr OpInfo view(Op op, Text name, Text summary) {
  return {op, name, OpKind::Special, OpClass::View, Own, 0, summary};
}
constexpr OpInfo reduction(Op op, Text name, Text summary) {
  return {op, name, OpKind::Reduction, OpClass::Reduction, Own, 0, summary};
}
constexpr OpInfo scan(Op op, Text name, Text summary) {
  return {op, name, OpKind::Special, OpClass::Scan, Own, 0, summary};
}
constexpr OpInfo indexing(Op op, Text name, Text summary) {
  return {op, name, OpKind::Internal, OpClass::Indexing, Own, 0, summary};
}
constexpr OpInfo composite(OpInfo row) {
  row.op_class = OpClass::Composite;
  return row;
}

// clang-format off
constexpr OpInfo kTable[] = {
  leaf(Input, "input", "A tensor or a number that each call passes."),
  leaf(Constant, "constant", "A fixed number."),
  leaf(Dim, "dim", "The size of one axis."),
  leaf(Iota, "iota", "The int64 count 0, 1, ... of a given size."),
  leaf(Empty, "empty", "A tensor whose elements are undefined until they are put."),

  unary(Abs, "abs", Numeric, "The absolute value of x."),
  unary(Negative, "negative", Numeric, "The negation, -x."),
  unary(Sign, "sign", Numeric, "The sign of x as -1, 0 or 1, or NaN if x is NaN."),
  binary(Add, "add", Any, "The sum a + b; on bool, logical or."),
  binary(Subtract, "subtract", Numeric, "The difference a - b."),
  binary(Multiply, "multiply", Any, "The product a * b; on bool, logical and."),
  binary(Pow, "pow", Numeric, "The power a ** b; on integers, truncated if b is negative."),
  binary(FloorDivide, "floor_divide", Numeric, "The quotient a / b rounded down, as in Python."),
  binary(Remainder, "remainder", Numeric, "What floor_divide leaves, with the sign of b."),
  binary(TruncDivide, "trunc_divide", Numeric, "The quotient a / b rounded toward zero, as in C."),
  binary(Fmod, "fmod", Numeric, "What trunc_divide leaves, with the sign of a."),
  binary(Maximum, "maximum", Any, "The larger of a and b, or NaN if either is NaN."),
  binary(Minimum, "minimum", Any, "The smaller of a and b, or NaN if either is NaN."),
  binary(Equal, "equal", Compare, "Whether a == b."),
  binary(NotEqual, "not_equal", Compare, "Whether a != b."),
  binary(Less, "less", Compare, "Whether a < b."),
  binary(LessEqual, "less_equal", Compare, "Whether a <= b."),
  binary(Greater, "greater", Compare, "Whether a > b."),
  binary(GreaterEqual, "greater_equal", Compare, "Whether a >= b."),

  binary(Divide, "divide", Float, "The quotient a / b, which is a float even for integers."),
  unary(Sqrt, "sqrt", Float, "The square root of x."),
  unary(Rsqrt, "rsqrt", Float, "The reciprocal square root, 1 / sqrt(x)."),
  unary(Exp, "exp", Float, "The exponential, e ** x."),
  unary(Exp2, "exp2", Float, "The power of two, 2 ** x."),
  unary(Expm1, "expm1", Float, "The value of exp(x) - 1, accurate near 0."),
  unary(Log, "log", Float, "The natural logarithm of x."),
  unary(Log2, "log2", Float, "The base-2 logarithm of x."),
  unary(Log10, "log10", Float, "The base-10 logarithm of x."),
  unary(Log1p, "log1p", Float, "The value of log(1 + x), accurate near 0."),
  unary(Sin, "sin", Float, "The sine of x radians."),
  unary(Cos, "cos", Float, "The cosine of x radians."),
  unary(Tan, "tan", Float, "The tangent of x radians."),
  unary(Asin, "asin", Float, "The inverse sine of x, in radians."),
  unary(Acos, "acos", Float, "The inverse cosine of x, in radians."),
  unary(Atan, "atan", Float, "The inverse tangent of x, in radians."),
  binary(Atan2, "atan2", Float, "The inverse tangent of a / b, in the quadrant of (b, a)."),
  unary(Sinh, "sinh", Float, "The hyperbolic sine of x."),
  unary(Cosh, "cosh", Float, "The hyperbolic cosine of x."),
  unary(Tanh, "tanh", Float, "The hyperbolic tangent of x."),
  unary(Asinh, "asinh", Float, "The inverse hyperbolic sine of x."),
  unary(Acosh, "acosh", Float, "The inverse hyperbolic cosine of x."),
  unary(Atanh, "atanh", Float, "The inverse hyperbolic tangent of x."),
  unary(Erf, "erf", Float, "The error function of x."),
  unary(Erfc, "erfc", Float, "The value of 1 - erf(x), accurate for large x."),
  unary(Floor, "floor", Numeric, "The largest whole number that is not above x."),
  unary(Ceil, "ceil", Numeric, "The smallest whole number that is not below x."),
  unary(Round, "round", Numeric, "The whole number nearest to x; a tie goes to the even one."),
  unary(Trunc, "trunc", Numeric, "The whole part of x, rounded toward zero."),
  binary(Hypot, "hypot", Float, "The value of sqrt(a * a + b * b), without undue overflow."),
  binary(Copysign, "copysign", Float, "The magnitude of a with the sign of b."),
  unary(IsNan, "isnan", Predicate, "Whether x is NaN."),
  unary(IsInf, "isinf", Predicate, "Whether x is infinite."),
  unary(IsFinite, "isfinite", Predicate, "Whether x is neither infinite nor NaN."),
  unary(Signbit, "signbit", Predicate, "Whether the sign bit of x is set, as it is for -0."),

  unary(BitwiseInvert, "bitwise_invert", Bitwise, "Every bit of x flipped; on bool, logical not."),
  binary(BitwiseAnd, "bitwise_and", Bitwise, "The bits that are set in both a and b."),
  binary(BitwiseOr, "bitwise_or", Bitwise, "The bits that are set in a or b."),
  binary(BitwiseXor, "bitwise_xor", Bitwise, "The bits that are set in exactly one of a and b."),
  binary(BitwiseLeftShift, "bitwise_left_shift", Integer, "The bits of a moved left by b."),
  binary(BitwiseRightShift, "bitwise_right_shift", Integer,
         "The bits of a moved right by b, keeping the sign."),

  special(Where, "where", 3, "The first value where the condition holds, and else the second."),
  special(Cast, "astype", 1, "The value of x in another dtype, rounded to nearest even."),
  special(Bitcast, "bitcast", 1, "The bits of x as another dtype of the same size."),

  internal(Fma, "fma", 3, "The value of a * b + c, rounded once."),
  internal(FastExp, "fast_exp", 1, "An approximate exp that flushes denormal results to 0."),
  internal(FastDivide, "fast_divide", 2, "A quotient within 2 ulp."),
  internal(FastRsqrt, "fast_rsqrt", 1, "A reciprocal square root within 2 ulp."),

  internal(IndexFault, "index_fault", 3, "A record of an index that is out of range, or else 0."),
  internal(RandomBits, "random_bits", 3, "The 32 random bits for a seed, offset and position."),

  view(BroadcastTo, "broadcast_to", "Repeats x along new leading axes and axes of size 1."),
  view(Reshape, "reshape", "The elements of x, in row-major order, in another shape."),
  view(ExpandDims, "expand_dims", "Inserts axes of size 1."),
  view(Squeeze, "squeeze", "Removes axes of size 1."),
  view(PermuteDims, "permute_dims", "Puts the axes of x in another order."),
  view(Slice, "slice", "Python's x[start:stop:step] along one axis."),
  view(Select, "select", "Python's x[position] along one axis, which the result lacks."),
  view(Concat, "concat", "Joins tensors along an axis."),

  reduction(Sum, "sum", "The sum over axes; integers and bool give int64, and uint64 stays."),
  reduction(Prod, "prod", "The product over axes; integers and bool give int64, and uint64 stays."),
  reduction(Max, "max", "The largest element over axes, or NaN if any is NaN."),
  reduction(Min, "min", "The smallest element over axes, or NaN if any is NaN."),

  scan(CumulativeSum, "cumulative_sum", "The running sum along an axis, in the dtype of sum."),
  scan(CumulativeProd, "cumulative_prod",
       "The running product along an axis, in the dtype of prod."),

  indexing(Gather, "gather", "The elements at given positions along an axis."),
  indexing(Window, "window", "A run of elements from a given position along an axis."),
  indexing(Put, "put", "A tensor with values stored at given positions."),

  composite(unary(Positive, "positive", Numeric, "The value of x, unchanged.")),
  composite(unary(Square, "square", Numeric, "The square, x * x.")),
  composite(unary(Reciprocal, "reciprocal", Float, "The reciprocal, 1 / x.")),
  composite(unary(Sigmoid, "sigmoid", Float, "The logistic function, 1 / (1 + exp(-x)).")),
  composite(unary(Relu, "relu", Numeric, "The larger of x and 0, or NaN if x is NaN.")),
  composite(unary(Silu, "silu", Float, "The sigmoid linear unit, x * sigmoid(x).")),
  composite(special(Gelu, "gelu", 1, "The Gaussian error linear unit, by erf or by tanh.")),
  composite(binary(Logaddexp, "logaddexp", Float,
                   "The value of log(exp(a) + exp(b)), without overflow.")),
  composite(special(Clip, "clip", 3, "The value of minimum(maximum(x, low), high).")),
  composite(unary(LogicalNot, "logical_not", Logical, "Whether x is zero.")),
  composite(binary(LogicalAnd, "logical_and", Logical, "Whether both a and b are nonzero.")),
  composite(binary(LogicalOr, "logical_or", Logical, "Whether a or b is nonzero.")),
  composite(binary(LogicalXor, "logical_xor", Logical, "Whether just one of a and b is nonzero.")),
  composite(reduction(Mean, "mean", "The mean over axes; integers and bool give float32.")),
  composite(special(Var, "var", 0, "The variance over axes, with a correction to the count.")),
  composite(special(Std, "std", 0, "The standard deviation over axes: the square root of var.")),
  composite(special(Softmax, "softmax", 0, "The share of exp(x) in its sum along an axis.")),
  composite(special(LogSoftmax, "log_softmax", 0, "The logarithm of softmax, without underflow.")),
  composite(special(RmsNorm, "rms_norm", 0,
                    "Divides x by its root mean square over axes, then applies a weight.")),
  composite(special(LayerNorm, "layer_norm", 0,
                    "Gives x mean 0 and variance 1 over axes, then applies a weight and a bias.")),
  composite(reduction(AnyOf, "any", "Whether any element over axes is nonzero; false of none.")),
  composite(reduction(AllOf, "all", "Whether every element over axes is nonzero; true of none.")),
  composite(reduction(Argmax, "argmax", "The position of the first largest element, or first NaN.")),
  composite(reduction(Argmin, "argmin", "The position of the first least element, or first NaN.")),
  composite(special(Arange, "arange", 0, "The numbers from start up to stop, a step apart.")),
  composite(special(Full, "full", 0, "A tensor with one value in every element.")),
  composite(view(Flip, "flip", "Reverses the order of the elements along axes.")),
  composite(view(Pad, "pad", "Puts a value before and after x along one axis.")),
  composite(special(Tril, "tril", 0, "Each matrix of x, with zeros above a diagonal.")),
  composite(special(Triu, "triu", 0, "Each matrix of x, with zeros below a diagonal.")),
  composite(special(Uniform, "uniform", 0, "Random numbers, evenly spread from 0 up to 1.")),
  composite(special(Normal, "normal", 0, "Normal random numbers with mean 0 and variance 1.")),
  composite(special(Dropout, "dropout", 0,
                    "Zeroes each element with probability p, and divides the rest by 1 - p.")),
  composite(special(Take, "take", 0, "The slices of x at given indices along an axis.")),
  composite(special(TakeAlongAxis, "take_along_axis", 0,
                    "The elements of each lane along an axis, at that lane's own indices.")),
  composite(special(DynamicSlice, "dynamic_slice", 0,
                    "A slice along an axis, from a start that may change in every call.")),
  composite(special(UpdateSlice, "update_slice", 0,
                    "The tensor x with values in place of a slice, from any start.")),
  composite(special(Scatter, "scatter", 0, "The tensor x with values at indices along an axis.")),
  composite(special(ScatterAdd, "scatter_add", 0,
                    "The tensor x with values added at indices along an axis.")),
  composite(special(Assign, "assign", 0,
                    "The tensor x with values at a slice or at indices on each axis.")),
  composite(special(Update, "update", 0, "New contents for an input, written in place.")),
  composite(special(Matmul, "matmul", 0, "The matrix product, over any batch axes.")),
  composite(special(Linear, "linear", 0, "x times the transpose of a weight, plus a bias.")),
};
// clang-format on

constexpr bool has_each_op_in_order() {
  for (size_t i = 0; i < std::size(kTable); ++i) {
    if (kTable[i].op != static_cast<Op>(i)) return false;
  }
  return std::end(kTable)[-1].op == Linear;
}
static_assert(has_each_op_in_order());

}  // namespace

std::span<const OpInfo> op_table() { return kTable; }

const OpInfo& info_of(Op op) { return kTable[static_cast<size_t>(op)]; }

std::optional<Op> find_op(std::string_view name) {
  for (const OpInfo& row : kTable) {
    if (row.name == name) return row.op;
  }
  return std::nullopt;
}

bool is_fast(Op op) { return op == FastExp || op == FastDivide || op == FastRsqrt; }

bool is_defined_on(Op op, DType dtype) {
  if (compute_dtype(dtype) != dtype) return false;
  if (is_fast(op)) return dtype == DType::F32;
  switch (op) {
    case Maximum:
    case Minimum:
    case Max:
    case Min: return true;
    case Floor:
    case Ceil:
    case Round:
    case Trunc:
    case Fma: return is_float(dtype);
    case IndexFault:
    case RandomBits: return dtype == DType::I64;
    case Sum:
    case Prod:
    case CumulativeSum:
    case CumulativeProd: return is_float(dtype) || size_of(dtype) == 8;
    default: break;
  }
  switch (info_of(op).typing) {
    case Compare: return true;
    case Float:
    case Predicate: return is_float(dtype);
    case Bitwise: return !is_float(dtype);
    case Integer: return is_integer(dtype);
    default: return dtype != DType::Bool;
  }
}

bool is_defined_on(Combine combine, DType dtype) {
  if (combine == Combine::Replace) return true;
  return combine == Combine::Add ? size_of(dtype) >= 4 : dtype == DType::I64;
}

std::string_view name_of(Combine combine) {
  constexpr Text kNames[] = {"replace", "mark", "add", "max"};
  return kNames[static_cast<size_t>(combine)];
}

Op combiner_of(Op fold) {
  switch (fold) {
    case Sum:
    case CumulativeSum: return Add;
    case Prod:
    case CumulativeProd: return Multiply;
    case Max: return Maximum;
    case Min: return Minimum;
    default: fail(ErrorCode::Internal, "{} is not a primitive fold", name_of(fold));
  }
}

}  // namespace wf
