package warpfuse;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** What the kinds of NIO buffer have in common, but not in their common class. */
final class HostBuffers {
  private HostBuffers() {}

  static int elementBytes(Buffer buffer) {
    if (buffer instanceof ByteBuffer) {
      return Byte.BYTES;
    } else if (buffer instanceof ShortBuffer) {
      return Short.BYTES;
    } else if (buffer instanceof IntBuffer || buffer instanceof FloatBuffer) {
      return Integer.BYTES;
    } else if (buffer instanceof LongBuffer || buffer instanceof DoubleBuffer) {
      return Long.BYTES;
    }
    throw new IllegalArgumentException(
        "a " + buffer.getClass().getSimpleName() + " holds no numbers");
  }

  static long remainingBytes(Buffer buffer) {
    return (long) buffer.remaining() * elementBytes(buffer);
  }

  /** Whether native code can use its memory as it is. A ByteBuffer's bytes have no order. */
  static boolean isAddressable(Buffer buffer) {
    ByteOrder order = ByteOrder.nativeOrder();
    return buffer.isDirect()
        && (buffer instanceof ByteBuffer
            || buffer instanceof ShortBuffer shorts && shorts.order() == order
            || buffer instanceof IntBuffer ints && ints.order() == order
            || buffer instanceof LongBuffer longs && longs.order() == order
            || buffer instanceof FloatBuffer floats && floats.order() == order
            || buffer instanceof DoubleBuffer doubles && doubles.order() == order);
  }

  /** A view of the bytes with the same type of element as {@code model}. */
  static Buffer viewLike(Buffer model, ByteBuffer bytes) {
    if (model instanceof ByteBuffer) {
      return bytes;
    } else if (model instanceof ShortBuffer) {
      return bytes.asShortBuffer();
    } else if (model instanceof IntBuffer) {
      return bytes.asIntBuffer();
    } else if (model instanceof LongBuffer) {
      return bytes.asLongBuffer();
    }
    return model instanceof FloatBuffer ? bytes.asFloatBuffer() : bytes.asDoubleBuffer();
  }

  /** A heap buffer with the same type and number of elements as {@code model}. */
  static Buffer allocateLike(Buffer model) {
    int count = model.limit();
    if (model instanceof ByteBuffer) {
      return ByteBuffer.allocate(count);
    } else if (model instanceof ShortBuffer) {
      return ShortBuffer.allocate(count);
    } else if (model instanceof IntBuffer) {
      return IntBuffer.allocate(count);
    } else if (model instanceof LongBuffer) {
      return LongBuffer.allocate(count);
    }
    return model instanceof FloatBuffer
        ? FloatBuffer.allocate(count)
        : DoubleBuffer.allocate(count);
  }

  /** Copies to the same indices of a buffer of the same type, and moves neither's position. */
  static void copy(Buffer from, Buffer to, int index, int count) {
    if (to instanceof ByteBuffer bytes) {
      bytes.put(index, (ByteBuffer) from, index, count);
    } else if (to instanceof ShortBuffer shorts) {
      shorts.put(index, (ShortBuffer) from, index, count);
    } else if (to instanceof IntBuffer ints) {
      ints.put(index, (IntBuffer) from, index, count);
    } else if (to instanceof LongBuffer longs) {
      longs.put(index, (LongBuffer) from, index, count);
    } else if (to instanceof FloatBuffer floats) {
      floats.put(index, (FloatBuffer) from, index, count);
    } else {
      ((DoubleBuffer) to).put(index, (DoubleBuffer) from, index, count);
    }
  }
}
