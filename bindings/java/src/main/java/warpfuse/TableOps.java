// Generated from the library's op table by scripts/generate-java-ops.py. Do not edit.
package warpfuse;

/** The methods of {@link Value} that differ only in the op's name. */
abstract sealed class TableOps permits Value {
  abstract Graph graph();

  abstract Value unary(String op);

  abstract Value binary(String op, Value b);

  abstract Value reduce(String op, Axes axes);

  /** The absolute value of x. */
  public Value abs() {
    return unary("abs");
  }

  /** The negation, -x. */
  public Value negative() {
    return unary("negative");
  }

  /** The sign of x as -1, 0 or 1, or NaN if x is NaN. */
  public Value sign() {
    return unary("sign");
  }

  /** The sum a + b; on bool, logical or. */
  public Value add(Value b) {
    return binary("add", b);
  }

  /** As {@link #add(Value)}, with an integer. */
  public Value add(long b) {
    return add(graph().constant(b));
  }

  /** As {@link #add(Value)}, with a float. */
  public Value add(double b) {
    return add(graph().constant(b));
  }

  /** The difference a - b. */
  public Value subtract(Value b) {
    return binary("subtract", b);
  }

  /** As {@link #subtract(Value)}, with an integer. */
  public Value subtract(long b) {
    return subtract(graph().constant(b));
  }

  /** As {@link #subtract(Value)}, with a float. */
  public Value subtract(double b) {
    return subtract(graph().constant(b));
  }

  /** The product a * b; on bool, logical and. */
  public Value multiply(Value b) {
    return binary("multiply", b);
  }

  /** As {@link #multiply(Value)}, with an integer. */
  public Value multiply(long b) {
    return multiply(graph().constant(b));
  }

  /** As {@link #multiply(Value)}, with a float. */
  public Value multiply(double b) {
    return multiply(graph().constant(b));
  }

  /** The power a ** b; on integers, truncated if b is negative. */
  public Value pow(Value b) {
    return binary("pow", b);
  }

  /** As {@link #pow(Value)}, with an integer. */
  public Value pow(long b) {
    return pow(graph().constant(b));
  }

  /** As {@link #pow(Value)}, with a float. */
  public Value pow(double b) {
    return pow(graph().constant(b));
  }

  /** The quotient a / b rounded down, as in Python. */
  public Value floorDivide(Value b) {
    return binary("floor_divide", b);
  }

  /** As {@link #floorDivide(Value)}, with an integer. */
  public Value floorDivide(long b) {
    return floorDivide(graph().constant(b));
  }

  /** As {@link #floorDivide(Value)}, with a float. */
  public Value floorDivide(double b) {
    return floorDivide(graph().constant(b));
  }

  /** What floor_divide leaves, with the sign of b. */
  public Value remainder(Value b) {
    return binary("remainder", b);
  }

  /** As {@link #remainder(Value)}, with an integer. */
  public Value remainder(long b) {
    return remainder(graph().constant(b));
  }

  /** As {@link #remainder(Value)}, with a float. */
  public Value remainder(double b) {
    return remainder(graph().constant(b));
  }

  /** The quotient a / b rounded toward zero, as in C. */
  public Value truncDivide(Value b) {
    return binary("trunc_divide", b);
  }

  /** As {@link #truncDivide(Value)}, with an integer. */
  public Value truncDivide(long b) {
    return truncDivide(graph().constant(b));
  }

  /** As {@link #truncDivide(Value)}, with a float. */
  public Value truncDivide(double b) {
    return truncDivide(graph().constant(b));
  }

  /** What trunc_divide leaves, with the sign of a. */
  public Value fmod(Value b) {
    return binary("fmod", b);
  }

  /** As {@link #fmod(Value)}, with an integer. */
  public Value fmod(long b) {
    return fmod(graph().constant(b));
  }

  /** As {@link #fmod(Value)}, with a float. */
  public Value fmod(double b) {
    return fmod(graph().constant(b));
  }

  /** The larger of a and b, or NaN if either is NaN. */
  public Value maximum(Value b) {
    return binary("maximum", b);
  }

  /** As {@link #maximum(Value)}, with an integer. */
  public Value maximum(long b) {
    return maximum(graph().constant(b));
  }

  /** As {@link #maximum(Value)}, with a float. */
  public Value maximum(double b) {
    return maximum(graph().constant(b));
  }

  /** The smaller of a and b, or NaN if either is NaN. */
  public Value minimum(Value b) {
    return binary("minimum", b);
  }

  /** As {@link #minimum(Value)}, with an integer. */
  public Value minimum(long b) {
    return minimum(graph().constant(b));
  }

