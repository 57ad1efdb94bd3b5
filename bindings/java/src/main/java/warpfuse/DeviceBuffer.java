package warpfuse;

import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ReadOnlyBufferException;

/**
 * Memory on a device, aligned to 256 bytes. {@link Tensor#of(DeviceBuffer, DType, long...)} views
 * it.
 *
 * <p>Copies take any NIO buffer of numbers, so {@code FloatBuffer.wrap(array)} serves for an array.
 * They move its remaining elements and advance its position. A {@code ByteBuffer} is copied byte
 * for byte, and other kinds number for number.
 */
public final class DeviceBuffer implements AutoCloseable {
  // Pinning an array would stall the collector while a stream drains, so arrays pass through this.
  private static final ThreadLocal<ByteBuffer> RELAY = new ThreadLocal<>();
  private static final int MOST_RELAY_BYTES = 1 << 20;

  final Handle handle;
  private final Device device;
  private final long size;

  DeviceBuffer(Device device, long pointer) {
    this.device = device;
    this.size = Capi.wf_buffer_size(pointer);
    this.handle = new Handle("buffer", pointer, Capi::delete_wf_buffer);
  }

  /** The device that it is on. */
  public Device device() {
    return device;
  }

  /** Its size in bytes. */
  public long byteSize() {
    return size;
  }

  /** Its address on the device, which is valid while this is open and reachable. */
  public long address() {
    return handle.apply(Capi::wf_buffer_data);
  }

  /** Copies from the host to its start, on the default stream. */
  public void write(Buffer source) {
    write(device.defaultStream(), 0, source);
  }

  /** Copies from the host after the stream's earlier work, and waits for the copy. */
  public void write(DeviceStream stream, long byteOffset, Buffer source) {
    copy(stream, byteOffset, source, true);
  }

  /** Copies from its start to the host, on the default stream. */
  public void read(Buffer destination) {
    read(device.defaultStream(), 0, destination);
  }

  /** Copies to the host after the stream's earlier work, and waits for the copy. */
  public void read(DeviceStream stream, long byteOffset, Buffer destination) {
    if (destination.isReadOnly()) {
      throw new ReadOnlyBufferException();
    }
    copy(stream, byteOffset, destination, false);
  }

  /** Frees the memory. The driver first waits for any kernel that may still use it. */
  @Override
  public void close() {
    handle.close();
  }

  private void copy(DeviceStream stream, long offset, Buffer host, boolean toDevice) {
    // No other thread can move a slice's position or limit after they are checked.
    Buffer rest = host.slice();
    long bytes = HostBuffers.remainingBytes(rest);
    if (offset < 0 || bytes > size - offset) {
      throw new IndexOutOfBoundsException(
          "%d bytes at offset %d do not fit in a buffer of %d bytes"
              .formatted(bytes, offset, size));
    }
    if (HostBuffers.isAddressable(rest)) {
      copyDirect(stream, offset, rest, toDevice);
    } else {
      copyThroughRelay(stream, offset, rest, toDevice);
    }
    host.position(host.limit());
  }

  private void copyThroughRelay(DeviceStream stream, long offset, Buffer host, boolean toDevice) {
    int width = HostBuffers.elementBytes(host);
    int done = 0;
    do {
      int count = Math.min(host.limit() - done, MOST_RELAY_BYTES / width);
      Buffer part = host.slice(done, count);
      Buffer relay = HostBuffers.viewLike(host, relay(count * width));
      if (toDevice) {
        HostBuffers.copy(part, relay, 0, count);
      }
      copyDirect(stream, offset + (long) done * width, relay, toDevice);
      if (!toDevice) {
        HostBuffers.copy(relay, part, 0, count);
      }
      done += count;
    } while (done < host.limit());
  }

  private void copyDirect(DeviceStream stream, long offset, Buffer host, boolean toDevice) {
    long address = Capi.direct_address(host);
    long bytes = HostBuffers.remainingBytes(host);
    long buffer = handle.enter();
    try {
      if (toDevice) {
        stream.accept(device, queue -> Capi.wf_buffer_write(buffer, offset, address, bytes, queue));
      } else {
        stream.accept(device, queue -> Capi.wf_buffer_read(buffer, offset, address, bytes, queue));
      }
    } finally {
      handle.exit();
      Reference.reachabilityFence(host);
    }
  }

  private static ByteBuffer relay(int bytes) {
    ByteBuffer relay = RELAY.get();
    if (relay == null || relay.capacity() < bytes) {
      relay = ByteBuffer.allocateDirect(Math.min(2 * bytes, MOST_RELAY_BYTES));
      RELAY.set(relay);
    }
    return relay.slice(0, bytes).order(ByteOrder.nativeOrder());
  }
}
