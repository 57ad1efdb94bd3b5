package warpfuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static warpfuse.DType.FLOAT32;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.direct;
import static warpfuse.Fixtures.doubling;
import static warpfuse.Fixtures.program;
import static warpfuse.Fixtures.upload;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class LifetimeTest {
  private static final int REPEATS = Integer.getInteger("warpfuse.repeats", 1);
  // It makes a leak of anything that holds a graph or its text large enough to see.
  private static final String LONG_NAME = "y".repeat(1000);

  @Test
  void useAfterCloseThrowsAndOthersLiveOnWhateverTheOrder() throws Exception {
    Random random = new Random(1);
    for (int trial = 0; trial < 100 * REPEATS; trial++) {
      Graph graph = new Graph();
      Value x = graph.input("x", FLOAT32, 2);
      graph.output("y", x.exp());
      Program program = Program.of(graph);
      DeviceBuffer buffer = upload(1, 2);
      List<Tensor> inputs = List.of(Tensor.of(buffer, FLOAT32, 2));
      Plan plan = program.explain("sim", inputs);
      Plan.Kernel kernel = plan.kernels().get(0);
      DeviceStream stream = SIM.createStream();
      DeviceTimer timer = SIM.createTimer();
      List<Tensor> arrays = List.of(Tensor.of(new float[2], 2));

      record Use(AutoCloseable owner, Runnable call) {}
      Program other = doubling();
      List<Use> uses =
          new ArrayList<>(
              List.of(
                  new Use(graph, x::abs),
                  new Use(
                      program, () -> program.run(SIM, List.of(Tensor.of(new float[2], 2)), arrays)),
                  new Use(buffer, () -> other.run(SIM, inputs, arrays)),
                  new Use(plan, kernel::family),
                  new Use(stream, stream::synchronize),
                  new Use(timer, () -> timer.start(SIM.defaultStream()))));
      Collections.shuffle(uses, random);
      while (!uses.isEmpty()) {
        uses.forEach(use -> use.call().run());
        Use closed = uses.remove(0);
        closed.owner().close();
        closed.owner().close();
        assertThrows(IllegalStateException.class, closed.call()::run);
      }
    }
  }

  @Test
  void closingWaitsForTheLastCallAndFreesOnce() {
    AtomicInteger freed = new AtomicInteger();
    Handle handle = new Handle("thing", 7, pointer -> freed.incrementAndGet());
    handle.enter();
    handle.enter();
    handle.close();
    assertEquals(
        "the thing is closed",
        assertThrows(IllegalStateException.class, handle::enter).getMessage());
    handle.exit();
    assertEquals(0, freed.get());
    handle.exit();
    handle.close();
    assertEquals(1, freed.get());
  }

  @Test
  @Timeout(120)
  void closingDuringCallsOnOtherThreadsOnlyThrows() throws Exception {
    int threads = 4;
    ExecutorService pool = Executors.newFixedThreadPool(threads);
    for (int trial = 0; trial < 40 * REPEATS; trial++) {
      Graph graph = new Graph();
      Value x = graph.input("x", FLOAT32, Graph.SYMBOLIC);
      Program program = doubling();
      DeviceStream stream = SIM.createStream();
      // Large enough that freeing it unmaps it, so that a late read would crash.
      DeviceBuffer buffer = SIM.allocate(64 << 20);
      buffer.write(FloatBuffer.wrap(new float[] {21}));
      List<Tensor> inputs = List.of(Tensor.of(buffer, FLOAT32, 256));
      CountDownLatch running = new CountDownLatch(threads);
      Runnable client =
          () -> {
            ByteBuffer y = direct(new float[256]);
            running.countDown();
            while (true) {
              x.abs();
              program.run(stream, inputs, List.of(Tensor.of(y, FLOAT32, 256)));
              assertEquals(42, y.getFloat(0));
            }
          };
      List<? extends Future<?>> clients =
          Stream.generate(() -> pool.submit(client)).limit(threads).toList();
      running.await();
      Thread.sleep(2);
      List<AutoCloseable> all = List.of(graph, program, stream, buffer);
      all.get(trial % all.size()).close();
      for (Future<?> each : clients) {
        assertInstanceOf(
            IllegalStateException.class,
            assertThrows(ExecutionException.class, each::get).getCause());
      }
      for (AutoCloseable each : all) {
        each.close();
      }
    }
    pool.shutdown();
  }

  @Test
  void aViewKeepsItsOwnerAlive() throws InterruptedException {
    Value value = new Graph().input("x", FLOAT32, 3);
    Tensor onDevice = Tensor.of(upload(21), FLOAT32, 1);
    Tensor onHost = Tensor.of(direct(21), FLOAT32, 1);
    collect();
    assertEquals("FLOAT32[3]", value.exp().toString());
    for (Tensor x : List.of(onDevice, onHost)) {
      float[] y = new float[1];
      doubling().run(SIM, List.of(x), List.of(Tensor.of(y, 1)));
      assertEquals(42, y[0]);
    }
  }

  @Test
  void aMillionDroppedObjectsLeaveNothingBehind() throws Exception {
    dropObjects(75_000);
    long before = residentKilobytes();
    dropObjects(1_000_000 * REPEATS);
    long growth = residentKilobytes() - before;
    // The smallest leak, 32 bytes in each cycle, would be twice this.
    assertTrue(growth < 15_000, "grew by " + growth + " kB");
  }

  private static void dropObjects(int cycles) throws InterruptedException {
    for (int i = 1; i <= cycles; i++) {
      Graph graph = new Graph();
      Value x = graph.input("x", FLOAT32, 4);
      if (i % 50 == 0) {
        SIM.allocate(4096).write(FloatBuffer.allocate(1024));
        graph.output(LONG_NAME, x);
        Program.of(graph, Options.builder().simSeed(i).build()).toGraph().toText();
        SIM.createStream();
        SIM.createTimer();
        assertFails(ErrorCode.SHAPE, () -> x.sum(1));
      }
      // The garbage that waits for the collector is not growth, so it is held to a few MB.
      if (i % 25_000 == 0) {
        collect();
      }
    }
  }

  /** Collects, and waits until the cleaner has come to what was found. */
  private static void collect() throws InterruptedException {
    for (int round = 0; round < 2; round++) {
      CountDownLatch cleaned = new CountDownLatch(1);
      new Handle("marker", 0, pointer -> cleaned.countDown());
      System.gc();
      cleaned.await();
    }
  }

  private static long residentKilobytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
  }
}
