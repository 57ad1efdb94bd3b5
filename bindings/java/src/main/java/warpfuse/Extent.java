package warpfuse;

/**
 * The sizes that an axis may have in the calls that {@link Program#prepare} covers. Axes that are
 * given the same object have equal sizes in each call, and other ranges vary independently.
 */
public final class Extent {
  final long first;
  final long last;
  final long step;

  private Extent(long first, long last, long step) {
    this.first = first;
    this.last = last;
    this.step = step;
    if (first < 0 || last < first || step < 1) {
      throw new IllegalArgumentException(
          "there are no sizes from %d to %d in steps of %d".formatted(first, last, step));
    }
  }

  /** One size. */
  public static Extent of(long size) {
    return new Extent(size, size, 1);
  }

  /** Every size from {@code first} to {@code last}, both included. */
  public static Extent rangeClosed(long first, long last) {
    return new Extent(first, last, 1);
  }

  /** The sizes {@code first}, {@code first + step} and so on that are not above {@code last}. */
  public static Extent rangeClosed(long first, long last, long step) {
    return new Extent(first, last, step);
  }
}
