package warpfuse;

import java.time.Duration;

/** A stopwatch that a stream starts and stops. */
public final class DeviceTimer implements AutoCloseable {
  private final Device device;
  private final Handle handle;

  DeviceTimer(Device device, long pointer) {
    this.device = device;
    this.handle = new Handle("timer", pointer, Capi::delete_wf_timer);
  }

  /** Starts it when the stream reaches this point. */
  public synchronized void start(DeviceStream stream) {
    handle.accept(timer -> stream.accept(device, queue -> Capi.wf_timer_start(timer, queue)));
  }

  /** Stops it when the stream reaches this point. */
  public synchronized void stop(DeviceStream stream) {
    handle.accept(timer -> stream.accept(device, queue -> Capi.wf_timer_stop(timer, queue)));
  }

  /** Waits for the stop, and gives the time since the start. */
  public synchronized Duration elapsed() {
    return Seconds.toDuration(handle.apply(Capi::wf_timer_seconds));
  }

  @Override
  public void close() {
    handle.close();
  }
}
