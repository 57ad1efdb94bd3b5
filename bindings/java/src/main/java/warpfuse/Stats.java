package warpfuse;

/** Counts since the process began, over all programs and devices, from {@link Warpfuse#stats}. */
public final class Stats {
  // Those of wf_stats, which starts with its size.
  private final long[] words;

  Stats(long[] words) {
    this.words = words;
  }

  /** The plans that were made. */
  public long plans() {
    return words[1];
  }

  /** The kernels that were built. */
  public long compiles() {
    return words[2];
  }

  /** The kernels that were enqueued. */
  public long launches() {
    return words[3];
  }

  @Override
  public String toString() {
    return "%d plans, %d compiles, %d launches".formatted(plans(), compiles(), launches());
  }
}
