package warpfuse;

import java.time.Duration;

/** Times as the C API has them. */
final class Seconds {
  private Seconds() {}

  static Duration toDuration(double seconds) {
    return Duration.ofNanos(Math.round(seconds * 1e9));
  }
}
