package warpfuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static warpfuse.DType.FLOAT32;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.function.Function;
import org.junit.jupiter.api.function.Executable;

final class Fixtures {
  static final Device SIM = Device.open("sim");

  private Fixtures() {}

  static Program program(Function<Graph, Value> build) {
    return program(Options.builder().build(), build);
  }

  static Program program(Options options, Function<Graph, Value> build) {
    try (Graph graph = new Graph()) {
      graph.output("y", build.apply(graph));
      return Program.of(graph, options);
    }
  }

  /** Twice a float32 vector. */
  static Program doubling() {
    return program(graph -> graph.input("x", FLOAT32, Graph.SYMBOLIC).multiply(2));
  }

  static DeviceBuffer upload(float... values) {
    DeviceBuffer buffer = SIM.allocate(4L * values.length);
    buffer.write(FloatBuffer.wrap(values));
    return buffer;
  }

  static float[] read(DeviceBuffer buffer) {
    float[] values = new float[(int) buffer.byteSize() / 4];
    buffer.read(FloatBuffer.wrap(values));
    return values;
  }

  static ByteBuffer direct(float... values) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder());
    bytes.asFloatBuffer().put(values);
    return bytes;
  }

  static String assertFails(ErrorCode code, Executable call) {
    WarpfuseException failure = assertThrows(WarpfuseException.class, call);
    assertEquals(code, failure.code(), failure.getMessage());
    return failure.getMessage();
  }
}
