package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static warpfuse.DType.BFLOAT16;
import static warpfuse.DType.FLOAT32;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.direct;
import static warpfuse.Fixtures.doubling;
import static warpfuse.Fixtures.program;
import static warpfuse.Fixtures.upload;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class TensorTest {
  private static final Class<IllegalArgumentException> REFUSED = IllegalArgumentException.class;

  @Test
  void aShapeTooLargeForItsMemoryIsRefused() {
    String message = assertThrows(REFUSED, () -> Tensor.of(new float[5], 2, 3)).getMessage();
    assertEquals(
        "FLOAT32[2, 3] with strides [3, 1] spans bytes 0 up to 24, and its memory has 20", message);
    assertThrows(REFUSED, () -> Tensor.of(new float[0]));
    assertThrows(REFUSED, () -> Tensor.of(new float[6], -2, -3));
    assertThrows(REFUSED, () -> Tensor.of(new float[6], 1L << 32, 1L << 32));
    assertThrows(REFUSED, () -> Tensor.of(new float[6], 1L << 62));
    assertThrows(REFUSED, () -> Tensor.of(new byte[7], FLOAT32, 2));
    assertThrows(REFUSED, () -> Tensor.of(upload(1, 2), FLOAT32, 3));
    assertThrows(REFUSED, () -> Tensor.of(direct(1, 2, 3).position(4), FLOAT32, 3));
    assertThrows(REFUSED, () -> Tensor.of(direct(1, 2, 3).limit(8), FLOAT32, 3));
    assertThrows(REFUSED, () -> Tensor.unsafeOfAddress(SIM, 256, 8, FLOAT32, 3));
  }

  @Test
  void aViewIsAllowedExactlyIfEveryElementIsInside() {
    Tensor whole = Tensor.of(new float[12], 12);
    Random random = new Random(1);
    for (int trial = 0; trial < 3000; trial++) {
      long offset = random.nextInt(-2, 14);
      long[] shape = random.longs(2, 1, 5).toArray();
      long[] strides = random.longs(2, -4, 5).toArray();
      boolean inside =
          LongStream.range(0, shape[0] * shape[1])
              .map(i -> offset + i / shape[1] * strides[0] + i % shape[1] * strides[1])
              .allMatch(at -> at >= 0 && at < 12);
      if (inside) {
        assertArrayEquals(strides, whole.strided(offset, shape, strides).strides());
      } else {
        assertThrows(REFUSED, () -> whole.strided(offset, shape, strides));
      }
    }
    assertThrows(REFUSED, () -> whole.strided(0, new long[] {5}, new long[] {1L << 62}));
    assertThrows(REFUSED, () -> whole.strided(0, new long[] {3}, new long[] {Long.MIN_VALUE}));
    assertThrows(REFUSED, () -> whole.strided(1L << 62, new long[] {1}, new long[] {1}));
    assertThrows(REFUSED, () -> whole.strided(0, new long[] {2, 2}, new long[] {1}));
    assertThrows(REFUSED, () -> Tensor.scalar(1).strided(0, new long[] {1}, new long[] {1}));
  }

  @Test
  void changingTheCallersShapeOrBufferLaterChangesNothing() {
    long[] shape = {2};
    ByteBuffer bytes = direct(1, 2, 3, 4).position(4).limit(12);
    Tensor x = Tensor.of(bytes, FLOAT32, shape);
    assertEquals(4, bytes.position());
    shape[0] = 1000;
    x.shape()[0] = 1000;
    bytes.clear();
    assertArrayEquals(new float[] {4, 6}, twice(x));
  }

  @Test
  void everyKindOfMemoryIsRead() {
    float[] expected = {2, 4};
    ByteBuffer swapped = ByteBuffer.allocateDirect(8).putFloat(1).putFloat(2).flip();
    assertArrayEquals(expected, twice(Tensor.of(swapped.asFloatBuffer(), FLOAT32, 2)));
    assertArrayEquals(
        expected, twice(Tensor.of(direct(0, 1, 2).asFloatBuffer().position(1), FLOAT32, 2)));
    assertArrayEquals(
        expected, twice(Tensor.of(direct(1, 2).asFloatBuffer().asReadOnlyBuffer(), FLOAT32, 2)));
    assertArrayEquals(
        expected, twice(Tensor.of(FloatBuffer.wrap(new float[] {0, 1, 2}, 1, 2), FLOAT32, 2)));
    try (DeviceBuffer buffer = upload(2, 0, 1)) {
      Tensor raw = Tensor.unsafeOfAddress(SIM, buffer.address(), 12, FLOAT32, 3);
      for (Tensor whole :
          List.of(raw, Tensor.of(buffer, FLOAT32, 3), Tensor.of(new float[] {2, 0, 1}, 3))) {
        assertArrayEquals(expected, twice(whole.strided(2, new long[] {2}, new long[] {-2})));
      }
    }
  }

  @Test
  void everyKindOfArrayIsReadAndWritten() {
    int[] ints = {1, -2};
    long[] longs = new long[2];
    short[] bfloats = new short[2];
    byte[] bytes = new byte[2];
    convert(Tensor.of(ints, 2), Tensor.of(longs, 2));
    convert(Tensor.of(longs, 2), Tensor.of(bfloats, BFLOAT16, 2));
    convert(Tensor.of(bfloats, BFLOAT16, 2), Tensor.of(bytes, DType.INT8, 2));
    assertArrayEquals(new long[] {1, -2}, longs);
    assertArrayEquals(new short[] {0x3f80, (short) 0xc000}, bfloats);
    assertArrayEquals(new byte[] {1, -2}, bytes);
  }

  @Test
  void aStridedOutputLeavesItsGapsAlone() {
    float[] y = {9, 9, 9, 9, 9};
    convert(
        Tensor.of(new int[] {1, 2}, 2), Tensor.of(y, 5).strided(1, new long[] {2}, new long[] {2}));
    assertArrayEquals(new float[] {9, 1, 9, 2, 9}, y);
  }

  @Test
  void anOutputOfAnyLayoutGetsItsElementsAndNothingElse() {
    float[] x = {1, 2, 3, 4, 5, 6};
    long[][] layouts = {{3, 1}, {1, 2}, {-3, -1}, {5, 1}, {1, -4}, {-7, 2}};
    try (Program program = program(graph -> graph.input("x", FLOAT32, 2, 3).multiply(2))) {
      for (long[] strides : layouts) {
        float[] expected = new float[20];
        Arrays.fill(expected, -1);
        float[] floats = expected.clone();
        ByteBuffer bytes = ByteBuffer.allocate(80).order(ByteOrder.nativeOrder());
        bytes.asFloatBuffer().put(expected);
        for (int i = 0; i < x.length; i++) {
          expected[(int) (9 + i / 3 * strides[0] + i % 3 * strides[1])] = 2 * x[i];
        }
        for (Tensor whole : List.of(Tensor.of(floats, 20), Tensor.of(bytes, FLOAT32, 20))) {
          Tensor y = whole.strided(9, new long[] {2, 3}, strides);
          program.run(SIM, List.of(Tensor.of(x, 2, 3)), List.of(y));
        }
        assertArrayEquals(expected, floats);
        assertEquals(FloatBuffer.wrap(expected), bytes.asFloatBuffer());
      }
    }
  }

  @Test
  void threadsMayUpdateDisjointColumnsOfOneArray() {
    int rounds = 200;
    float[] matrix = new float[4 * 8];
    try (Graph graph = new Graph()) {
      Value x = graph.input("x", FLOAT32, 4, 4);
      graph.update(x, x.add(1));
      try (Program increment = Program.of(graph)) {
        CompletableFuture<?>[] halves = new CompletableFuture<?>[2];
        for (int i = 0; i < halves.length; i++) {
          Tensor half = Tensor.of(matrix, 32).strided(4 * i, new long[] {4, 4}, new long[] {8, 1});
          Runnable work =
              () -> {
                for (int round = 0; round < rounds; round++) {
                  increment.run(SIM, List.of(half), List.of());
                }
              };
          halves[i] = CompletableFuture.runAsync(work, task -> new Thread(task).start());
        }
        CompletableFuture.allOf(halves).join();
      }
    }
    float[] expected = new float[matrix.length];
    Arrays.fill(expected, rounds);
    assertArrayEquals(expected, matrix);
  }

  @Test
  void buffersThatWouldBeMisreadAreRefused() {
    assertThrows(REFUSED, () -> Tensor.of(ByteBuffer.allocateDirect(8), FLOAT32, 2));
    assertThrows(REFUSED, () -> Tensor.of(FloatBuffer.allocate(8), BFLOAT16, 2));
    assertThrows(REFUSED, () -> Tensor.of(CharBuffer.allocate(8), BFLOAT16, 2));
    assertFails(
        ErrorCode.ARGUMENT, () -> twice(Tensor.of(direct(1, 2, 3).position(1), FLOAT32, 2)));
  }

  @Test
  void readOnlyMemoryIsNeverWritten() {
    ByteBuffer bytes = direct(1, 2);
    Tensor readOnly = Tensor.of(bytes.asFloatBuffer().asReadOnlyBuffer(), FLOAT32, 2);
    assertThrows(REFUSED, () -> convert(Tensor.of(new int[2], 2), readOnly));
    try (Graph graph = new Graph()) {
      Value x = graph.input("x", FLOAT32, 2);
      graph.update(x, x.add(10));
      try (Program update = Program.of(graph)) {
        assertThrows(REFUSED, () -> update.run(SIM, List.of(readOnly), List.of()));
        assertEquals(1, bytes.getFloat(0));

        float[] array = {3, 4};
        update.run(SIM, List.of(Tensor.of(array, 2)), List.of());
        update.run(SIM, List.of(Tensor.of(bytes, FLOAT32, 2)), List.of());
        assertArrayEquals(new float[] {13, 14}, array);
        assertEquals(11, bytes.getFloat(0));
      }
    }
  }

  @Test
  void anOutputMayShareAnArrayButNotOverlap() {
    float[] array = {1, 2, 0, 0};
    Tensor x = Tensor.of(array, 2);
    try (Program program = doubling()) {
      assertThrows(
          REFUSED,
          () ->
              program.run(
                  SIM, List.of(x), List.of(Tensor.of(FloatBuffer.wrap(array, 1, 2), FLOAT32, 2))));
      program.run(SIM, List.of(x), List.of(Tensor.of(FloatBuffer.wrap(array, 2, 2), FLOAT32, 2)));
    }
    assertArrayEquals(new float[] {1, 2, 2, 4}, array);
  }

  @Test
  void emptyTensorsRunAndPlaceholdersDoNot() {
    assertEquals(0, twice(Tensor.of(new float[0], 0)).length);
    assertThrows(REFUSED, () -> twice(Tensor.placeholder(FLOAT32, 2)));
  }

  private static float[] twice(Tensor x) {
    float[] y = new float[(int) x.shape()[0]];
    try (Program program = doubling()) {
      program.run(SIM, List.of(x), List.of(Tensor.of(y, y.length)));
    }
    return y;
  }

  private static void convert(Tensor from, Tensor to) {
    try (Program program = program(graph -> graph.input("x", from.dtype(), 2).asType(to.dtype()))) {
      program.run(SIM, List.of(from), List.of(to));
    }
  }
}
