import static warpfuse.DType.BFLOAT16;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import warpfuse.Axes;
import warpfuse.Extent;
import warpfuse.Graph;
import warpfuse.InputSpec;
import warpfuse.Options;
import warpfuse.Program;
import warpfuse.Value;
import warpfuse.Warpfuse;

/** Compiles an add and an RMS norm for every batch size, and saves it for {@link Serve}. */
public final class Prepare {
  private Prepare() {}

  public static void main(String[] args) throws IOException {
    if (args.length < 2) {
      System.err.println("usage: Prepare TARGET FILE [LARGEST_BATCH [WIDTH]]");
      System.exit(2);
    }
    String target = args[0];
    Path file = Path.of(args[1]);
    int largestBatch = args.length > 2 ? Integer.parseInt(args[2]) : 4096;
    int width = args.length > 3 ? Integer.parseInt(args[3]) : 4096;

    long start = System.nanoTime();
    try (Program program = addRmsNorm(width)) {
      InputSpec rows =
          InputSpec.tensor(BFLOAT16, Extent.rangeClosed(1, largestBatch), Extent.of(width));
      program.prepare(target, List.of(rows, rows, InputSpec.tensor(BFLOAT16, Extent.of(width))));
      program.save(file);
    }
    System.out.printf(
        "prepared batches 1 to %d for %s in %.1f s: %d compiles, %d bytes%n",
        largestBatch,
        target,
        1e-9 * (System.nanoTime() - start),
        Warpfuse.stats().compiles(),
        Files.size(file));
  }

  private static Program addRmsNorm(int width) {
    try (Graph graph = new Graph()) {
      Value x = graph.input("x", BFLOAT16, Graph.SYMBOLIC, width);
      Value residual = graph.input("residual", BFLOAT16, Graph.SYMBOLIC, width);
      Value weight = graph.input("weight", BFLOAT16, width);
      Value h = x.add(residual);
      graph.output("y", h.rmsNorm(Axes.of(-1), weight, 1e-5));
      graph.output("h", h);
      return Program.of(graph, Options.builder().compile(Options.Compile.NEVER).build());
    }
  }
}
