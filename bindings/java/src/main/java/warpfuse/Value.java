package warpfuse;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A tensor or a number in a {@link Graph}, which is {@code x} or {@code a} in the description of
 * each op. An op gives a new value. Operands broadcast as in NumPy, dtypes promote as in PyTorch,
 * and a negative axis or index counts from the end.
 */
public final class Value extends TableOps {
  private final Graph graph;
  // Valid while the graph's handle is entered.
  final long pointer;

  Value(Graph graph, long pointer) {
    this.graph = graph;
    this.pointer = pointer;
  }

  /** The graph that it belongs to. */
  @Override
  public Graph graph() {
    return graph;
  }

  /** The type of its elements. */
  public DType dtype() {
    return DType.of(graph.handle.apply(g -> Capi.wf_value_dtype(pointer)));
  }

  /** Its sizes, each fixed or {@link Graph#SYMBOLIC}. */
  public long[] shape() {
    return graph.handle.apply(g -> Capi.wf_value_shape(pointer));
  }

  /** The number of its axes. */
  public int rank() {
    return shape().length;
  }

  /** Whether it is a number and not a tensor. */
  public boolean isNumber() {
    return graph.handle.apply(g -> Capi.wf_value_is_number(pointer) != 0);
  }

  /** The size of one axis, as a number. */
  public Value dim(int axis) {
    return graph.op(g -> Capi.wf_dim(g, pointer, axis));
  }

  /** The size of each axis, as a number. */
  public List<Value> dims() {
    return IntStream.range(0, rank()).mapToObj(this::dim).toList();
  }

  // Elementwise ops

  /** Converts, rounding to nearest even. Float to integer truncates and saturates; NaN gives 0. */
  public Value asType(DType dtype) {
    return graph.op(g -> Capi.wf_astype(g, pointer, dtype.number));
  }

  /** The same bits as another dtype of the same size. */
  public Value bitcast(DType dtype) {
    return graph.op(g -> Capi.wf_bitcast(g, pointer, dtype.number));
  }

  /** The value of minimum(maximum(x, low), high). Either bound may be null. */
  public Value clip(Value low, Value high) {
    return graph.op(g -> Capi.wf_clip(g, pointer, graph.ownOrNull(low), graph.ownOrNull(high)));
  }

  /** The Gaussian error linear unit, by erf. */
  public Value gelu() {
    return graph.op(g -> Capi.wf_gelu(g, pointer, 0));
  }

  /** The Gaussian error linear unit, by its approximation with tanh. */
  public Value geluTanh() {
    return graph.op(g -> Capi.wf_gelu(g, pointer, 1));
  }

  /** 0 with a probability, and otherwise x / (1 - probability). See {@link Graph#uniform}. */
  public Value dropout(Value probability, Value seed, Value offset) {
    return graph.op(
        g ->
            Capi.wf_dropout(
                g, pointer, graph.own(probability), graph.own(seed), graph.own(offset)));
  }

  /** x where column - row &lt;= k in its last two axes, and 0 elsewhere. */
  public Value tril(Value k) {
    return graph.op(g -> Capi.wf_tril(g, pointer, graph.own(k)));
  }

  /** x where column - row &gt;= k in its last two axes, and 0 elsewhere. */
  public Value triu(Value k) {
    return graph.op(g -> Capi.wf_triu(g, pointer, graph.own(k)));
  }

  // Views

  /** Repeats x along new leading axes and along its axes of size 1. */
  public Value broadcastTo(List<Value> sizes) {
    return graph.op(g -> Capi.wf_broadcast_to(g, pointer, graph.own(sizes)));
  }

  /** As {@link #broadcastTo(List)}, with fixed sizes. */
  public Value broadcastTo(long... sizes) {
    return broadcastTo(graph.constants(sizes));
  }

  /** The same elements in row-major order, in another shape. One size may be -1, for the rest. */
  public Value reshape(List<Value> sizes) {
    return graph.op(g -> Capi.wf_reshape(g, pointer, graph.own(sizes)));
  }

  /** As {@link #reshape(List)}, with fixed sizes. */
  public Value reshape(long... sizes) {
    return reshape(graph.constants(sizes));
  }

  /** Inserts axes of size 1, at these positions of the result. */
  public Value expandDims(int... axes) {
    return graph.op(g -> Capi.wf_expand_dims(g, pointer, Axes.widen(axes)));
  }

  /** Removes these axes, which must have size 1. */
  public Value squeeze(int... axes) {
    return graph.op(g -> Capi.wf_squeeze(g, pointer, Axes.widen(axes)));
  }