  /** As {@link #minimum(Value)}, with a float. */
  public Value minimum(double b) {
    return minimum(graph().constant(b));
  }

  /** Whether a == b. */
  public Value equal(Value b) {
    return binary("equal", b);
  }

  /** As {@link #equal(Value)}, with an integer. */
  public Value equal(long b) {
    return equal(graph().constant(b));
  }

  /** As {@link #equal(Value)}, with a float. */
  public Value equal(double b) {
    return equal(graph().constant(b));
  }

  /** Whether a != b. */
  public Value notEqual(Value b) {
    return binary("not_equal", b);
  }

  /** As {@link #notEqual(Value)}, with an integer. */
  public Value notEqual(long b) {
    return notEqual(graph().constant(b));
  }

  /** As {@link #notEqual(Value)}, with a float. */
  public Value notEqual(double b) {
    return notEqual(graph().constant(b));
  }

  /** Whether a &lt; b. */
  public Value less(Value b) {
    return binary("less", b);
  }

  /** As {@link #less(Value)}, with an integer. */
  public Value less(long b) {
    return less(graph().constant(b));
  }

  /** As {@link #less(Value)}, with a float. */
  public Value less(double b) {
    return less(graph().constant(b));
  }

  /** Whether a &lt;= b. */
  public Value lessEqual(Value b) {
    return binary("less_equal", b);
  }

  /** As {@link #lessEqual(Value)}, with an integer. */
  public Value lessEqual(long b) {
    return lessEqual(graph().constant(b));
  }

  /** As {@link #lessEqual(Value)}, with a float. */
  public Value lessEqual(double b) {
    return lessEqual(graph().constant(b));
  }

  /** Whether a &gt; b. */
  public Value greater(Value b) {
    return binary("greater", b);
  }

  /** As {@link #greater(Value)}, with an integer. */
  public Value greater(long b) {
    return greater(graph().constant(b));
  }

  /** As {@link #greater(Value)}, with a float. */
  public Value greater(double b) {
    return greater(graph().constant(b));
  }

  /** Whether a &gt;= b. */
  public Value greaterEqual(Value b) {
    return binary("greater_equal", b);
  }

  /** As {@link #greaterEqual(Value)}, with an integer. */
  public Value greaterEqual(long b) {
    return greaterEqual(graph().constant(b));
  }

  /** As {@link #greaterEqual(Value)}, with a float. */
  public Value greaterEqual(double b) {
    return greaterEqual(graph().constant(b));
  }

  /** The quotient a / b, which is a float even for integers. */
  public Value divide(Value b) {
    return binary("divide", b);
  }

  /** As {@link #divide(Value)}, with an integer. */
  public Value divide(long b) {
    return divide(graph().constant(b));
  }

  /** As {@link #divide(Value)}, with a float. */
  public Value divide(double b) {
    return divide(graph().constant(b));
  }

  /** The square root of x. */
  public Value sqrt() {
    return unary("sqrt");
  }

  /** The reciprocal square root, 1 / sqrt(x). */
  public Value rsqrt() {
    return unary("rsqrt");
  }

  /** The exponential, e ** x. */
  public Value exp() {
    return unary("exp");
  }

  /** The power of two, 2 ** x. */
  public Value exp2() {
    return unary("exp2");
  }

  /** The value of exp(x) - 1, accurate near 0. */
  public Value expm1() {
    return unary("expm1");
  }

  /** The natural logarithm of x. */
  public Value log() {
    return unary("log");
  }

  /** The base-2 logarithm of x. */
  public Value log2() {
    return unary("log2");
  }

  /** The base-10 logarithm of x. */
  public Value log10() {
    return unary("log10");
  }

  /** The value of log(1 + x), accurate near 0. */
  public Value log1p() {
    return unary("log1p");
  }

  /** The sine of x radians. */
  public Value sin() {
    return unary("sin");
  }

  /** The cosine of x radians. */
  public Value cos() {
    return unary("cos");
  }

  /** The tangent of x radians. */
  public Value tan() {
    return unary("tan");
  }

  /** The inverse sine of x, in radians. */
  public Value asin() {
    return unary("asin");
  }

  /** The inverse cosine of x, in radians. */
  public Value acos() {
    return unary("acos");
  }

  /** The inverse tangent of x, in radians. */
  public Value atan() {
    return unary("atan");
  }

  /** The inverse tangent of a / b, in the quadrant of (b, a). */
  public Value atan2(Value b) {
    return binary("atan2", b);
  }

  /** As {@link #atan2(Value)}, with an integer. */
  public Value atan2(long b) {
    return atan2(graph().constant(b));
  }

