package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static warpfuse.DType.FLOAT32;
import static warpfuse.DType.FLOAT64;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.program;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SavedProgramTest {
  @TempDir Path folder;

  @Test
  void aLoadedProgramServesWhatWasPreparedAndNothingElse() {
    Path file = folder.resolve("scale.wf");
    try (Program program = prepared()) {
      program.save(file);
    }
    try (Program program = Program.load(file, SIM);
        Graph graph = program.toGraph()) {
      assertEquals(List.of("x", "y", "scale"), graph.inputNames());
      long compiles = Warpfuse.stats().compiles();
      for (int size : new int[] {2, 5, 8, 11}) {
        assertEquals(7 * (size - 1), lastOf(program, size));
      }
      assertEquals(compiles, Warpfuse.stats().compiles());
      assertFails(ErrorCode.UNPREPARED, () -> lastOf(program, 4096));
    }
  }

  @Test
  void theBytesAreTheFile() throws IOException {
    Path file = folder.resolve("scale.wf");
    try (Program program = prepared()) {
      program.save(file);
      assertArrayEquals(Files.readAllBytes(file), program.toBytes());
    }
    byte[] bytes = Files.readAllBytes(file);
    for (Program loaded :
        List.of(Program.fromBytes(bytes), Program.fromBytes(bytes, SIM), Program.load(file))) {
      try (loaded) {
        assertEquals(7, lastOf(loaded, 2));
      }
    }
  }

  @Test
  void badFilesAreRefused() {
    try (Program program = prepared()) {
      byte[] bytes = program.toBytes();
      assertFails(ErrorCode.FILE, () -> Program.fromBytes(Arrays.copyOf(bytes, bytes.length / 2)));
      assertFails(ErrorCode.FILE, () -> Program.fromBytes(new byte[0]));
      assertFails(ErrorCode.FILE, () -> Program.load(folder.resolve("absent")));
      assertFails(ErrorCode.FILE, () -> program.save(folder.resolve("absent/scale.wf")));
    }
    assertThrows(IllegalArgumentException.class, () -> Extent.rangeClosed(4, 1));
  }

  private static Program prepared() {
    Program program =
        program(
            Options.builder().compile(Options.Compile.NEVER).build(),
            graph -> {
              Value x = graph.input("x", FLOAT32, Graph.SYMBOLIC);
              Value y = graph.input("y", FLOAT32, Graph.SYMBOLIC);
              return x.add(y.multiply(graph.scalarInput("scale", FLOAT64)));
            });
    InputSpec vector = InputSpec.tensor(FLOAT32, Extent.rangeClosed(2, 11, 3));
    program.prepare("sim", List.of(vector, vector, InputSpec.scalar(FLOAT64)));
    return program;
  }

  private static float lastOf(Program program, int size) {
    float[] counting = new float[size];
    float[] result = new float[size];
    for (int i = 0; i < size; i++) {
      counting[i] = i;
    }
    Tensor x = Tensor.of(counting, size);
    program.run(SIM, List.of(x, x, Tensor.scalar(6.0)), List.of(Tensor.of(result, size)));
    return result[size - 1];
  }
}
