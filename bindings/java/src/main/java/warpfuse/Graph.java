package warpfuse;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/**
 * Operations under construction. Most are methods of {@link Value}; those with no first operand are
 * here. A graph owns its values, so closing it ends them too, while its programs live on.
 *
 * <p>A <i>number</i> is a constant, a scalar input, a {@link Value#dim} or an op on numbers alone.
 * It never widens a tensor of its own kind. A <i>size</i> is an integer number that follows from
 * constants and {@code dim} alone.
 */
public final class Graph implements AutoCloseable {
  /** In an input's shape, a size that each call chooses. */
  public static final long SYMBOLIC = Capi.WF_SYMBOLIC;

  final Handle handle;
  private final Queue<Long> values;
  // Kept, so that asking again makes no more native values.
  private final List<Value> inputs = new ArrayList<>();
  private final List<Value> outputs = new ArrayList<>();

  /** An empty graph. */
  public Graph() {
    this(Capi.wf_graph_create());
  }

  Graph(long pointer) {
    Queue<Long> owned = new ConcurrentLinkedQueue<>();
    values = owned;
    handle =
        new Handle(
            "graph",
            pointer,
            graph -> {
              owned.forEach(Capi::delete_wf_value);
              Capi.delete_wf_graph(graph);
            });
  }

  /** The graph that {@link #toText} described. The text need not be trusted. */
  public static Graph fromText(String text) {
    return new Graph(Capi.wf_graph_from_text(text.getBytes(UTF_8)));
  }

  /** The graph as it is now, in a form that people can read and every later version can open. */
  public String toText() {
    return Utf8.decode(Utf8.take(handle.apply(Capi::wf_graph_to_text)));
  }

  /** Adds the next input: a tensor whose sizes are each fixed or {@link #SYMBOLIC}. */
  public Value input(String name, DType dtype, long... shape) {
    return op(g -> Capi.wf_input(g, requireNonNull(name), dtype.number, requireNonNull(shape)));
  }

  /**
   * Adds the next input: a number (BOOL, INT64 or FLOAT64) that may change from call to call with
   * no recompile. A call passes a {@link Tensor#scalar(double)}, or any tensor of rank 0.
   */
  public Value scalarInput(String name, DType dtype) {
    return op(g -> Capi.wf_scalar_input(g, requireNonNull(name), dtype.number));
  }

  /** Makes a value the next output. */
  public void output(String name, Value value) {
    handle.accept(g -> Capi.wf_output(g, requireNonNull(name), own(value)));
  }

  /**
   * Makes each call write a value, cast and broadcast to fit, into an input's own memory. If it
   * comes from the input by {@link Value#updateSlice}, {@link Value#scatter} and their like, a call
   * touches only the elements that those change.
   *
   * @return the new contents; {@code input} still stands for the old ones
   */
  public Value update(Value input, Value value) {
    return op(g -> Capi.wf_update(g, own(input), own(value)));
  }

  /** The inputs so far, in the order in which a call passes them. */
  public List<Value> inputs() {
    return catchUp(inputs, handle.apply(Capi::wf_graph_input_count), Capi::wf_graph_input);
  }

  /** The outputs so far. */
  public List<Value> outputs() {
    return catchUp(outputs, handle.apply(Capi::wf_graph_output_count), Capi::wf_graph_output);
  }

  /** The name of each input. */
  public List<String> inputNames() {
    return handle.apply(
        g -> texts(Capi.wf_graph_input_count(g), i -> Capi.wf_graph_input_name(g, i)));
  }

  /** The name of each output. */
  public List<String> outputNames() {
    return handle.apply(
        g -> texts(Capi.wf_graph_output_count(g), i -> Capi.wf_graph_output_name(g, i)));
  }

  /** A constant float number. */
  public Value constant(double value) {
    return op(g -> Capi.wf_constant_float(g, value));
  }

  /** A constant integer number. */
  public Value constant(long value) {
    return op(g -> Capi.wf_constant_int(g, value));
  }

  /** A constant bool number. */
  public Value constant(boolean value) {
    return op(g -> Capi.wf_constant_bool(g, value ? 1 : 0));
  }

  /** {@code a} where the bool condition holds, and {@code b} elsewhere. */
  public Value where(Value condition, Value a, Value b) {
    return op(g -> Capi.wf_where(g, own(condition), own(a), own(b)));
  }

  /** Joins one or more tensors along an axis. */
  public Value concat(List<Value> pieces, int axis) {
    return op(g -> Capi.wf_concat(g, own(pieces), axis));
  }

  /** The numbers from {@code start} up to {@code stop}, a step apart. All three may be floats. */
  public Value arange(Value start, Value stop, Value step, DType dtype) {
    return op(g -> Capi.wf_arange(g, own(start), own(stop), own(step), dtype.number));
  }

  /** The INT64 numbers from 0 up to a size. */
  public Value arange(Value stop) {
    return arange(constant(0), stop, constant(1), DType.INT64);
  }

  /** A tensor of these sizes with {@code fill}, any value of rank 0, in every element. */
  public Value full(List<Value> sizes, Value fill, DType dtype) {
    return op(g -> Capi.wf_full(g, own(sizes), own(fill), dtype.number));
  }

  /**
   * Random floats, uniform in [0, 1). The seed and the offset are integers of rank 0, and each pair
   * names an independent stream, so add 1 to the offset for each op and each step.
   */
  public Value uniform(List<Value> sizes, DType dtype, Value seed, Value offset) {
    return op(g -> Capi.wf_uniform(g, own(sizes), dtype.number, own(seed), own(offset)));
  }

  /** As {@link #uniform}, but normal with mean 0 and variance 1. */
  public Value normal(List<Value> sizes, DType dtype, Value seed, Value offset) {
    return op(g -> Capi.wf_normal(g, own(sizes), dtype.number, own(seed), own(offset)));
  }

  @Override
  public void close() {
    handle.close();
  }

  /** Makes a call that gives a new value. This graph's other values last until it returns. */
  Value op(LongUnaryOperator call) {
    return handle.apply(
        g -> {
          long value = call.applyAsLong(g);
          values.add(value);
          return new Value(this, value);
        });
  }

  /** Only this graph is held open during an op, so another's value might be freed under it. */
  long own(Value value) {
    if (value.graph() != this) {
      throw new IllegalArgumentException("the value belongs to another graph");
    }
    return value.pointer;
  }

  long[] own(List<Value> list) {
    return list.stream().mapToLong(this::own).toArray();
  }

  long ownOrNull(Value value) {
    return value == null ? 0 : own(value);
  }

  List<Value> constants(long[] sizes) {
    return Arrays.stream(sizes).mapToObj(this::constant).toList();
  }

  /** For each input, whether a call writes it. */
  boolean[] updatedInputs() {
    return handle.apply(
        g -> {
          boolean[] updated = new boolean[(int) Capi.wf_graph_input_count(g)];
          for (int i = 0; i < updated.length; i++) {
            long contents = Capi.wf_graph_input_update(g, i);
            updated[i] = contents != 0;
            Capi.delete_wf_value(contents);
          }
          return updated;
        });
  }

  private List<Value> catchUp(List<Value> known, long count, LongBinaryOperator valueAt) {
    synchronized (known) {
      while (known.size() < count) {
        known.add(op(g -> valueAt.applyAsLong(g, known.size())));
      }
      return List.copyOf(known);
    }
  }

  private static List<String> texts(long count, LongUnaryOperator text) {
    return LongStream.range(0, count).map(text).mapToObj(Utf8::take).map(Utf8::decode).toList();
  }
}