  /** As {@link #atan2(Value)}, with a float. */
  public Value atan2(double b) {
    return atan2(graph().constant(b));
  }

  /** The hyperbolic sine of x. */
  public Value sinh() {
    return unary("sinh");
  }

  /** The hyperbolic cosine of x. */
  public Value cosh() {
    return unary("cosh");
  }

  /** The hyperbolic tangent of x. */
  public Value tanh() {
    return unary("tanh");
  }

  /** The inverse hyperbolic sine of x. */
  public Value asinh() {
    return unary("asinh");
  }

  /** The inverse hyperbolic cosine of x. */
  public Value acosh() {
    return unary("acosh");
  }

  /** The inverse hyperbolic tangent of x. */
  public Value atanh() {
    return unary("atanh");
  }

  /** The error function of x. */
  public Value erf() {
    return unary("erf");
  }

  /** The value of 1 - erf(x), accurate for large x. */
  public Value erfc() {
    return unary("erfc");
  }

  /** The largest whole number that is not above x. */
  public Value floor() {
    return unary("floor");
  }

  /** The smallest whole number that is not below x. */
  public Value ceil() {
    return unary("ceil");
  }

  /** The whole number nearest to x; a tie goes to the even one. */
  public Value round() {
    return unary("round");
  }

  /** The whole part of x, rounded toward zero. */
  public Value trunc() {
    return unary("trunc");
  }

  /** The value of sqrt(a * a + b * b), without undue overflow. */
  public Value hypot(Value b) {
    return binary("hypot", b);
  }

  /** As {@link #hypot(Value)}, with an integer. */
  public Value hypot(long b) {
    return hypot(graph().constant(b));
  }

  /** As {@link #hypot(Value)}, with a float. */
  public Value hypot(double b) {
    return hypot(graph().constant(b));
  }

  /** The magnitude of a with the sign of b. */
  public Value copySign(Value b) {
    return binary("copysign", b);
  }

  /** As {@link #copySign(Value)}, with an integer. */
  public Value copySign(long b) {
    return copySign(graph().constant(b));
  }

  /** As {@link #copySign(Value)}, with a float. */
  public Value copySign(double b) {
    return copySign(graph().constant(b));
  }

  /** Whether x is NaN. */
  public Value isNaN() {
    return unary("isnan");
  }

  /** Whether x is infinite. */
  public Value isInf() {
    return unary("isinf");
  }

  /** Whether x is neither infinite nor NaN. */
  public Value isFinite() {
    return unary("isfinite");
  }

  /** Whether the sign bit of x is set, as it is for -0. */
  public Value signBit() {
    return unary("signbit");
  }

  /** Every bit of x flipped; on bool, logical not. */
  public Value bitwiseInvert() {
    return unary("bitwise_invert");
  }

  /** The bits that are set in both a and b. */
  public Value bitwiseAnd(Value b) {
    return binary("bitwise_and", b);
  }

  /** As {@link #bitwiseAnd(Value)}, with an integer. */
  public Value bitwiseAnd(long b) {
    return bitwiseAnd(graph().constant(b));
  }

  /** The bits that are set in a or b. */
  public Value bitwiseOr(Value b) {
    return binary("bitwise_or", b);
  }

  /** As {@link #bitwiseOr(Value)}, with an integer. */
  public Value bitwiseOr(long b) {
    return bitwiseOr(graph().constant(b));
  }

  /** The bits that are set in exactly one of a and b. */
  public Value bitwiseXor(Value b) {
    return binary("bitwise_xor", b);
  }

  /** As {@link #bitwiseXor(Value)}, with an integer. */
  public Value bitwiseXor(long b) {
    return bitwiseXor(graph().constant(b));
  }

  /** The bits of a moved left by b. */
  public Value bitwiseLeftShift(Value b) {
    return binary("bitwise_left_shift", b);
  }

  /** As {@link #bitwiseLeftShift(Value)}, with an integer. */
  public Value bitwiseLeftShift(long b) {
    return bitwiseLeftShift(graph().constant(b));
  }

  /** The bits of a moved right by b, keeping the sign. */
  public Value bitwiseRightShift(Value b) {
    return binary("bitwise_right_shift", b);
  }

  /** As {@link #bitwiseRightShift(Value)}, with an integer. */
  public Value bitwiseRightShift(long b) {
    return bitwiseRightShift(graph().constant(b));
  }

  /** The sum over axes; integers and bool give int64, and uint64 stays. */
  public Value sum(Axes axes) {
    return reduce("sum", axes);
  }

  /** As {@link #sum(Axes)}, over one axis. */
  public Value sum(int axis) {
    return sum(Axes.of(axis));
  }

