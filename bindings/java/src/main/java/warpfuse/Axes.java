package warpfuse;

import java.util.Arrays;

/** The axes that a reduction or a norm works over. A negative axis counts from the end. */
public final class Axes {
  // Null for every axis.
  final long[] positions;
  final int keep;

  private Axes(long[] positions, int keep) {
    this.positions = positions;
    this.keep = keep;
  }

  /** These axes, which may be none. */
  public static Axes of(int... axes) {
    return new Axes(widen(axes), 0);
  }

  /** Every axis. */
  public static Axes all() {
    return new Axes(null, 0);
  }

  /** The same axes, which a reduction's result keeps with size 1. */
  public Axes keepDims() {
    return new Axes(positions, 1);
  }

  static long[] widen(int[] axes) {
    return Arrays.stream(axes).asLongStream().toArray();
  }
}
