package warpfuse;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** A finished graph, with the kernels that its calls have needed. It runs on any device. */
public final class Program implements AutoCloseable {
  private final Handle handle;
  // Found by the first call that has host memory among its inputs.
  private volatile boolean[] updatedInputs;

  private Program(long pointer) {
    handle = new Handle("program", pointer, Capi::delete_wf_program);
  }

  /** A program for the graph as it is now. It compiles nothing yet. */
  public static Program of(Graph graph) {
    return new Program(graph.handle.apply(g -> Capi.wf_program_create(g, 0)));
  }

  /** As {@link #of(Graph)}, with options. */
  public static Program of(Graph graph, Options options) {
    long settings = options.toNative();
    try {
      return new Program(graph.handle.apply(g -> Capi.wf_program_create(g, settings)));
    } finally {
      Capi.delete_wf_options(settings);
    }
  }

  /**
   * Reads a saved program, whose prepared calls need no NVRTC. It needs no GPU, and each kernel is
   * loaded by its first call. The file holds machine code: load only one that you would trust as a
   * library.
   */
  public static Program load(Path file) {
    return new Program(Capi.wf_program_load(Utf8.nameOf(file), 0));
  }

  /**
   * As {@link #load(Path)}, but loads the kernels now, and fails if the program was prepared only
   * for other devices.
   */
  public static Program load(Path file, Device device) {
    return new Program(Capi.wf_program_load(Utf8.nameOf(file), device.pointer));
  }

  /** As {@link #load(Path)}, from the file's contents. */
  public static Program fromBytes(byte[] bytes) {
    return new Program(Capi.wf_program_from_bytes(requireNonNull(bytes), 0));
  }

  /** As {@link #load(Path, Device)}, from the file's contents. */
  public static Program fromBytes(byte[] bytes, Device device) {
    return new Program(Capi.wf_program_from_bytes(requireNonNull(bytes), device.pointer));
  }

  /** A copy of the graph that it was made from, for the caller to close. */
  public Graph toGraph() {
    return new Graph(handle.apply(Capi::wf_program_graph));
  }

  /** Placeholders with the dtype and the shape that each output has for these inputs. */
  public List<Tensor> outputsFor(List<Tensor> inputs) {
    try (Arguments arguments = Arguments.of(inputs, List.of())) {
      return handle.apply(
          program -> {
            long[] sizes = Capi.wf_program_output_shapes(program, arguments.inputs.array());
            Tensor[] outputs = new Tensor[(int) Capi.wf_program_output_count(program)];
            for (int i = 0, from = 0; i < outputs.length; i++) {
              int to = from + (int) Capi.wf_program_output_rank(program, i);
              DType dtype = DType.of(Capi.wf_program_output_dtype(program, i));
              outputs[i] = Tensor.placeholder(dtype, Arrays.copyOfRange(sizes, from, to));
              from = to;
            }
            return List.of(outputs);
          });
    }
  }

  /** Runs on the device's default stream. */
  public void run(Device device, List<Tensor> inputs, List<Tensor> outputs) {
    run(device.defaultStream(), inputs, outputs);
  }

  /**
   * Enqueues the kernels on a stream. The first call with new shapes, strides or alignments makes a
   * plan and may compile. If every tensor is on the device or a scalar, a later one allocates
   * nothing and does not wait. With host memory among them, the call waits for its results.
   *
   * <p>An output, or an input that the graph updates, may not overlap another argument.
   */
  public void run(DeviceStream stream, List<Tensor> inputs, List<Tensor> outputs) {
    long program = handle.enter();
    try (Arguments arguments = Arguments.of(inputs, outputs)) {
      if (checkMemory(arguments, stream.device())) {
        submit(Capi::wf_program_run, program, stream, arguments);
      } else {
        HostCall.run(this, stream, arguments);
      }
    } finally {
      handle.exit();
    }
  }

  /** Tunes on the device's default stream. */
  public void tune(
      Device device,
      List<Tensor> inputs,
      List<Tensor> outputs,
      Consumer<? super TuneProgress> listener) {
    tune(device.defaultStream(), inputs, outputs, listener);
  }

  /**
   * Makes now the search that the first {@code run} with such tensors would make in silence, unless
   * the process or the disk cache has a choice already. The program must have {@link
   * Options.Builder#tune}. It waits for the stream, and changes no tensor.
   *
   * @param listener called on this thread at the start, after each candidate and at the end; an
   *     exception from it stops the search, and comes out of this method
   */
  public void tune(
      DeviceStream stream,
      List<Tensor> inputs,
      List<Tensor> outputs,
      Consumer<? super TuneProgress> listener) {
    requireNonNull(listener);
    NativeCall<Long> search =
        (program, device, in, out, queue) ->
            Capi.tune_with_listener(program, device, in, out, queue, listener);
    rehearse(search, stream, inputs, outputs);
  }

  /** Profiles on the device's default stream. */
  public Plan profile(Device device, List<Tensor> inputs, List<Tensor> outputs) {
    return profile(device.defaultStream(), inputs, outputs);
  }