  /** The product over axes; integers and bool give int64, and uint64 stays. */
  public Value prod(Axes axes) {
    return reduce("prod", axes);
  }

  /** As {@link #prod(Axes)}, over one axis. */
  public Value prod(int axis) {
    return prod(Axes.of(axis));
  }

  /** The largest element over axes, or NaN if any is NaN. */
  public Value max(Axes axes) {
    return reduce("max", axes);
  }

  /** As {@link #max(Axes)}, over one axis. */
  public Value max(int axis) {
    return max(Axes.of(axis));
  }

  /** The smallest element over axes, or NaN if any is NaN. */
  public Value min(Axes axes) {
    return reduce("min", axes);
  }

  /** As {@link #min(Axes)}, over one axis. */
  public Value min(int axis) {
    return min(Axes.of(axis));
  }

  /** The value of x, unchanged. */
  public Value positive() {
    return unary("positive");
  }

  /** The square, x * x. */
  public Value square() {
    return unary("square");
  }

  /** The reciprocal, 1 / x. */
  public Value reciprocal() {
    return unary("reciprocal");
  }

  /** The logistic function, 1 / (1 + exp(-x)). */
  public Value sigmoid() {
    return unary("sigmoid");
  }

  /** The larger of x and 0, or NaN if x is NaN. */
  public Value relu() {
    return unary("relu");
  }

  /** The sigmoid linear unit, x * sigmoid(x). */
  public Value silu() {
    return unary("silu");
  }

  /** The value of log(exp(a) + exp(b)), without overflow. */
  public Value logAddExp(Value b) {
    return binary("logaddexp", b);
  }

  /** As {@link #logAddExp(Value)}, with an integer. */
  public Value logAddExp(long b) {
    return logAddExp(graph().constant(b));
  }

  /** As {@link #logAddExp(Value)}, with a float. */
  public Value logAddExp(double b) {
    return logAddExp(graph().constant(b));
  }

  /** Whether x is zero. */
  public Value logicalNot() {
    return unary("logical_not");
  }

  /** Whether both a and b are nonzero. */
  public Value logicalAnd(Value b) {
    return binary("logical_and", b);
  }

  /** As {@link #logicalAnd(Value)}, with an integer. */
  public Value logicalAnd(long b) {
    return logicalAnd(graph().constant(b));
  }

  /** As {@link #logicalAnd(Value)}, with a float. */
  public Value logicalAnd(double b) {
    return logicalAnd(graph().constant(b));
  }

  /** Whether a or b is nonzero. */
  public Value logicalOr(Value b) {
    return binary("logical_or", b);
  }

  /** As {@link #logicalOr(Value)}, with an integer. */
  public Value logicalOr(long b) {
    return logicalOr(graph().constant(b));
  }

  /** As {@link #logicalOr(Value)}, with a float. */
  public Value logicalOr(double b) {
    return logicalOr(graph().constant(b));
  }

  /** Whether just one of a and b is nonzero. */
  public Value logicalXor(Value b) {
    return binary("logical_xor", b);
  }

  /** As {@link #logicalXor(Value)}, with an integer. */
  public Value logicalXor(long b) {
    return logicalXor(graph().constant(b));
  }

  /** As {@link #logicalXor(Value)}, with a float. */
  public Value logicalXor(double b) {
    return logicalXor(graph().constant(b));
  }

  /** The mean over axes; integers and bool give float32. */
  public Value mean(Axes axes) {
    return reduce("mean", axes);
  }

  /** As {@link #mean(Axes)}, over one axis. */
  public Value mean(int axis) {
    return mean(Axes.of(axis));
  }

  /** Whether any element over axes is nonzero; false of none. */
  public Value any(Axes axes) {
    return reduce("any", axes);
  }

  /** As {@link #any(Axes)}, over one axis. */
  public Value any(int axis) {
    return any(Axes.of(axis));
  }

  /** Whether every element over axes is nonzero; true of none. */
  public Value all(Axes axes) {
    return reduce("all", axes);
  }

  /** As {@link #all(Axes)}, over one axis. */
  public Value all(int axis) {
    return all(Axes.of(axis));
  }

  /** The position of the first largest element, or first NaN. */
  public Value argMax(Axes axes) {
    return reduce("argmax", axes);
  }

  /** As {@link #argMax(Axes)}, over one axis. */
  public Value argMax(int axis) {
    return argMax(Axes.of(axis));
  }

  /** The position of the first least element, or first NaN. */
  public Value argMin(Axes axes) {
    return reduce("argmin", axes);
  }

  /** As {@link #argMin(Axes)}, over one axis. */
  public Value argMin(int axis) {
    return argMin(Axes.of(axis));
  }
}
