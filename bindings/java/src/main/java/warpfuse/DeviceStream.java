package warpfuse;

import java.util.Objects;
import java.util.function.LongConsumer;

/** A queue of work on a device. */
public final class DeviceStream implements AutoCloseable {
  private final Device device;
  private final long address;
  // Null for the default stream.
  private final Handle handle;

  DeviceStream(Device device, long address, Handle handle) {
    this.device = device;
    this.address = address;
    this.handle = handle;
  }

  /**
   * Another library's {@code CUstream} or {@code cudaStream_t}, which closing does not destroy.
   * Nothing checks the address: a wrong or stale one can crash the JVM.
   */
  public static DeviceStream unsafeOfAddress(Device device, long address) {
    return new DeviceStream(
        Objects.requireNonNull(device), address, new Handle("stream", address, borrowed -> {}));
  }

  /** The device that it is on. */
  public Device device() {
    return device;
  }

  /** The {@code CUstream}, which is valid while this is open and reachable. */
  public long address() {
    enter();
    exit();
    return address;
  }

  /** Waits for its work, and then does as {@link #poll}. */
  public void synchronize() {
    accept(device, stream -> Capi.wf_device_synchronize(device.pointer, stream));
  }

  /** Throws, once, any {@link ErrorCode#INDEX} that a finished kernel has found. It never waits. */
  public void poll() {
    accept(device, stream -> Capi.wf_device_poll(device.pointer, stream));
  }

  /** Work that it already has still runs. */
  @Override
  public void close() {
    if (handle != null) {
      handle.close();
    }
  }

  long enter() {
    if (handle != null) {
      handle.enter();
    }
    return address;
  }

  void exit() {
    if (handle != null) {
      handle.exit();
    }
  }

  void accept(Device expected, LongConsumer call) {
    if (device != expected) {
      throw new IllegalArgumentException(
          "the stream is on %s, and the call needs one on %s".formatted(device, expected));
    }
    long entered = enter();
    try {
      call.accept(entered);
    } finally {
      exit();
    }
  }
}
