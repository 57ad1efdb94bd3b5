package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static warpfuse.DType.BFLOAT16;
import static warpfuse.DType.FLOAT32;
import static warpfuse.DType.FLOAT64;
import static warpfuse.DType.INT32;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.program;

import java.util.List;
import org.junit.jupiter.api.Test;

class GraphTest {
  // Of two, three and four bytes. JNI's own encoding differs on the last.
  private static final String NAME = "é€😀";

  @Test
  void textDescribesTheSameGraph() {
    try (Graph graph = new Graph()) {
      Value x = graph.input(NAME, BFLOAT16, Graph.SYMBOLIC, 8);
      graph.output("y", x.multiply(graph.scalarInput("scale", FLOAT64)).sum(1));
      try (Graph again = Graph.fromText(graph.toText())) {
        assertEquals(graph.toText(), again.toText());
        assertEquals(List.of(NAME, "scale"), again.inputNames());
        assertEquals(List.of("y"), again.outputNames());
        assertEquals("BFLOAT16[?, 8]", again.inputs().get(0).toString());
        assertTrue(again.inputs().get(1).isNumber());
        assertEquals(1, again.outputs().get(0).rank());
        assertSame(again.outputs().get(0), again.outputs().get(0));
      }
    }
    assertFails(ErrorCode.ARGUMENT, () -> Graph.fromText("no graph"));
  }

  @Test
  void errorsQuoteNamesInUtf8() {
    try (Program program = program(graph -> graph.input(NAME, FLOAT32, 3))) {
      String message =
          assertFails(
              ErrorCode.DTYPE, () -> program.outputsFor(List.of(Tensor.placeholder(INT32, 3))));
      assertTrue(message.contains(NAME), message);
    }
  }

  @Test
  void aFailureHasItsCodeAndLeavesTheGraphUsable() {
    try (Graph graph = new Graph()) {
      Value a = graph.input("a", FLOAT32, 8, 4096);
      Value b = graph.input("b", FLOAT32, 4095);
      assertTrue(assertFails(ErrorCode.SHAPE, () -> a.add(b)).contains("4096 against 4095"));
      assertFails(ErrorCode.DTYPE, () -> a.bitwiseAnd(a));
      assertArrayEquals(new long[] {8, 4096}, a.add(a).shape());
    }
  }

  @Test
  void badArgumentsAreRefused() {
    try (Graph graph = new Graph();
        Graph other = new Graph()) {
      Value x = graph.input("x", FLOAT32, 4);
      Value foreign = other.input("x", FLOAT32, 4);
      assertThrows(IllegalArgumentException.class, () -> x.add(foreign));
      assertThrows(IllegalArgumentException.class, () -> graph.input("a\0b", FLOAT32));
      assertThrows(NullPointerException.class, () -> x.add(null));
      assertThrows(NullPointerException.class, () -> graph.input("y", FLOAT32, (long[]) null));
      assertFails(ErrorCode.LIMIT, () -> graph.input("y", FLOAT32, new long[1000]));
    }
  }
}
