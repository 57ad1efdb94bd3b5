package warpfuse;

/** The kind of a {@link WarpfuseException}. Later versions may add codes. */
public enum ErrorCode {
  /** An unknown name or a wrong count. */
  ARGUMENT(Capi.WF_ERROR_ARGUMENT),
  /** A dtype that the op or the program does not take. */
  DTYPE(Capi.WF_ERROR_DTYPE),
  /** A rank, size or axis that does not fit. */
  SHAPE(Capi.WF_ERROR_SHAPE),
  /** Memory on the wrong device, or a failure that the driver reported. */
  DEVICE(Capi.WF_ERROR_DEVICE),
  /** A pinned schedule that cannot be honoured. */
  SCHEDULE(Capi.WF_ERROR_SCHEDULE),
  /** No driver, no NVRTC, or no such GPU. */
  UNAVAILABLE(Capi.WF_ERROR_UNAVAILABLE),
  /** Too little memory on the device or the host. */
  OUT_OF_MEMORY(Capi.WF_ERROR_OUT_OF_MEMORY),
  /** Past a documented limit. */
  LIMIT(Capi.WF_ERROR_LIMIT),
  /** A kernel did something illegal while it ran. */
  FAULT(Capi.WF_ERROR_FAULT),
  /** A bug in warpfuse. */
  INTERNAL(Capi.WF_ERROR_INTERNAL),
  /** An index outside its axis; see {@link OutOfRange}. */
  INDEX(Capi.WF_ERROR_INDEX),
  /** A file that cannot be read or written, or that is no saved program. */
  FILE(Capi.WF_ERROR_FILE),
  /** Under {@link Options.Compile#NEVER}, a call that {@link Program#prepare} has not covered. */
  UNPREPARED(Capi.WF_ERROR_UNPREPARED),
  /** A search that was stopped. {@link Program#tune} throws its listener's exception instead. */
  CANCELLED(Capi.WF_ERROR_CANCELLED);

  private final int number;

  ErrorCode(int number) {
    this.number = number;
  }

  static ErrorCode of(int number) {
    for (ErrorCode code : values()) {
      if (code.number == number) {
        return code;
      }
    }
    return INTERNAL;
  }
}
