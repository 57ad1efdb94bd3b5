/** Fused GPU kernels on your own buffers. */
module warpfuse {
  exports warpfuse;
}
