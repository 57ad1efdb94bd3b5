package warpfuse;

/** What an op does with an index outside its axis. No mode touches memory outside the tensor. */
public enum OutOfRange {
  /**
   * Fails with {@link ErrorCode#INDEX}. If a GPU's kernel finds the index, that comes from the next
   * synchronize, poll or read on its stream, or the next run there whose kernels check indices.
   */
  ERROR(Capi.WF_OUT_OF_RANGE_ERROR),
  /** Takes the nearest index in range. A slice moves as a whole. */
  CLAMP(Capi.WF_OUT_OF_RANGE_CLAMP),
  /** Reads 0, or writes nothing, element by element. */
  IGNORE(Capi.WF_OUT_OF_RANGE_IGNORE);

  final int number;

  OutOfRange(int number) {
    this.number = number;
  }
}
