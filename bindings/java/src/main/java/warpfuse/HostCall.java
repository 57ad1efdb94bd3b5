package warpfuse;

import java.nio.Buffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.BiFunction;

/** Runs a program on copies of those tensors that the device cannot reach. */
final class HostCall {
  private HostCall() {}

  static void run(Program program, DeviceStream stream, Arguments arguments) {
    onCopies(
        program,
        stream,
        arguments,
        true,
        (inputs, outputs) -> {
          program.run(stream, inputs, outputs);
          stream.synchronize();
          return null;
        });
  }

  static <T> T onCopies(
      Program program,
      DeviceStream stream,
      Arguments arguments,
      boolean hasResults,
      BiFunction<List<Tensor>, List<Tensor>, T> call) {
    checkOverlap(program, arguments);
    DeviceBuffer[] copies = new DeviceBuffer[arguments.size()];
    int inputs = arguments.inputs.size();
    try {
      List<Tensor> moved = new ArrayList<>();
      for (int i = 0; i < copies.length; i++) {
        Tensor tensor = arguments.get(i);
        if (tensor.memory.mustBeCopiedTo(stream.device())) {
          copies[i] = stream.device().allocate(tensor.high - tensor.low);
          if (i < inputs) {
            copies[i].write(stream, 0, spanOf(tensor));
          }
          tensor = tensor.movedTo(copies[i]);
        }
        moved.add(tensor);
      }
      T result = call.apply(moved.subList(0, inputs), moved.subList(inputs, copies.length));
      for (int i = 0; i < copies.length; i++) {
        if (hasResults && copies[i] != null && program.writes(arguments, i)) {
          copyBack(copies[i], stream, arguments.get(i));
        }
      }
      return result;
    } finally {
      for (DeviceBuffer copy : copies) {
        if (copy != null) {
          copy.close();
        }
      }
    }
  }

  // The gaps between the elements are not the tensor's, and another thread may be writing them.
  private static void copyBack(DeviceBuffer copy, DeviceStream stream, Tensor tensor) {
    Buffer span = spanOf(tensor);
    if (!span.hasRemaining()) {
      return;
    }
    int run = tensor.dtype().byteSize() / HostBuffers.elementBytes(span);
    List<Axis> axes = axesOf(tensor, run);
    while (!axes.isEmpty() && axes.get(0).stride() == run) {
      run *= axes.remove(0).size();
    }
    if (axes.isEmpty()) {
      copy.read(stream, 0, span);
    } else {
      Buffer staged = HostBuffers.allocateLike(span);
      copy.read(stream, 0, staged);
      copyRuns(staged, span, axes, axes.size() - 1, 0, run);
    }
  }

  /** The stride counts the host buffer's elements, from the lowest address up. */
  private record Axis(int size, int stride) {}

  /** The axes that lead to other elements, the shortest stride first. */
  private static List<Axis> axesOf(Tensor tensor, int unit) {
    long[] shape = tensor.shape();
    long[] strides = tensor.strides();
    List<Axis> axes = new ArrayList<>();
    for (int i = 0; i < shape.length; i++) {
      if (shape[i] > 1 && strides[i] != 0) {
        axes.add(new Axis((int) shape[i], (int) Math.abs(strides[i]) * unit));
      }
    }
    axes.sort(Comparator.comparingInt(Axis::stride));
    return axes;
  }

  private static void copyRuns(Buffer from, Buffer to, List<Axis> axes, int axis, int at, int run) {
    if (axis < 0) {
      HostBuffers.copy(from, to, at, run);
      return;
    }
    for (int i = 0; i < axes.get(axis).size(); i++) {
      copyRuns(from, to, axes, axis - 1, at + i * axes.get(axis).stride(), run);
    }
  }

  private static Buffer spanOf(Tensor tensor) {
    Buffer host = tensor.memory.host();
    int width = HostBuffers.elementBytes(host);
    return host.slice((int) (tensor.low / width), (int) ((tensor.high - tensor.low) / width));
  }

  // The library's own rule, which it cannot apply to copies.
  private static void checkOverlap(Program program, Arguments arguments) {
    for (int i = 0; i < arguments.size(); i++) {
      for (int other = 0; other < arguments.size() && program.writes(arguments, i); other++) {
        if (other != i && overlap(arguments.get(i), arguments.get(other))) {
          throw new IllegalArgumentException(
              "%s is written, and overlaps %s; give it memory of its own"
                  .formatted(arguments.label(i), arguments.label(other)));
        }
      }
    }
  }

  private static boolean overlap(Tensor a, Tensor b) {
    Buffer first = a.memory.host();
    Buffer second = b.memory.host();
    if (first == null || second == null) {
      return false;
    }
    boolean comparable =
        first.isDirect() && second.isDirect()
            || first.hasArray() && second.hasArray() && first.array() == second.array();
    return comparable
        && Math.max(startOf(first) + a.low, startOf(second) + b.low)
            < Math.min(startOf(first) + a.high, startOf(second) + b.high);
  }

  private static long startOf(Buffer host) {
    return host.isDirect()
        ? Capi.direct_address(host)
        : (long) host.arrayOffset() * HostBuffers.elementBytes(host);
  }
}
