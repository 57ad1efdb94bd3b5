import static warpfuse.DType.BFLOAT16;

import java.nio.ShortBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Phaser;
import java.util.function.Function;
import warpfuse.Device;
import warpfuse.DeviceBuffer;
import warpfuse.DeviceStream;
import warpfuse.Graph;
import warpfuse.Program;
import warpfuse.Stats;
import warpfuse.Tensor;
import warpfuse.Warpfuse;
import warpfuse.WarpfuseException;

/**
 * Loads what {@link Prepare} saved, and serves threads at random batch sizes, each on its own
 * stream. A request is a run and the wait for it. Each thread starts its next one at once.
 */
public final class Serve implements AutoCloseable {
  // A request starts at any of this many rows, so a stale output is seldom the right one.
  private static final int FIRST_ROWS = 64;

  private final Device device;
  private final Program program;
  private final int largestBatch;
  private final int width;
  private final Data x;
  private final Data residual;
  private final Data weight;

  private record Data(short[] host, DeviceBuffer buffer) {}

  /** For each request, the nanoseconds until it was enqueued and until it had finished. */
  private record Times(long[] enqueued, long[] finished) {}

  private Serve(Device device, Program program, int largestBatch) {
    this.device = device;
    this.program = program;
    this.largestBatch = largestBatch;
    try (Graph graph = program.toGraph()) {
      width = (int) graph.inputs().get(0).shape()[1];
    }
    SplittableRandom random = new SplittableRandom(0);
    x = upload(random, (largestBatch + FIRST_ROWS) * width);
    residual = upload(random, (largestBatch + FIRST_ROWS) * width);
    weight = upload(random, width);
  }

  public static void main(String[] args) throws InterruptedException, ExecutionException {
    if (args.length < 2) {
      System.err.println("usage: Serve DEVICE FILE [LARGEST_BATCH [THREADS [REQUESTS_EACH]]]");
      System.exit(2);
    }
    Device device = Device.open(args[0]);
    int largestBatch = args.length > 2 ? Integer.parseInt(args[2]) : 4096;
    int threads = args.length > 3 ? Integer.parseInt(args[3]) : 64;
    int requests = args.length > 4 ? Integer.parseInt(args[4]) : 1000;
    System.out.println(device.description());
    try {
      System.out.println(Warpfuse.nvrtcInfo());
    } catch (WarpfuseException e) {
      System.out.println("NVRTC is " + e.code());
    }

    try (Program program = Program.load(Path.of(args[1]), device);
        Serve server = new Serve(device, program, largestBatch)) {
      Stats before = Warpfuse.stats();
      List<Times> times = server.serveAll(threads, requests);
      Stats after = Warpfuse.stats();

      long compiles = after.compiles() - before.compiles();
      System.out.printf(
          "%d threads x %d requests of 1 to %d rows of %d, all correct: %d launches, %d compiles%n",
          threads,
          requests,
          largestBatch,
          server.width,
          after.launches() - before.launches(),
          compiles);
      report("enqueued", times, Times::enqueued);
      report("finished", times, Times::finished);
      if (compiles != 0) {
        throw new AssertionError("a request compiled a kernel");
      }
    }
  }

  @Override
  public void close() {
    List.of(x, residual, weight).forEach(data -> data.buffer().close());
  }

  private List<Times> serveAll(int threads, int requests)
      throws InterruptedException, ExecutionException {
    Phaser together = new Phaser(threads);
    List<Callable<Times>> clients = new ArrayList<>();
    for (int i = 0; i < threads; i++) {
      SplittableRandom random = new SplittableRandom(i + 1);
      clients.add(() -> serve(random, requests, together));
    }
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    try {
      List<Times> times = new ArrayList<>();
      for (Future<Times> client : pool.invokeAll(clients)) {
        times.add(client.get());
      }
      return times;
    } finally {
      pool.shutdown();
    }
  }

