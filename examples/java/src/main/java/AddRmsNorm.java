import static warpfuse.DType.FLOAT32;

import java.util.Arrays;
import java.util.List;
import warpfuse.Axes;
import warpfuse.Device;
import warpfuse.Graph;
import warpfuse.Plan;
import warpfuse.Program;
import warpfuse.Tensor;
import warpfuse.Value;

/** Runs an add and an RMS norm as one kernel, on arrays. Usage: AddRmsNorm [DEVICE] */
public final class AddRmsNorm {
  private AddRmsNorm() {}

  public static void main(String[] args) {
    Device device = Device.open(args.length > 0 ? args[0] : "cpu");
    float[] xs = {1, 2, 3, 4, 5, 6, 7, 8};
    float[] residuals = {1, 0, -1, -2, -8, -3, -4, -5};
    float[] weights = {1, 2, 3, 4};
    float[] results = new float[8];

    try (Graph graph = new Graph()) {
      Value x = graph.input("x", FLOAT32, Graph.SYMBOLIC, 4);
      Value residual = graph.input("residual", FLOAT32, Graph.SYMBOLIC, 4);
      Value weight = graph.input("weight", FLOAT32, 4);
      Value h = x.add(residual);
      Value scale = h.square().mean(Axes.of(-1).keepDims()).add(1e-5).rsqrt();
      graph.output("y", h.multiply(scale).multiply(weight));

      List<Tensor> inputs =
          List.of(Tensor.of(xs, 2, 4), Tensor.of(residuals, 2, 4), Tensor.of(weights, 4));
      try (Program program = Program.of(graph);
          Plan plan = program.explain(device.name(), inputs)) {
        System.out.println(plan);
        program.run(device, inputs, List.of(Tensor.of(results, 2, 4)));
      }
    }

    System.out.println(Arrays.toString(results));
    float[] expected = {1, 2, 3, 4, -1, 2, 3, 4};
    for (int i = 0; i < expected.length; i++) {
      if (!(Math.abs(results[i] - expected[i]) < 1e-4)) {
        throw new AssertionError("expected " + Arrays.toString(expected));
      }
    }
  }
}
