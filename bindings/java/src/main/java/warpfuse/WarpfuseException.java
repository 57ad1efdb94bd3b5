package warpfuse;

/**
 * A failure in the library. Its message has the offending values, and every object stays usable.
 */
public final class WarpfuseException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The kind of failure. */
  private final ErrorCode code;

  // Native code calls this.
  private WarpfuseException(int code, byte[] message) {
    super(Utf8.decode(message));
    this.code = ErrorCode.of(code);
  }

  /** The kind of failure. */
  public ErrorCode code() {
    return code;
  }
}