  private Times serve(SplittableRandom random, int requests, Phaser together) {
    Times times = new Times(new long[requests], new long[requests]);
    long bytes = (long) largestBatch * width * BFLOAT16.byteSize();
    try (DeviceStream stream = device.createStream();
        DeviceBuffer y = device.allocate(bytes);
        DeviceBuffer h = device.allocate(bytes)) {
      // Allocating or freeing stalls every stream, so none does either while another is timed.
      together.arriveAndAwaitAdvance();
      for (int i = 0; i < requests; i++) {
        int batch = random.nextInt(1, largestBatch + 1);
        int first = random.nextInt(FIRST_ROWS);

        long start = System.nanoTime();
        program.run(
            stream,
            List.of(
                rows(x, first, batch),
                rows(residual, first, batch),
                Tensor.of(weight.buffer(), BFLOAT16, width)),
            List.of(Tensor.of(y, BFLOAT16, batch, width), Tensor.of(h, BFLOAT16, batch, width)));
        times.enqueued()[i] = System.nanoTime() - start;
        stream.synchronize();
        times.finished()[i] = System.nanoTime() - start;

        int row = random.nextBoolean() ? batch - 1 : random.nextInt(batch);
        check(first + row, download(stream, y, row), download(stream, h, row));
      }
      together.arriveAndAwaitAdvance();
    } finally {
      together.arriveAndDeregister();
    }
    return times;
  }

  private Tensor rows(Data data, int first, int count) {
    return Tensor.of(data.buffer(), BFLOAT16, width)
        .strided((long) first * width, new long[] {count, width}, new long[] {width, 1});
  }

  private void check(int row, short[] y, short[] h) {
    double[] sums = new double[width];
    double squares = 0;
    for (int i = 0; i < width; i++) {
      sums[i] = toFloat(x.host()[row * width + i]) + toFloat(residual.host()[row * width + i]);
      squares += sums[i] * sums[i];
    }
    double scale = 1 / Math.sqrt(squares / width + 1e-5);
    for (int i = 0; i < width; i++) {
      double expected = sums[i] * scale * toFloat(weight.host()[i]);
      boolean withinRounding = Math.abs(toFloat(y[i]) - expected) <= Math.abs(expected) / 128;
      if (toFloat(h[i]) != sums[i] || !withinRounding) {
        throw new AssertionError(
            "row %d, column %d: h is %s for %s, and y is %s for %s"
                .formatted(row, i, toFloat(h[i]), sums[i], toFloat(y[i]), expected));
      }
    }
  }

  /** Multiples of 1/64 below 2, so that each, and the sum of two, is exact in bfloat16. */
  private Data upload(SplittableRandom random, int count) {
    short[] host = new short[count];
    for (int i = 0; i < count; i++) {
      host[i] = (short) (Float.floatToRawIntBits(random.nextInt(-127, 128) / 64f) >>> 16);
    }
    DeviceBuffer buffer = device.allocate((long) count * BFLOAT16.byteSize());
    buffer.write(ShortBuffer.wrap(host));
    return new Data(host, buffer);
  }

  private short[] download(DeviceStream stream, DeviceBuffer buffer, int row) {
    short[] host = new short[width];
    buffer.read(stream, (long) row * width * BFLOAT16.byteSize(), ShortBuffer.wrap(host));
    return host;
  }

  private static float toFloat(short bfloat16) {
    return Float.intBitsToFloat(bfloat16 << 16);
  }

  private static void report(String label, List<Times> times, Function<Times, long[]> which) {
    long[] sorted = times.stream().map(which).flatMapToLong(Arrays::stream).sorted().toArray();
    System.out.printf(
        "%s after: p50 %.0f us, p99 %.0f us, p99.9 %.0f us, most %.0f us%n",
        label, micros(sorted, 0.5), micros(sorted, 0.99), micros(sorted, 0.999), micros(sorted, 1));
  }

  private static double micros(long[] sorted, double share) {
    return 1e-3 * sorted[(int) Math.ceil(share * sorted.length) - 1];
  }
}
