package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static warpfuse.DType.FLOAT32;
import static warpfuse.DType.FLOAT64;
import static warpfuse.DType.INT32;
import static warpfuse.DType.INT64;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.program;

import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

/** Each op passes its own arguments on, in the right order. x is [[1, 2, 3], [4, 5, 6]]. */
class OpsTest {
  private static final OutOfRange ERROR = OutOfRange.ERROR;

  @Test
  void elementwise() {
    check(x -> x.subtract(1).divide(2.0), 0, 0.5, 1, 1.5, 2, 2.5);
    check(x -> x.graph().where(x.greater(4), x, x.negative()), -1, -2, -3, -4, 5, 6);
    check(x -> x.clip(number(x, 2), number(x, 4)), 2, 2, 3, 4, 4, 4);
    check(x -> x.clip(null, number(x, 2)), 1, 2, 2, 2, 2, 2);
    check(x -> x.bitcast(INT32).bitwiseRightShift(23), 127, 128, 128, 129, 129, 129);
    check(x -> corner(x).gelu(), 0.8413447);
    check(x -> corner(x).geluTanh(), 0.8411920);
    check(x -> corner(x).add(x.graph().constant(true)), 2);
  }

  @Test
  void integersKeepAllTheirBits() {
    check(x -> corner(x).asType(INT64).add(1L << 60).remainder(1000), ((1L << 60) + 1) % 1000);
  }

  @Test
  void views() {
    check(x -> x.permuteDims(1, 0), 1, 4, 2, 5, 3, 6);
    check(x -> x.reshape(-1, 2).select(1, 0), 1, 3, 5);
    check(x -> x.reshape(List.of(x.dim(1), x.dim(0))).select(0, -1), 5, 6);
    check(x -> x.select(0, 0).broadcastTo(2, 3), 1, 2, 3, 1, 2, 3);
    check(x -> corner(x).broadcastTo(x.dims()), 1, 1, 1, 1, 1, 1);
    check(x -> x.expandDims(0, 2).squeeze(0).sum(2), 6, 15);
    check(x -> x.slice(1, 1, 3), 2, 3, 5, 6);
    check(x -> x.slice(1, null, null, -2), 3, 1, 6, 4);
    check(x -> x.flip(0), 4, 5, 6, 1, 2, 3);
    check(x -> x.select(0, 0).pad(0, number(x, 1), number(x, 2), number(x, 9)), 9, 1, 2, 3, 9, 9);
    check(x -> x.graph().concat(List.of(x.slice(1, 2, 3), x), 1), 3, 1, 2, 3, 6, 4, 5, 6);
  }

  @Test
  void rangesFillsAndMasks() {
    check(x -> x.graph().arange(x.dim(1)), 0, 1, 2);
    check(x -> x.graph().arange(number(x, 1), number(x, 8), number(x, 3), FLOAT32), 1, 4, 7);
    check(x -> x.graph().full(List.of(x.dim(0)), number(x, 7), INT32), 7, 7);
    check(x -> x.tril(number(x, 0)), 1, 0, 0, 4, 5, 0);
    check(x -> x.triu(number(x, 1)), 0, 2, 3, 0, 0, 6);
  }

  @Test
  void indexing() {
    check(x -> x.take(number(x, 9), 1, OutOfRange.CLAMP), 3, 6);
    check(x -> x.take(number(x, 9), 1, OutOfRange.IGNORE), 0, 0);
    check(x -> x.takeAlongAxis(firstTwo(x).expandDims(1), 1, ERROR), 1, 5);
    check(x -> x.dynamicSlice(1, number(x, 1), number(x, 2), ERROR), 2, 3, 5, 6);
    check(x -> x.updateSlice(x.slice(1, 0, 1), 1, number(x, 2), ERROR), 1, 2, 1, 4, 5, 4);
    check(x -> x.scatter(firstTwo(x), number(x, 9), 1, true, ERROR), 9, 9, 3, 9, 9, 6);
    check(x -> x.scatterAdd(firstTwo(x), number(x, 9), 1, ERROR), 10, 11, 3, 13, 14, 6);
    check(
        x ->
            x.assign(
                x.slice(0, 0, 1).slice(1, 0, 2),
                List.of(number(x, 1), number(x, 0)),
                new long[] {1, 2},
                true,
                ERROR),
        1,
        2,
        3,
        1,
        5,
        2);
    assertFails(ErrorCode.INDEX, () -> run(x -> x.take(x.asType(INT32), 1, ERROR)));
    assertThrows(
        IllegalArgumentException.class,
        () -> run(x -> x.assign(x, List.of(number(x, 0)), new long[] {1, 1}, true, ERROR)));
  }

