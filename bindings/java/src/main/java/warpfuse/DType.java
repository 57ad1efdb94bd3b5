package warpfuse;

/** The type of a tensor's elements. */
public enum DType {
  /** A byte that is 0 or 1. */
  BOOL(Capi.WF_BOOL),
  /** A signed integer of 8 bits. */
  INT8(Capi.WF_INT8),
  /** A signed integer of 16 bits. */
  INT16(Capi.WF_INT16),
  /** A signed integer of 32 bits. */
  INT32(Capi.WF_INT32),
  /** A signed integer of 64 bits. */
  INT64(Capi.WF_INT64),
  /** An unsigned integer of 8 bits. */
  UINT8(Capi.WF_UINT8),
  /** An unsigned integer of 16 bits. */
  UINT16(Capi.WF_UINT16),
  /** An unsigned integer of 32 bits. */
  UINT32(Capi.WF_UINT32),
  /** An unsigned integer of 64 bits. */
  UINT64(Capi.WF_UINT64),
  /** IEEE half precision. */
  FLOAT16(Capi.WF_FLOAT16),
  /** The upper 16 bits of a {@code float}. */
  BFLOAT16(Capi.WF_BFLOAT16),
  /** A {@code float}. */
  FLOAT32(Capi.WF_FLOAT32),
  /** A {@code double}. */
  FLOAT64(Capi.WF_FLOAT64),
  /** A float with 4 exponent bits, 3 fraction bits and no infinity. */
  FLOAT8_E4M3FN(Capi.WF_FLOAT8_E4M3FN),
  /** A float with 5 exponent bits and 2 fraction bits. */
  FLOAT8_E5M2(Capi.WF_FLOAT8_E5M2);

  final int number;
  final int dlpack;
  private final int byteSize;

  DType(int number) {
    this.number = number;
    this.dlpack = Capi.wf_dtype_to_dl(number);
    this.byteSize = (int) Capi.wf_dtype_size(number);
  }

  /** The bytes in one element. */
  public int byteSize() {
    return byteSize;
  }

  static DType of(int number) {
    for (DType dtype : values()) {
      if (dtype.number == number) {
        return dtype;
      }
    }
    throw new AssertionError("no DType has the number " + number);
  }
}
