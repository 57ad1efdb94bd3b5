/**
 * Fused GPU kernels on your own buffers. Build a {@link warpfuse.Graph}, make a {@link
 * warpfuse.Program} of it, and run that on a {@link warpfuse.Device}.
 *
 * <p>Threads may share every object but a builder. One that is {@link java.lang.AutoCloseable} may
 * be closed in any order, more than once, and while other threads use it: their calls finish, and
 * later ones throw {@link java.lang.IllegalStateException}. If it is never closed, it is freed
 * after it becomes unreachable.
 *
 * <p>What the library refuses is a {@link warpfuse.WarpfuseException}. An argument may be null only
 * where its method says so.
 */
package warpfuse;