  /**
   * The plan for this call, with its kernels timed on the stream's device, "cpu" or a GPU. It waits
   * for the stream, and changes no tensor.
   */
  public Plan profile(DeviceStream stream, List<Tensor> inputs, List<Tensor> outputs) {
    return new Plan(rehearse(Capi::wf_program_profile, stream, inputs, outputs));
  }

  /**
   * What a call with these inputs and dense outputs would launch. It reads no data and runs
   * nothing.
   *
   * @param target an architecture such as "sm_90a", which needs no GPU, or a device's name
   */
  public Plan explain(String target, List<Tensor> inputs) {
    try (Arguments arguments = Arguments.of(inputs, List.of())) {
      return explain(target, arguments.inputs.array(), null);
    }
  }

  /** As {@link #explain(String, List)}, with these outputs. */
  public Plan explain(String target, List<Tensor> inputs, List<Tensor> outputs) {
    try (Arguments arguments = Arguments.of(inputs, outputs)) {
      return explain(target, arguments.inputs.array(), arguments.outputs.array());
    }
  }

  /**
   * Plans and compiles now every call whose inputs are like these, of which there may be 2^20. It
   * may be called again, to add shapes or targets, and while other threads run the program.
   *
   * @param target an architecture such as "sm_90a", which needs no GPU, or a device's name
   */
  public void prepare(String target, List<InputSpec> inputs) {
    List<Extent> ranges = new ArrayList<>();
    List<long[]> encoded = new ArrayList<>();
    inputs.forEach(input -> encoded.add(input.encode(ranges)));
    long[] firsts = ranges.stream().mapToLong(range -> range.first).toArray();
    long[] lasts = ranges.stream().mapToLong(range -> range.last).toArray();
    long[] steps = ranges.stream().mapToLong(range -> range.step).toArray();
    long[] words = TensorWords.join(encoded);
    handle.accept(
        p -> Capi.wf_program_prepare(p, requireNonNull(target), words, firsts, lasts, steps));
  }

  /**
   * Writes the graph, the options and all that has been prepared to one file, which any language
   * and every later version can load. An existing file is replaced whole or not at all.
   */
  public void save(Path file) {
    handle.accept(program -> Capi.wf_program_save(program, Utf8.nameOf(file)));
  }

  /** What {@link #save} would write. */
  public byte[] toBytes() {
    return Utf8.take(handle.apply(Capi::wf_program_to_bytes));
  }

  /** Keep it open as long as any CUDA graph that has captured its kernels. */
  @Override
  public void close() {
    handle.close();
  }

  boolean writes(Arguments arguments, int position) {
    if (position >= arguments.inputs.size()) {
      return true;
    }
    if (updatedInputs == null) {
      try (Graph graph = toGraph()) {
        updatedInputs = graph.updatedInputs();
      }
    }
    return position < updatedInputs.length && updatedInputs[position];
  }

  /** Refuses memory that the call may not use, and tells whether the device can reach it all. */
  private boolean checkMemory(Arguments arguments, Device device) {
    boolean reachable = true;
    for (int i = 0; i < arguments.size(); i++) {
      Memory memory = arguments.get(i).memory;
      if (memory.kind() == Memory.Kind.ABSENT) {
        throw new IllegalArgumentException(
            arguments.label(i) + " is a placeholder, with no memory");
      }
      if (memory.isReadOnly() && writes(arguments, i)) {
        throw new IllegalArgumentException(
            arguments.label(i) + " is read-only, and the program writes it");
      }
      reachable &= !memory.mustBeCopiedTo(device);
    }
    return reachable;
  }

  /** A function of the C API that takes a program, a device, tensors and a stream. */
  private interface NativeCall<T> {
    T call(long program, long device, long[] inputs, long[] outputs, long stream);
  }

  private static <T> T submit(
      NativeCall<T> function, long program, DeviceStream stream, Arguments arguments) {
    long queue = stream.enter();
    try {
      return function.call(
          program,
          stream.device().pointer,
          arguments.inputs.array(),
          arguments.outputs.array(),
          queue);
    } finally {
      stream.exit();
    }
  }

  /** For a call that changes no tensor, so that what is copied to the device need not come back. */
  private <T> T rehearse(
      NativeCall<T> function, DeviceStream stream, List<Tensor> inputs, List<Tensor> outputs) {
    long program = handle.enter();
    try (Arguments arguments = Arguments.of(inputs, outputs)) {
      return checkMemory(arguments, stream.device())
          ? submit(function, program, stream, arguments)
          : HostCall.onCopies(
              this, stream, arguments, false, (in, out) -> rehearse(function, stream, in, out));
    } finally {
      handle.exit();
    }
  }

  private Plan explain(String target, long[] inputs, long[] outputs) {
    return new Plan(
        handle.apply(p -> Capi.wf_program_explain(p, requireNonNull(target), inputs, outputs)));
  }
}