  @Test
  void reductionsAndNorms() {
    check(x -> x.sum(Axes.all()), 21);
    check(x -> x.sum(Axes.of()), 1, 2, 3, 4, 5, 6);
    check(x -> x.subtract(x.max(Axes.of(-1).keepDims())), -2, -1, 0, -2, -1, 0);
    check(x -> x.argMax(1), 2, 2);
    check(x -> x.var(Axes.of(1), 1), 1, 1);
    check(x -> x.std(Axes.of(0), 0), 1.5, 1.5, 1.5);
    check(x -> x.cumulativeSum(1), 1, 3, 6, 4, 9, 15);
    check(x -> x.cumulativeSum(1, true), 0, 1, 3, 6, 0, 4, 9, 15);
    check(x -> x.cumulativeProd(0), 1, 2, 3, 4, 10, 18);
    check(x -> x.cumulativeProd(1, true), 1, 1, 2, 6, 1, 4, 20, 120);
    check(x -> corner(x.softmax(0)), 1 / (1 + Math.exp(3)));
    check(x -> corner(x.logSoftmax(0)), -Math.log(1 + Math.exp(3)));
    check(x -> corner(x.rmsNorm(Axes.of(1), null, 0.5)), 1 / Math.sqrt(14 / 3.0 + 0.5));
    check(
        x -> corner(x.layerNorm(Axes.of(1), x.select(0, 1), x.select(0, 0), 0.5)),
        1 - 4 / Math.sqrt(2 / 3.0 + 0.5));
  }

  @Test
  void matrixProducts() {
    check(x -> x.select(1, 0).matmul(x), 17, 22, 27);
    check(x -> x.linear(x.flip(0)), 32, 14, 77, 32);
    check(x -> x.linear(x.flip(0), x.select(1, 0)), 33, 18, 78, 36);
  }

  @Test
  void randomNumbersFollowTheSeedAndTheOffset() {
    double[] uniform = run(x -> x.graph().uniform(many(x), FLOAT32, number(x, 1), number(x, 2)));
    assertEquals(0.5, Arrays.stream(uniform).average().orElseThrow(), 0.05);
    assertArrayEquals(
        uniform, run(x -> x.graph().uniform(many(x), FLOAT32, number(x, 1), number(x, 2))));
    assertNotEquals(
        uniform[0], run(x -> x.graph().uniform(many(x), FLOAT32, number(x, 1), number(x, 3)))[0]);
    double[] normal = run(x -> x.graph().normal(many(x), FLOAT32, number(x, 1), number(x, 2)));
    assertEquals(1, Arrays.stream(normal).map(v -> v * v).average().orElseThrow(), 0.15);
    double[] dropped =
        run(
            x ->
                corner(x)
                    .broadcastTo(many(x))
                    .dropout(x.graph().constant(0.75), number(x, 1), number(x, 2)));
    assertEquals(250, Arrays.stream(dropped).filter(v -> v == 4).count(), 50);
  }

  private static Value number(Value x, long value) {
    return x.graph().constant(value);
  }

  private static Value corner(Value x) {
    return x.select(0, 0).select(0, 0);
  }

  private static Value firstTwo(Value x) {
    return x.graph().arange(number(x, 2));
  }

  private static List<Value> many(Value x) {
    return List.of(number(x, 1000));
  }

  private static void check(UnaryOperator<Value> op, double... expected) {
    assertArrayEquals(expected, run(op), 1e-5);
  }

  private static double[] run(UnaryOperator<Value> op) {
    List<Tensor> inputs = List.of(Tensor.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3));
    try (Program program =
        program(graph -> op.apply(graph.input("x", FLOAT32, 2, 3)).asType(FLOAT64))) {
      long[] shape = program.outputsFor(inputs).get(0).shape();
      double[] result = new double[(int) Arrays.stream(shape).reduce(1, (a, b) -> a * b)];
      program.run(SIM, inputs, List.of(Tensor.of(result, shape)));
      return result;
    }
  }
}
