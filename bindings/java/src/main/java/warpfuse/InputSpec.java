package warpfuse;

import java.util.List;
import java.util.Objects;

/** What one input is like in the calls that {@link Program#prepare} covers. */
public final class InputSpec {
  private final Memory memory;
  private final DType dtype;
  private final List<Extent> shape;

  private InputSpec(Memory memory, DType dtype, Extent... shape) {
    this.memory = memory;
    this.dtype = Objects.requireNonNull(dtype);
    this.shape = List.of(shape);
  }

  /** A tensor. With no extents it may be a scalar input that lies in the device's memory. */
  public static InputSpec tensor(DType dtype, Extent... shape) {
    return new InputSpec(Memory.absent(), dtype, shape);
  }

  /** A {@link Tensor#scalar(double)} or one of its kin, whose dtype is BOOL, INT64 or FLOAT64. */
  public static InputSpec scalar(DType dtype) {
    return new InputSpec(Memory.scalar(0), dtype);
  }

  /** Its part of a {@link TensorWords}. Ranges that are new are added to the list. */
  long[] encode(List<Extent> ranges) {
    long[] sizes = new long[shape.size()];
    for (int axis = 0; axis < sizes.length; axis++) {
      Extent extent = shape.get(axis);
      boolean varies = extent.first != extent.last;
      if (varies && !ranges.contains(extent)) {
        ranges.add(extent);
      }
      sizes[axis] = varies ? -1 - ranges.indexOf(extent) : extent.first; // WF_RANGE
    }
    return TensorWords.encode(memory, 0, dtype, sizes, new long[sizes.length]);
  }
}
