package warpfuse;

import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** A GPU, the CPU or the simulator. Each has one object, which lasts as long as the process. */
public final class Device {
  private static final Map<String, Device> OPENED = new ConcurrentHashMap<>();
  // The cleaner's thread gets 1, 2, 4 ... ms to free what a collection has found.
  private static final int LONGEST_WAIT_MILLIS = 128;

  final long pointer;
  final long dlpack;
  private final DeviceStream defaultStream;

  private Device(long pointer) {
    this.pointer = pointer;
    this.dlpack = Capi.wf_device_to_dl(pointer);
    this.defaultStream = new DeviceStream(this, 0, null);
  }

  /**
   * Opens "cuda" (the same as "cuda:0"), "cuda:N", "cpu" or "sim", which runs the GPU's kernels on
   * host memory, slowly, and checks every access.
   */
  public static Device open(String name) {
    long pointer = Capi.wf_device_open(Objects.requireNonNull(name));
    Device device =
        OPENED.computeIfAbsent(Capi.wf_device_name(pointer), key -> new Device(pointer));
    if (device.pointer != pointer) {
      Capi.delete_wf_device(pointer);
    }
    return device;
  }

  /** The name that opens it, such as "cuda:0". */
  public String name() {
    return Capi.wf_device_name(pointer);
  }

  /** The card, its architecture and its memory, for people to read. */
  public String description() {
    return Capi.wf_device_description(pointer);
  }

  /** The architecture that its kernels are made for, such as "sm_90a". */
  public String target() {
    return Capi.wf_device_target(pointer);
  }

  /** Uninitialised memory. If there is none, unreachable buffers are collected first. */
  public DeviceBuffer allocate(long bytes) {
    if (bytes < 0) {
      throw new IllegalArgumentException("cannot allocate " + bytes + " bytes");
    }
    for (int wait = 1; ; wait *= 2) {
      try {
        return new DeviceBuffer(this, Capi.wf_buffer_create(pointer, bytes));
      } catch (WarpfuseException e) {
        if (e.code() != ErrorCode.OUT_OF_MEMORY || wait > LONGEST_WAIT_MILLIS) {
          throw e;
        }
        // The collector feels no pressure from a device's memory.
        if (wait == 1) {
          System.gc();
        }
        try {
          Thread.sleep(wait);
        } catch (InterruptedException interrupted) {
          Thread.currentThread().interrupt();
          throw e;
        }
      }
    }
  }

  /** The stream that calls use if they name none. Closing it does nothing. */
  public DeviceStream defaultStream() {
    return defaultStream;
  }

  /** A stream that does not synchronise with the default one. */
  public DeviceStream createStream() {
    long stream = Capi.wf_stream_create(pointer);
    return new DeviceStream(
        this, Capi.wf_stream_native(stream), new Handle("stream", stream, Capi::delete_wf_stream));
  }

  /** A stopwatch for work on this device. */
  public DeviceTimer createTimer() {
    return new DeviceTimer(this, Capi.wf_timer_create(pointer));
  }

  @Override
  public String toString() {
    return name();
  }

  boolean isHost() {
    return dlpack == Memory.HOST;
  }
}
