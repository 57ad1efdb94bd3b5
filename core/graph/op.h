// The op table: every op that users can name, and the primitives that graphs and kernels hold.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/graph/dtype.h"

namespace wf {

// Elementwise primitives take operands of one dtype, which is never a 16- or 8-bit float, and
// return it (comparisons and predicates return bool). Where, Cast and Bitcast take any dtype.
// On bool, the only primitives are the bitwise ones, comparisons, Maximum and Minimum.
enum class Op : uint8_t {
  // Leaves.
  Input,
  Constant,
  Dim,
  Iota,
  Empty,

  // Elementwise primitives on integers and floats. Integers wrap, and division by zero gives 0.
  Abs,
  Negative,
  Sign,
  Add,
  Subtract,
  Multiply,
  Pow,
  FloorDivide,
  Remainder,  // as in Python
  TruncDivide,
  Fmod,  // as in C
  Maximum,
  Minimum,  // NaN wins, and +0 is above -0
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,

  // On floats.
  Divide,
  Sqrt,
  Rsqrt,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log10,
  Log1p,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  Erfc,
  Floor,
  Ceil,
  Round,
  Trunc,
  Hypot,
  Copysign,
  IsNan,
  IsInf,
  IsFinite,
  Signbit,

  // On integers. A shift by a negative count, or by the width or more, shifts every bit out.
  BitwiseInvert,
  BitwiseAnd,
  BitwiseOr,
  BitwiseXor,
  BitwiseLeftShift,
  BitwiseRightShift,

  Where,
  Cast,
  Bitcast,

  // Formed only by `simplify`. The fast ones are float32 and approximate.
  Fma,
  FastExp,
  FastDivide,
  FastRsqrt,

  // On three int64. See index_fault.h and philox.h.
  IndexFault,
  RandomBits,

  // Views.
  BroadcastTo,
  Reshape,
  ExpandDims,
  Squeeze,
  PermuteDims,
  Slice,
  Select,
  Concat,

  // Reductions.
  Sum,
  Prod,
  Max,
  Min,

  // Scans.
  CumulativeSum,
  CumulativeProd,

  // Indexing: the positions are data.
  Gather,
  Window,
  Put,

  // Composites: the builder expands them, so a node has one only as its origin.
  Positive,
  Square,
  Reciprocal,
  Sigmoid,
  Relu,
  Silu,
  Gelu,
  Logaddexp,
  Clip,
  LogicalNot,
  LogicalAnd,
  LogicalOr,
  LogicalXor,
  Mean,
  Var,
  Std,
  Softmax,
  LogSoftmax,
  RmsNorm,
  LayerNorm,
  AnyOf,
  AllOf,
  Argmax,
  Argmin,
  Arange,
  Full,
  Flip,
  Pad,
  Tril,
  Triu,
  Uniform,
  Normal,
  Dropout,
  Take,
  TakeAlongAxis,
  DynamicSlice,
  UpdateSlice,
  Scatter,
  ScatterAdd,
  Assign,
  Update,
  Matmul,
  Linear,
};

// How an element that is stored meets the one in memory.
enum class Combine : uint8_t {
  Replace = 0,  // no other element is stored to the same place
  Mark = 1,     // int64 only: stored unless it is 0, and of several in one place any may stay
  Add = 2,      // atomic; 32- and 64-bit dtypes only
  Max = 3,      // atomic; int64 only
};
std::string_view name_of(Combine combine);

// How users apply an op. The public values are those of wf_op_kind.
enum class OpKind : uint8_t {
  Internal = 0,
  Unary = 1,
  Binary = 2,
  Reduction = 3,  // takes axes and keepdims, and nothing else
  Special = 4,    // has a function of its own
};

// What a node holds.
enum class OpClass : uint8_t { Leaf, Elementwise, View, Reduction, Scan, Indexing, Composite };

// How the builder types an elementwise op's operands and result.
enum class Typing : uint8_t {
  Own,        // the op's builder function decides
  Any,        // promoted
  Numeric,    // promoted; bool is refused
  Float,      // promoted; integers and bool become float32
  Bitwise,    // promoted; floats are refused
  Integer,    // promoted; floats and bool are refused
  Compare,    // promoted; the result is bool
  Predicate,  // as Float; the result is bool
  Logical,    // converted to bool
};

struct OpInfo {
  Op op;
  std::string_view name;  // the array API standard's, where it has the op
  OpKind kind;
  OpClass op_class;
  Typing typing;
  int arity;  // of an elementwise op
  std::string_view summary;
};

std::span<const OpInfo> op_table();  // in the order of Op
const OpInfo& info_of(Op op);
inline std::string_view name_of(Op op) { return info_of(op).name; }
inline OpClass class_of(Op op) { return info_of(op).op_class; }
std::optional<Op> find_op(std::string_view name);

bool is_fast(Op op);
// For the primitives that compute on operands of one dtype.
bool is_defined_on(Op op, DType dtype);
bool is_defined_on(Combine combine, DType dtype);

// The elementwise op that a reduction or a scan folds with: Add for Sum.
Op combiner_of(Op fold);

}  // namespace wf
