package warpfuse;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/**
 * An immutable view of memory, with a dtype, a shape and strides. It is dense and row-major unless
 * it comes from {@link #strided}. Making one that reaches outside its memory throws {@link
 * IllegalArgumentException}.
 *
 * <p>Host memory serves on any device: a call copies it there and back, and waits. The CPU and the
 * simulator use a direct buffer in place.
 */
public final class Tensor {
  final Memory memory;

  /** In the memory: the position of element 0, of the lowest byte, and just past the highest. */
  final long origin;

  final long low;
  final long high;

  /** Its part of a {@link TensorWords}. */
  final long[] words;

  private final DType dtype;
  private final long[] shape;
  private final long[] strides;

  // No caller has these arrays, so they stay as they were checked.
  private Tensor(Memory memory, long origin, DType dtype, long[] shape, long[] strides) {
    this.memory = memory;
    this.origin = origin;
    this.dtype = dtype;
    this.shape = shape;
    this.strides = strides;
    if (strides.length != shape.length) {
      throw new IllegalArgumentException(this + " needs one stride for each axis");
    }
    boolean empty = false;
    for (long size : shape) {
      if (size < 0) {
        throw new IllegalArgumentException(this + " has a negative size");
      }
      empty |= size == 0;
    }
    this.low = empty ? origin : reach(-1);
    this.high = empty ? origin : reach(1);
    if (low < 0 || high > memory.bytes()) {
      throw new IllegalArgumentException(
          "%s spans bytes %d up to %d, and its memory has %d"
              .formatted(this, low, high, memory.bytes()));
    }
    this.words = TensorWords.encode(memory, origin, dtype, shape, strides);
  }

  /** A view of a device's buffer, from its start. */
  public static Tensor of(DeviceBuffer buffer, DType dtype, long... shape) {
    return dense(Memory.of(buffer), dtype, shape);
  }

  /**
   * A view of a direct or heap buffer, from its present position to its present limit, which it
   * leaves alone. A program cannot write a read-only one. A {@code ByteBuffer} holds any dtype, and
   * must be in {@link ByteOrder#nativeOrder} for one of several bytes. Other kinds hold a dtype as
   * wide as their elements.
   *
   * <p>A buffer from {@code MemorySegment.asByteBuffer()} must outlive the tensor: a call does not
   * notice that its arena is closed, and can crash the JVM.
   */
  public static Tensor of(Buffer buffer, DType dtype, long... shape) {
    if (buffer instanceof ByteBuffer bytes) {
      if (dtype.byteSize() > 1 && bytes.order() != ByteOrder.nativeOrder()) {
        throw new IllegalArgumentException(
            "a buffer of %s is %s; fill it after order(ByteOrder.nativeOrder())"
                .formatted(dtype, bytes.order()));
      }
    } else if (HostBuffers.elementBytes(buffer) != dtype.byteSize()) {
      throw new IllegalArgumentException(
          "%s has elements of %d bytes, and the buffer's have %d"
              .formatted(dtype, dtype.byteSize(), HostBuffers.elementBytes(buffer)));
    }
    return dense(Memory.of(buffer), dtype, shape);
  }

  /** A FLOAT32 view of an array. */
  public static Tensor of(float[] array, long... shape) {
    return of(FloatBuffer.wrap(array), DType.FLOAT32, shape);
  }

  /** A FLOAT64 view of an array. */
  public static Tensor of(double[] array, long... shape) {
    return of(DoubleBuffer.wrap(array), DType.FLOAT64, shape);
  }

  /** An INT32 view of an array. */
  public static Tensor of(int[] array, long... shape) {
    return of(IntBuffer.wrap(array), DType.INT32, shape);
  }

  /** An INT64 view of an array. */
  public static Tensor of(long[] array, long... shape) {
    return of(LongBuffer.wrap(array), DType.INT64, shape);
  }

  /** A view of an array that holds the bits of a dtype of two bytes, such as BFLOAT16. */
  public static Tensor of(short[] array, DType dtype, long... shape) {
    return of(ShortBuffer.wrap(array), dtype, shape);
  }

