package warpfuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static warpfuse.DType.BOOL;
import static warpfuse.DType.FLOAT32;
import static warpfuse.DType.FLOAT64;
import static warpfuse.DType.INT64;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.doubling;
import static warpfuse.Fixtures.program;
import static warpfuse.Fixtures.upload;

import java.lang.management.ManagementFactory;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ProgramTest {
  private static final List<Tensor> MATRIX = List.of(Tensor.placeholder(FLOAT32, 24, 512));

  @Test
  void scalarsChangeWithNoCompile() {
    try (Program program =
        program(
            graph -> {
              Value x = graph.input("x", FLOAT32, 1).multiply(graph.scalarInput("scale", FLOAT64));
              Value shifted = x.add(graph.scalarInput("shift", INT64));
              return graph.where(graph.scalarInput("keep", BOOL), shifted, shifted.negative());
            })) {
      float[] y = new float[1];
      Tensor x = Tensor.of(new float[] {4}, 1);
      program.run(
          SIM,
          List.of(x, Tensor.scalar(0.5), Tensor.scalar(1), Tensor.scalar(true)),
          List.of(Tensor.of(y, 1)));
      assertEquals(3, y[0]);
      Stats before = Warpfuse.stats();
      program.run(
          SIM,
          List.of(x, Tensor.scalar(2.0), Tensor.scalar(-3), Tensor.scalar(false)),
          List.of(Tensor.of(y, 1)));
      assertEquals(-5, y[0]);
      assertEquals(before.compiles(), Warpfuse.stats().compiles());
      assertEquals(before.plans(), Warpfuse.stats().plans());
      assertEquals(before.launches() + 1, Warpfuse.stats().launches());
    }
  }

  @Test
  void aCallMayHaveManyTensors() {
    List<Tensor> inputs =
        IntStream.range(0, 50).mapToObj(i -> Tensor.of(new float[] {i}, 1, 1)).toList();
    try (Program program =
        program(
            graph ->
                inputs.stream()
                    .map(unused -> graph.input("", FLOAT32, 1, 1))
                    .reduce(Value::add)
                    .orElseThrow())) {
      float[] sum = new float[1];
      program.run(SIM, inputs, List.of(Tensor.of(sum, 1, 1)));
      assertEquals(49 * 50 / 2, sum[0]);
    }
  }

  @Test
  void wrongArgumentsAreRefused() {
    try (Program program = doubling()) {
      List<Tensor> four = List.of(Tensor.of(new float[4], 4));
      assertFails(
          ErrorCode.SHAPE, () -> program.run(SIM, four, List.of(Tensor.of(new float[3], 3))));
      assertFails(ErrorCode.ARGUMENT, () -> program.run(SIM, four, List.of()));
      assertFails(ErrorCode.ARGUMENT, () -> program.run(SIM, List.of(), four));
      assertThrows(
          NullPointerException.class,
          () -> program.run(SIM, four, Collections.singletonList(null)));
    }
  }

  @Test
  void aWarmLaunchAllocatesNothing() {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    try (Program program = doubling();
        DeviceStream stream = SIM.createStream()) {
      List<Tensor> inputs = List.of(Tensor.of(upload(1), FLOAT32, 1));
      List<Tensor> outputs = List.of(Tensor.of(upload(0), FLOAT32, 1));
      program.run(stream, inputs, outputs);
      long before = threads.getCurrentThreadAllocatedBytes();
      for (int i = 0; i < 2000; i++) {
        program.run(stream, inputs, outputs);
      }
      long bytes = threads.getCurrentThreadAllocatedBytes() - before;
      assertTrue(bytes < 2000, bytes + " bytes in 2000 launches");
    }
  }

  @Test
  void explainShowsThePins() {
    Schedule pins =
        Schedule.builder()
            .buffering(Schedule.Buffering.WARP_SPECIALIZED)
            .load(Schedule.Load.BULK)
            .stages(3)
            .blocks(2)
            .build();
    try (Program program = softmax(Options.builder().schedule(pins).build());
        Plan plan = program.explain("sm_90a", MATRIX, program.outputsFor(MATRIX))) {
      Plan.Kernel kernel = plan.kernels().get(0);
      assertEquals(1, plan.kernels().size());
      assertEquals("row", kernel.family());
      assertTrue(kernel.schedule().asMap().entrySet().containsAll(pins.asMap().entrySet()));
      assertEquals(2, kernel.blocks());
      assertEquals(2 * 24 * 512 * 4, kernel.bytes());
      assertTrue(kernel.sharedBytes() >= 3 * 512 * 4);
      assertTrue(kernel.source().contains("cp.async.bulk"));
      assertTrue(kernel.ir(kernel.passes().get(0)).contains(kernel.name()));
      assertTrue(plan.toString().contains(kernel.name()));
      assertEquals(0, plan.scratchBytes());
      assertFails(ErrorCode.ARGUMENT, () -> kernel.ir("nothing"));
    }
  }

  @Test
  void batchInvarianceLeavesNoChoiceOfThreads() {
    Options.Builder pinned = Options.builder().schedule(Schedule.builder().threads(64).build());
    assertEquals("64", scheduleUnder(pinned.batchInvariant(false).build()).asMap().get("threads"));
    assertFails(ErrorCode.SCHEDULE, () -> scheduleUnder(pinned.batchInvariant(true).build()));
  }

  @Test
  void aPlansScheduleCanBePinned() {
    Schedule chosen = scheduleUnder(Options.builder().build());
    assertEquals(chosen, scheduleUnder(Options.builder().schedule(0, chosen).build()));
    Schedule wider = chosen.toBuilder().threads(512).build();
    assertEquals(
        "512",
        scheduleUnder(Options.builder().schedule(0, wider).build())
            .asMap()
            .get("threads")
            .split(",")[0]);
  }

  @Test
  void badOptionsAreRefused() {
    assertFails(ErrorCode.ARGUMENT, () -> Options.builder().set("colour", "red").build());
    Schedule pointwise = Schedule.builder().family(Schedule.Family.POINTWISE).build();
    assertFails(
        ErrorCode.SCHEDULE, () -> scheduleUnder(Options.builder().schedule(pointwise).build()));
  }

  private static Program softmax(Options options) {
    return program(options, graph -> graph.input("x", FLOAT32, Graph.SYMBOLIC, 512).softmax(-1));
  }

  private static Schedule scheduleUnder(Options options) {
    try (Program program = softmax(options);
        Plan plan = program.explain("sim", MATRIX)) {
      return plan.kernels().get(0).schedule();
    }
  }
}
