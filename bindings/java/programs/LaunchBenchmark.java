import static warpfuse.DType.BFLOAT16;

import java.nio.ShortBuffer;
import java.util.Arrays;
import java.util.List;
import warpfuse.Axes;
import warpfuse.Device;
import warpfuse.DeviceBuffer;
import warpfuse.DeviceStream;
import warpfuse.Graph;
import warpfuse.Program;
import warpfuse.Tensor;
import warpfuse.Value;

/**
 * The host's time for a warm call, with the program and the method of benchmarks/launch.c. Usage:
 * launch_benchmark_java [DEVICE [ROWS]]
 */
public final class LaunchBenchmark {
  private static final int WIDTH = 4096;
  // Far fewer launches than fill a stream's queue, which would make the host wait.
  private static final int BATCH = 100;
  // Enough calls for the JVM's optimising compiler to start, and time for it to finish.
  private static final int WARM_UP_TURNS = 3000;
  private static final int TURNS = 501;

  private LaunchBenchmark() {}

  public static void main(String[] args) {
    Device device = Device.open(args.length > 0 ? args[0] : "cuda");
    int rows = args.length > 1 ? Integer.parseInt(args[1]) : 8;
    System.out.printf("%s%nRMS norm of bfloat16 [%d, %d]%n", device.description(), rows, WIDTH);

    List<Tensor> inputs = List.of(zeros(device, rows, WIDTH), zeros(device, WIDTH));
    List<Tensor> outputs = List.of(zeros(device, rows, WIDTH));
    double[] micros = new double[TURNS];
    try (Program program = norm();
        DeviceStream stream = device.createStream()) {
      for (int turn = -WARM_UP_TURNS; turn < TURNS; turn++) {
        stream.synchronize();
        micros[Math.max(turn, 0)] = timeBatch(program, stream, inputs, outputs);
      }
      stream.synchronize();
    }
    Arrays.sort(micros);
    System.out.printf("%nmedian of %d turns of %d calls%n", TURNS, BATCH);
    System.out.printf("%-48s %8.2f us%n", "Program.run", micros[TURNS / 2]);
  }

  private static double timeBatch(
      Program program, DeviceStream stream, List<Tensor> inputs, List<Tensor> outputs) {
    long start = System.nanoTime();
    for (int i = 0; i < BATCH; i++) {
      program.run(stream, inputs, outputs);
    }
    return 1e-3 * (System.nanoTime() - start) / BATCH;
  }

  private static Program norm() {
    try (Graph graph = new Graph()) {
      Value x = graph.input("x", BFLOAT16, Graph.SYMBOLIC, Graph.SYMBOLIC);
      Value weight = graph.input("weight", BFLOAT16, Graph.SYMBOLIC);
      graph.output("out", x.rmsNorm(Axes.of(-1), weight, 1e-5));
      return Program.of(graph);
    }
  }

  private static Tensor zeros(Device device, long... shape) {
    int count = (int) Arrays.stream(shape).reduce(1, (a, b) -> a * b);
    DeviceBuffer buffer = device.allocate((long) count * BFLOAT16.byteSize());
    buffer.write(ShortBuffer.allocate(count));
    return Tensor.of(buffer, BFLOAT16, shape);
  }
}