  /** Axis i of the result is axis {@code axes[i]} of x. */
  public Value permuteDims(int... axes) {
    return graph.op(g -> Capi.wf_permute_dims(g, pointer, Axes.widen(axes)));
  }

  /** Reverses the order of the elements along these axes. */
  public Value flip(int... axes) {
    return graph.op(g -> Capi.wf_flip(g, pointer, Axes.widen(axes)));
  }

  /** Every step-th element from start up to stop along an axis. Each end is a size, or null. */
  public Value slice(int axis, Value start, Value stop, long step) {
    return graph.op(
        g -> Capi.wf_slice(g, pointer, axis, graph.ownOrNull(start), graph.ownOrNull(stop), step));
  }

  /** The elements from start up to stop along an axis. */
  public Value slice(int axis, long start, long stop) {
    return slice(axis, graph.constant(start), graph.constant(stop), 1);
  }

  /** x at one position, which is a size, along an axis that the result lacks. */
  public Value select(int axis, Value position) {
    return graph.op(g -> Capi.wf_select(g, pointer, axis, graph.own(position)));
  }

  /** As {@link #select(int, Value)}, at a fixed position. */
  public Value select(int axis, long position) {
    return select(axis, graph.constant(position));
  }

  /** Puts so many of {@code fill}, any value of rank 0, before and after x along an axis. */
  public Value pad(int axis, Value before, Value after, Value fill) {
    return graph.op(
        g -> Capi.wf_pad(g, pointer, axis, graph.own(before), graph.own(after), graph.own(fill)));
  }

  // Indexing by data

  /** x at the indices along an axis. The result has the indices' axes in place of that one. */
  public Value take(Value indices, int axis, OutOfRange mode) {
    return graph.op(g -> Capi.wf_take(g, pointer, graph.own(indices), axis, mode.number));
  }

  /** For axis 1, result[i][j] = x[i][indices[i][j]]. The indices have x's rank. */
  public Value takeAlongAxis(Value indices, int axis, OutOfRange mode) {
    return graph.op(
        g -> Capi.wf_take_along_axis(g, pointer, graph.own(indices), axis, mode.number));
  }

  /** A slice along an axis. The start is any integer of rank 0, and the length is a size. */
  public Value dynamicSlice(int axis, Value start, Value length, OutOfRange mode) {
    return graph.op(
        g ->
            Capi.wf_dynamic_slice(
                g, pointer, axis, graph.own(start), graph.own(length), mode.number));
  }

  /** x with the values from a start on along an axis. {@link Graph#update} writes it in place. */
  public Value updateSlice(Value values, int axis, Value start, OutOfRange mode) {
    return graph.op(
        g ->
            Capi.wf_update_slice(
                g, pointer, graph.own(values), axis, graph.own(start), mode.number));
  }

  /**
   * x with, for axis 1, result[i][indices[i][j]] = values[i][j]. Indices of rank 1 or 0 pick whole
   * slices. Of several values for one place, the last stays.
   *
   * @param unique promises one value for each place, which saves kernels and scratch memory
   */
  public Value scatter(Value indices, Value values, int axis, boolean unique, OutOfRange mode) {
    return graph.op(
        g ->
            Capi.wf_scatter(
                g,
                pointer,
                graph.own(indices),
                graph.own(values),
                axis,
                unique ? 1 : 0,
                mode.number));
  }

  /** As {@link #scatter}, but every value is added to its place. The order of sums may vary. */
  public Value scatterAdd(Value indices, Value values, int axis, OutOfRange mode) {
    return graph.op(
        g ->
            Capi.wf_scatter_add(
                g, pointer, graph.own(indices), graph.own(values), axis, mode.number));
  }

  /**
   * x with the values put along all axes at once. The value at coordinates e goes to starts[k] +
   * steps[k] * e[k] on axis k, or to starts[k][e] if steps[k] is 0.
   *
   * @param unique as in {@link #scatter}
   */
  public Value assign(
      Value values, List<Value> starts, long[] steps, boolean unique, OutOfRange mode) {
    long[] pointers = graph.own(starts);
    if (pointers.length != steps.length) {
      throw new IllegalArgumentException(
          "assign: %d starts and %d steps; give one of each for every axis"
              .formatted(pointers.length, steps.length));
    }
    return graph.op(
        g ->
            Capi.wf_assign(
                g, pointer, graph.own(values), pointers, steps, unique ? 1 : 0, mode.number));
  }

