package warpfuse;

import java.time.Duration;
import java.util.Optional;
import java.util.function.Consumer;

/** Where a search stands, from {@link Program#tune}. Its string is one line for people to read. */
public final class TuneProgress {
  private final String message;
  private final int tried;
  private final int limit;
  private final double defaultSeconds;
  private final double bestSeconds;
  private final boolean finished;

  private TuneProgress(
      String message,
      int tried,
      int limit,
      double defaultSeconds,
      double bestSeconds,
      boolean finished) {
    this.message = message;
    this.tried = tried;
    this.limit = limit;
    this.defaultSeconds = defaultSeconds;
    this.bestSeconds = bestSeconds;
    this.finished = finished;
  }

  /** The native library calls this. */
  static void report(
      Consumer<? super TuneProgress> listener,
      byte[] message,
      int tried,
      int limit,
      double defaultSeconds,
      double bestSeconds,
      boolean finished) {
    listener.accept(
        new TuneProgress(
            Utf8.decode(message), tried, limit, defaultSeconds, bestSeconds, finished));
  }

  /** The candidates so far. */
  public int tried() {
    return tried;
  }

  /** The most that a search tries. It usually ends sooner. */
  public int limit() {
    return limit;
  }

  /** The time of one call under the default schedule, once that has been measured. */
  public Optional<Duration> defaultTime() {
    return timeOf(defaultSeconds);
  }

  /** Likewise under the best so far. */
  public Optional<Duration> bestTime() {
    return timeOf(bestSeconds);
  }

  /** Whether this is the search's last report. */
  public boolean finished() {
    return finished;
  }

  @Override
  public String toString() {
    return message;
  }

  private static Optional<Duration> timeOf(double seconds) {
    return seconds > 0 ? Optional.of(Seconds.toDuration(seconds)) : Optional.empty();
  }
}
