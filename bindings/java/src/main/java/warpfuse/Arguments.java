package warpfuse;

import java.util.List;

/** The tensors of one call, alive until it is closed. Each thread reuses one. */
final class Arguments implements AutoCloseable {
  private static final ThreadLocal<Arguments> MINE = ThreadLocal.withInitial(Arguments::new);

  final TensorWords inputs = new TensorWords();
  final TensorWords outputs = new TensorWords();
  private boolean busy;

  private Arguments() {}

  static Arguments of(List<Tensor> inputs, List<Tensor> outputs) {
    Arguments mine = MINE.get();
    Arguments arguments = mine.busy ? new Arguments() : mine;
    arguments.busy = true;
    try {
      arguments.inputs.enter(inputs);
      arguments.outputs.enter(outputs);
      return arguments;
    } catch (RuntimeException | Error e) {
      arguments.close();
      throw e;
    }
  }

  /** The count of inputs and outputs together. */
  int size() {
    return inputs.size() + outputs.size();
  }

  /** Inputs come first. */
  Tensor get(int position) {
    return position < inputs.size() ? inputs.get(position) : outputs.get(position - inputs.size());
  }

  String label(int position) {
    return position < inputs.size() ? "input " + position : "output " + (position - inputs.size());
  }

  @Override
  public void close() {
    inputs.exit();
    outputs.exit();
    busy = false;
  }
}
