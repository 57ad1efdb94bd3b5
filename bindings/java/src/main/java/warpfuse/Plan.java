package warpfuse;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * The kernels that one call would launch, from {@link Program#explain} or {@link Program#profile}.
 */
public final class Plan implements AutoCloseable {
  private final Handle handle;
  private final String report;

  Plan(long pointer) {
    handle = new Handle("plan", pointer, Capi::delete_wf_plan);
    report = handle.apply(Capi::wf_plan_report);
  }

  /** The kernels, in the order of their launches. */
  public List<Kernel> kernels() {
    int count = handle.apply(Capi::wf_plan_kernel_count).intValue();
    return IntStream.range(0, count).mapToObj(position -> new Kernel(handle, position)).toList();
  }

  /** The bytes of scratch memory that the call takes from the device's pool. */
  public long scratchBytes() {
    return handle.apply(Capi::wf_plan_scratch_size);
  }

  /** Of the whole call, if the plan was profiled. */
  public Duration time() {
    return Seconds.toDuration(measurement("seconds"));
  }

  /** The bytes that a large copy reads and writes in a second, if the plan was profiled. */
  public double copyBandwidth() {
    return measurement("copy_bandwidth");
  }

  /** The report as HTML, with a picture of the graph and each kernel's source. */
  public String toHtml() {
    return Utf8.decode(Utf8.take(handle.apply(Capi::wf_plan_to_html)));
  }

  /** A report for people to read. */
  @Override
  public String toString() {
    return report;
  }

  @Override
  public void close() {
    handle.close();
  }

  private double measurement(String key) {
    return handle.apply(pointer -> Capi.wf_plan_measurement(pointer, key));
  }

  /** One kernel of a plan, which must still be open. */
  public static final class Kernel {
    private final Handle plan;
    private final int position;

    private Kernel(Handle plan, int position) {
      this.plan = plan;
      this.position = position;
    }

    /** The name that a profiler shows after "wf_". */
    public String name() {
      return text("name");
    }

    /** Its kind, such as "pointwise" or "row". */
    public String family() {
      return text("family");
    }

    /** Every choice that was made for it, in a form that can be pinned. */
    public Schedule schedule() {
      return Schedule.parse(text("schedule"));
    }

    /** Why it is not part of another kernel. */
    public String reason() {
      return text("reason");
    }

    /** What it computes. */
    public String region() {
      return text("region");
    }

    /** The names of the lowering passes, in order. */
    public List<String> passes() {
      return List.of(text("passes").split(" "));
    }

    /** The kernel IR after one of the {@link #passes}. */
    public String ir(String pass) {
      return text("ir." + Objects.requireNonNull(pass));
    }

    /** Its CUDA C++. */
    public String source() {
      return text("source");
    }

    /** Its PTX, which needs NVRTC. */
    public String ptx() {
      return text("ptx");
    }

    /** The blocks in its grid. */
    public long blocks() {
      return number("blocks");
    }

    /** The threads in a block. */
    public int threads() {
      return (int) number("threads");
    }

    /** The shared memory of a block. */
    public int sharedBytes() {
      return (int) number("shared_bytes");
    }

    /** The bytes that it reads and writes in the device's memory. */
    public long bytes() {
      return number("bytes");
    }

    /** The registers of a thread, which needs NVRTC. */
    public int registers() {
      return (int) number("registers");
    }

    /** The bytes that a thread spills, which needs NVRTC. */
    public int spillBytes() {
      return (int) number("spill_bytes");
    }

    /** Alone and from an empty cache, if the plan was profiled. */
    public Duration time() {
      return Seconds.toDuration(measurement("seconds"));
    }

    /** Its bytes over its seconds, if the plan was profiled. */
    public double bandwidth() {
      return measurement("bandwidth");
    }

    /** Its bandwidth over that of a copy, if the plan was profiled. */
    public double copyShare() {
      return measurement("copy_share");
    }

    private double measurement(String key) {
      return plan.apply(pointer -> Capi.wf_plan_kernel_measurement(pointer, position, key));
    }

    private String text(String key) {
      return plan.apply(pointer -> Capi.wf_plan_kernel_text(pointer, position, key));
    }

    private long number(String key) {
      return plan.apply(pointer -> Capi.wf_plan_kernel_number(pointer, position, key));
    }
  }
}
