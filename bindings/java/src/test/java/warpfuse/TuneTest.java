package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;
import static warpfuse.DType.FLOAT32;
import static warpfuse.Fixtures.assertFails;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import org.junit.jupiter.api.Test;

class TuneTest {
  private static final Device CPU = Device.open("cpu");

  private static Program tripling() {
    Options options = Options.builder().tune(true).build();
    return Fixtures.program(options, g -> g.input("x", FLOAT32, Graph.SYMBOLIC).multiply(3));
  }

  @Test
  void aSearchReportsWritesNothingAndIsMadeOnce() {
    float[] y = {-1, -1, -1};
    List<Tensor> inputs = List.of(Tensor.of(new float[] {1, 2, 3}, 3));
    List<Tensor> outputs = List.of(Tensor.of(y, 3));
    List<TuneProgress> reports = new ArrayList<>();
    try (Program program = tripling()) {
      program.tune(CPU, inputs, outputs, reports::add);
      TuneProgress last = reports.get(reports.size() - 1);
      assertEquals(Optional.empty(), reports.get(0).defaultTime());
      assertTrue(last.finished() && last.tried() > 0 && last.tried() <= last.limit());
      assertTrue(last.bestTime().orElseThrow().compareTo(last.defaultTime().orElseThrow()) <= 0);
      assertTrue(last.toString().contains("float32[3]"), last.toString());
      assertArrayEquals(new float[] {-1, -1, -1}, y);

      program.tune(CPU, inputs, outputs, progress -> fail("a second search: " + progress));
      long launches = Warpfuse.stats().launches();
      program.run(CPU, inputs, outputs);
      assertEquals(launches + 1, Warpfuse.stats().launches());
      assertArrayEquals(new float[] {3, 6, 9}, y);
    }
  }

  @Test
  void aProfileTimesEachKernelAndWritesNothing() {
    float[] y = {-1, -1};
    List<Tensor> inputs = List.of(Tensor.of(new float[] {1, 2}, 2));
    try (Program program =
            Fixtures.program(
                Options.builder().build(), g -> g.input("x", FLOAT32, Graph.SYMBOLIC).multiply(3));
        Plan plan = program.profile(CPU, inputs, List.of(Tensor.of(y, 2)));
        Plan untimed = program.explain("cpu", inputs)) {
      Plan.Kernel kernel = plan.kernels().get(0);
      assertEquals(kernel.bandwidth() / plan.copyBandwidth(), kernel.copyShare());
      assertEquals(16e9 / kernel.bandwidth(), kernel.time().toNanos(), 1);
      assertTrue(plan.time().toNanos() > 0 && plan.toHtml().contains(kernel.name()));
      assertArrayEquals(new float[] {-1, -1}, y);
      assertTrue(assertFails(ErrorCode.ARGUMENT, untimed::time).contains("profile"));
    }
  }

  @Test
  void aListenersExceptionCancelsTheSearchAndComesOutAsItIs() {
    ByteBuffer y = Fixtures.direct(-1, -1);
    List<Tensor> inputs = List.of(Tensor.of(Fixtures.direct(1, 2), FLOAT32, 2));
    List<Tensor> outputs = List.of(Tensor.of(y, FLOAT32, 2));
    CancellationException enough = new CancellationException();
    try (Program program = tripling()) {
      assertSame(
          enough,
          assertThrows(
              CancellationException.class,
              () ->
                  program.tune(
                      CPU,
                      inputs,
                      outputs,
                      progress -> {
                        throw enough;
                      })));
      assertEquals(-1, y.getFloat(4));
      program.run(CPU, inputs, outputs);
      assertEquals(6, y.getFloat(4));
    }
  }

  @Test
  void aProgramWithoutTheOptionIsNotTuned() {
    List<Tensor> inputs = List.of(Tensor.of(new float[2], 2));
    List<Tensor> outputs = List.of(Tensor.of(new float[2], 2));
    try (Program program = Fixtures.doubling()) {
      String message =
          assertFails(ErrorCode.ARGUMENT, () -> program.tune(CPU, inputs, outputs, progress -> {}));
      assertTrue(message.contains("tune=true"), message);
    }
  }
}
