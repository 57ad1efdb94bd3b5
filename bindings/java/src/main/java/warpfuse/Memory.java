package warpfuse;

import java.nio.Buffer;

/**
 * What a tensor views.
 *
 * @param place the bits of a wf_dl_device
 * @param address of byte 0, or a scalar's own bits; 0 if there is none that native code can use
 * @param owner keeps a DeviceBuffer alive; null for other memory
 * @param host a private slice of the caller's buffer, which keeps that alive; null for other memory
 */
record Memory(Kind kind, long place, long address, long bytes, Handle owner, Buffer host) {
  static final long HOST = Capi.WF_DL_CPU;
  // The library never reads a GPU's memory from the host, so this is safe with no address.
  static final long NOWHERE = Capi.WF_DL_CUDA;

  enum Kind {
    DEVICE,
    DIRECT,
    /** Host memory that must be copied: an array, or numbers in the other byte order. */
    ARRAY,
    SCALAR,
    ABSENT
  }

  static Memory on(Device device, long address, long bytes, Handle owner) {
    return new Memory(Kind.DEVICE, device.dlpack, address, bytes, owner, null);
  }

  static Memory of(DeviceBuffer buffer) {
    return on(buffer.device(), buffer.address(), buffer.byteSize(), buffer.handle);
  }

  static Memory of(Buffer buffer) {
    Buffer rest = buffer.slice();
    long bytes = HostBuffers.remainingBytes(rest);
    return HostBuffers.isAddressable(rest)
        ? new Memory(Kind.DIRECT, HOST, Capi.direct_address(rest), bytes, null, rest)
        : new Memory(Kind.ARRAY, NOWHERE, 0, bytes, null, rest);
  }

  static Memory scalar(long bits) {
    return new Memory(Kind.SCALAR, HOST, bits, Long.BYTES, null, null);
  }

  static Memory absent() {
    return new Memory(Kind.ABSENT, NOWHERE, 0, Long.MAX_VALUE, null, null);
  }

  boolean isReadOnly() {
    return kind == Kind.SCALAR || host != null && host.isReadOnly();
  }

  boolean mustBeCopiedTo(Device device) {
    return kind == Kind.ARRAY || kind == Kind.DIRECT && !device.isHost();
  }
}
