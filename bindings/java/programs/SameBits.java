import static warpfuse.DType.BFLOAT16;
import static warpfuse.DType.FLOAT32;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import warpfuse.Axes;
import warpfuse.Device;
import warpfuse.Graph;
import warpfuse.Options;
import warpfuse.Plan;
import warpfuse.Program;
import warpfuse.Schedule;
import warpfuse.Tensor;
import warpfuse.Value;

/**
 * Three programs that every language builds, on the same inputs. Output I of program NAME goes to
 * FOLDER/NAME.I.bin, as raw little-endian bytes.
 */
public final class SameBits {
  private static final int ROWS = 24;
  private static final int WIDTH = 512;
  private static final Axes ALONG_ROW = Axes.of(-1).keepDims();

  private final Device device;
  private final Path folder;

  private SameBits(Device device, Path folder) {
    this.device = device;
    this.folder = folder;
  }

  public static void main(String[] args) throws IOException {
    if (args.length != 2) {
      System.err.println("usage: same_bits_java DEVICE FOLDER");
      System.exit(2);
    }
    Schedule free = Schedule.builder().build();
    Schedule specialized =
        Schedule.builder()
            .buffering(Schedule.Buffering.WARP_SPECIALIZED)
            .load(Schedule.Load.BULK)
            .stages(3)
            .blocks(2)
            .build();
    SameBits runner = new SameBits(Device.open(args[0]), Path.of(args[1]));
    runner.run("add_rms_norm", SameBits::addRmsNorm, free);
    runner.run("norm_backward", SameBits::normBackward, free);
    // The CPU takes none of a GPU's pins.
    if (!args[0].equals("cpu")) {
      runner.run("specialized", SameBits::addRmsNorm, specialized);
    }
  }

  private static void addRmsNorm(Graph graph) {
    Value x = graph.input("x", BFLOAT16, Graph.SYMBOLIC, WIDTH);
    Value residual = graph.input("residual", BFLOAT16, Graph.SYMBOLIC, WIDTH);
    Value weight = graph.input("weight", BFLOAT16, WIDTH);
    Value h = x.add(residual);
    Value y = h.asType(FLOAT32);
    y = y.multiply(y.multiply(y).mean(ALONG_ROW).add(1e-5).rsqrt());
    graph.output("y", y.multiply(weight).asType(BFLOAT16));
    graph.output("h", h);
  }

  private static void normBackward(Graph graph) {
    Value dy = graph.input("dy", BFLOAT16, Graph.SYMBOLIC, WIDTH);
    Value x = graph.input("x", BFLOAT16, Graph.SYMBOLIC, WIDTH);
    Value weight = graph.input("weight", BFLOAT16, WIDTH);
    Value rstd = graph.input("rstd", FLOAT32, Graph.SYMBOLIC, 1);
    Value g = dy.asType(FLOAT32);
    Value xhat = x.asType(FLOAT32).multiply(rstd);
    Value wg = g.multiply(weight.asType(FLOAT32));
    Value dx = wg.subtract(xhat.multiply(wg.multiply(xhat).mean(ALONG_ROW))).multiply(rstd);
    graph.output("dx", dx.asType(BFLOAT16));
    graph.output("dweight", g.multiply(xhat).sum(0));
  }

  private void run(String name, Consumer<Graph> build, Schedule pins) throws IOException {
    try (Graph graph = new Graph()) {
      build.accept(graph);
      List<Tensor> inputs = new ArrayList<>();
      for (Value input : graph.inputs()) {
        inputs.add(dataFor(input, inputs.size()));
      }
      try (Program program = Program.of(graph, Options.builder().schedule(pins).build());
          Plan plan = program.explain(device.name(), inputs)) {
        Schedule chosen = plan.kernels().get(0).schedule();
        if (!chosen.asMap().entrySet().containsAll(pins.asMap().entrySet())) {
          throw new AssertionError("the schedule is not as pinned: " + chosen);
        }
        save(name, program, inputs);
      }
    }
  }

  private void save(String name, Program program, List<Tensor> inputs) throws IOException {
    List<byte[]> contents = new ArrayList<>();
    List<Tensor> outputs = new ArrayList<>();
    for (Tensor like : program.outputsFor(inputs)) {
      byte[] bytes = new byte[count(like.shape()) * like.dtype().byteSize()];
      contents.add(bytes);
      outputs.add(Tensor.of(bytes, like.dtype(), like.shape()));
    }
    program.run(device, inputs, outputs);
    for (int i = 0; i < contents.size(); i++) {
      Files.write(folder.resolve(name + "." + i + ".bin"), contents.get(i));
    }
  }

  /** Values that are exact in bfloat16. */
  private static Tensor dataFor(Value input, int k) {
    long[] shape = Arrays.stream(input.shape()).map(n -> n == Graph.SYMBOLIC ? ROWS : n).toArray();
    ByteBuffer bytes =
        ByteBuffer.allocateDirect(count(shape) * input.dtype().byteSize())
            .order(ByteOrder.nativeOrder());
    for (int i = 0; bytes.hasRemaining(); i++) {
      float value = ((i * 37 + k * 101) % 255 - 127) / 64f;
      if (input.dtype() == FLOAT32) {
        bytes.putFloat(value);
      } else {
        bytes.putShort((short) (Float.floatToRawIntBits(value) >>> 16));
      }
    }
    return Tensor.of(bytes.flip(), input.dtype(), shape);
  }

  private static int count(long[] shape) {
    return (int) Arrays.stream(shape).reduce(1, (a, b) -> a * b);
  }
}
