package warpfuse;

import java.nio.file.Path;

/** The library as a whole, and the parts of CUDA that it loads. */
public final class Warpfuse {
  private Warpfuse() {}

  /** The library's version, such as "0.1.0". */
  public static String version() {
    int version = Capi.wf_version();
    return version / 1_000_000 + "." + version / 1000 % 1000 + "." + version % 1000;
  }

  /** The counts as they are now. */
  public static Stats stats() {
    return new Stats(Capi.wf_stats_get());
  }

  /** The most threads that one call on "cpu" uses, its own among them. */
  public static int cpuThreads() {
    return (int) Capi.wf_cpu_threads();
  }

  /**
   * Sets the most threads that one call on "cpu" uses, for the whole process: 1 to 1024. Results do
   * not depend on it. 0 restores the default, which is the environment variable {@code
   * WARPFUSE_CPU_THREADS}, or else the processors that the process may use.
   */
  public static void setCpuThreads(int count) {
    Capi.wf_cpu_set_threads(count);
  }

  /** How many GPUs the driver reports. With no driver, it fails with UNAVAILABLE. */
  public static int cudaDeviceCount() {
    return (int) Capi.wf_cuda_device_count();
  }

  /** Loads the CUDA driver and describes it, or fails and says what to install. */
  public static String cudaDriverInfo() {
    return Capi.wf_cuda_driver_info();
  }

  /** Loads NVRTC and gives its version and path, or fails and says what to install. */
  public static String nvrtcInfo() {
    return Capi.wf_nvrtc_info();
  }

  /**
   * Adds a folder in which to look for libnvrtc, if it is not loaded yet. The environment variable
   * {@code WARPFUSE_NVRTC}, a file or a folder, replaces the whole search.
   */
  public static void addNvrtcFolder(Path folder) {
    Capi.wf_nvrtc_add_folder(Utf8.nameOf(folder));
  }
}