  // Reductions, scans and norms

  /** The sum of squared distances from the mean, over the count less a correction. */
  public Value var(Axes axes, double correction) {
    return graph.op(g -> Capi.wf_var(g, pointer, axes.positions, axes.keep, correction));
  }

  /** The square root of {@link #var}. */
  public Value std(Axes axes, double correction) {
    return graph.op(g -> Capi.wf_std(g, pointer, axes.positions, axes.keep, correction));
  }

  /** The running sums along an axis. */
  public Value cumulativeSum(int axis) {
    return cumulativeSum(axis, false);
  }

  /** The running sums along an axis, with a 0 before them if {@code includeInitial} is set. */
  public Value cumulativeSum(int axis, boolean includeInitial) {
    return graph.op(g -> Capi.wf_cumulative_sum(g, pointer, axis, includeInitial ? 1 : 0));
  }

  /** The running products along an axis. */
  public Value cumulativeProd(int axis) {
    return cumulativeProd(axis, false);
  }

  /** The running products along an axis, with a 1 before them if {@code includeInitial} is set. */
  public Value cumulativeProd(int axis, boolean includeInitial) {
    return graph.op(g -> Capi.wf_cumulative_prod(g, pointer, axis, includeInitial ? 1 : 0));
  }

  /** exp(x) over its sum along an axis, without overflow. */
  public Value softmax(int axis) {
    return graph.op(g -> Capi.wf_softmax(g, pointer, axis));
  }

  /** The logarithm of {@link #softmax}, without underflow. */
  public Value logSoftmax(int axis) {
    return graph.op(g -> Capi.wf_log_softmax(g, pointer, axis));
  }

  /** x * rsqrt(mean(x * x) + epsilon) * weight, in x's dtype. The weight may be null. */
  public Value rmsNorm(Axes axes, Value weight, Value epsilon) {
    return graph.op(
        g ->
            Capi.wf_rms_norm(
                g, pointer, axes.positions, graph.ownOrNull(weight), graph.own(epsilon)));
  }

  /** As {@link #rmsNorm(Axes, Value, Value)}, with a constant epsilon. */
  public Value rmsNorm(Axes axes, Value weight, double epsilon) {
    return rmsNorm(axes, weight, graph.constant(epsilon));
  }

  /**
   * (x - mean(x)) * rsqrt(var(x) + epsilon) * weight + bias, in x's dtype. The weight and the bias
   * may be null.
   */
  public Value layerNorm(Axes axes, Value weight, Value bias, Value epsilon) {
    return graph.op(
        g ->
            Capi.wf_layer_norm(
                g,
                pointer,
                axes.positions,
                graph.ownOrNull(weight),
                graph.ownOrNull(bias),
                graph.own(epsilon)));
  }

  /** As {@link #layerNorm(Axes, Value, Value, Value)}, with a constant epsilon. */
  public Value layerNorm(Axes axes, Value weight, Value bias, double epsilon) {
    return layerNorm(axes, weight, bias, graph.constant(epsilon));
  }

  /**
   * The matrix product. Batch axes broadcast, and an operand of one axis is a vector. The two
   * contracted sizes must be equal.
   */
  public Value matmul(Value other) {
    return graph.op(g -> Capi.wf_matmul(g, pointer, graph.own(other)));
  }

  /**
   * x times the transpose of a weight of [outputs, inputs], plus a bias, in the dtype of the
   * product. The bias may be null.
   */
  public Value linear(Value weight, Value bias) {
    return graph.op(g -> Capi.wf_linear(g, pointer, graph.own(weight), graph.ownOrNull(bias)));
  }

  /** As {@link #linear(Value, Value)}, with no bias. */
  public Value linear(Value weight) {
    return linear(weight, null);
  }

  /** The dtype and the shape, as in {@code FLOAT32[?, 4096]}. */
  @Override
  public String toString() {
    try {
      return dtype() + Arrays.toString(shape()).replace(String.valueOf(Graph.SYMBOLIC), "?");
    } catch (IllegalStateException closed) {
      return "a value of a closed graph";
    }
  }

  @Override
  Value unary(String op) {
    return graph.op(g -> Capi.wf_unary(g, op, pointer));
  }

  @Override
  Value binary(String op, Value b) {
    return graph.op(g -> Capi.wf_binary(g, op, pointer, graph.own(b)));
  }

  @Override
  Value reduce(String op, Axes axes) {
    return graph.op(g -> Capi.wf_reduce(g, op, pointer, axes.positions, axes.keep));
  }
}