  /** A view of an array that holds any dtype, in the machine's byte order. A BOOL is 0 or 1. */
  public static Tensor of(byte[] array, DType dtype, long... shape) {
    return of(ByteBuffer.wrap(array).order(ByteOrder.nativeOrder()), dtype, shape);
  }

  /**
   * A view of so many bytes at an address on a device, which another library owns. Nothing checks
   * that they exist, or that they last until the kernels have run: a mistake can crash the JVM.
   */
  public static Tensor unsafeOfAddress(
      Device device, long address, long bytes, DType dtype, long... shape) {
    return dense(Memory.on(device, address, bytes, null), dtype, shape);
  }

  /** A float for a {@link Graph#scalarInput}, which reaches the kernels with no copy. */
  public static Tensor scalar(double value) {
    return dense(Memory.scalar(Double.doubleToRawLongBits(value)), DType.FLOAT64);
  }

  /** An integer for a {@link Graph#scalarInput}. */
  public static Tensor scalar(long value) {
    return dense(Memory.scalar(value), DType.INT64);
  }

  /** A bool for a {@link Graph#scalarInput}. */
  public static Tensor scalar(boolean value) {
    return dense(Memory.scalar(value ? 1 : 0), DType.BOOL);
  }

  /** A tensor with no memory, for {@link Program#explain} and {@link Program#outputsFor}. */
  public static Tensor placeholder(DType dtype, long... shape) {
    return dense(Memory.absent(), dtype, shape);
  }

  /**
   * Another view of the same memory, which may reach any part of it.
   *
   * @param offset of its element 0 from this one's, in elements
   * @param strides in elements, of any sign
   */
  public Tensor strided(long offset, long[] shape, long[] strides) {
    if (memory.kind() == Memory.Kind.SCALAR) {
      throw new IllegalArgumentException("a scalar has no other view");
    }
    try {
      long start = Math.addExact(origin, Math.multiplyExact(offset, dtype.byteSize()));
      return new Tensor(memory, start, dtype, shape.clone(), strides.clone());
    } catch (ArithmeticException overflow) {
      throw new IllegalArgumentException(
          "an offset of " + offset + " elements overflows", overflow);
    }
  }

  /** The type of its elements. */
  public DType dtype() {
    return dtype;
  }

  /** The size of each axis. */
  public long[] shape() {
    return shape.clone();
  }

  /** The elements from one position to the next along each axis. */
  public long[] strides() {
    return strides.clone();
  }

  @Override
  public String toString() {
    return dtype + Arrays.toString(shape) + " with strides " + Arrays.toString(strides);
  }

  /** The same view of a copy of its bytes from {@code low} to {@code high}. */
  Tensor movedTo(DeviceBuffer copy) {
    return new Tensor(Memory.of(copy), origin - low, dtype, shape, strides);
  }

  private static Tensor dense(Memory memory, DType dtype, long... sizes) {
    long[] shape = sizes.clone();
    long[] strides = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; axis--) {
      strides[axis] = stride;
      try {
        stride = Math.multiplyExact(stride, Math.max(shape[axis], 1));
      } catch (ArithmeticException overflow) {
        throw new IllegalArgumentException(
            "the shape " + Arrays.toString(shape) + " overflows", overflow);
      }
    }
    return new Tensor(memory, 0, dtype, shape, strides);
  }

  private long reach(int direction) {
    try {
      long elements = direction > 0 ? 1 : 0;
      for (int axis = 0; axis < shape.length; axis++) {
        if (Long.signum(strides[axis]) == direction) {
          elements = Math.addExact(elements, Math.multiplyExact(shape[axis] - 1, strides[axis]));
        }
      }
      return Math.addExact(origin, Math.multiplyExact(elements, dtype.byteSize()));
    } catch (ArithmeticException overflow) {
      throw new IllegalArgumentException(this + " overflows", overflow);
    }
  }
}
