package warpfuse;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** The settings of a {@link Program}. They are immutable, and need no closing. */
public final class Options {
  private final Map<String, String> settings;

  private Options(Map<String, String> settings) {
    this.settings = Collections.unmodifiableMap(new LinkedHashMap<>(settings));
  }

  /** A builder with every setting at its default. */
  public static Builder builder() {
    return new Builder();
  }

  /** The keys that were set, and their values. */
  public Map<String, String> asMap() {
    return settings;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Options options && settings.equals(options.settings);
  }

  @Override
  public int hashCode() {
    return settings.hashCode();
  }

  @Override
  public String toString() {
    return settings.toString();
  }

  /** A wf_options for the caller to release. */
  long toNative() {
    long options = Capi.wf_options_create();
    try {
      settings.forEach((key, value) -> Capi.wf_options_set(options, key, value));
      return options;
    } catch (RuntimeException e) {
      Capi.delete_wf_options(options);
      throw e;
    }
  }

  static String spell(Enum<?> choice) {
    return choice.name().toLowerCase(Locale.ROOT);
  }

  /** How exact float32 arithmetic is. */
  public enum MathMode {
    /** The default: exp, division and rsqrt may use approximate instructions. */
    FAST,
    /** They may not. */
    PRECISE
  }

  /** When kernels are compiled. */
  public enum Compile {
    /** The default: a call compiles what it lacks. */
    ON_DEMAND,
    /**
     * Only {@link Program#prepare} does, and other calls fail with {@link ErrorCode#UNPREPARED}.
     */
    NEVER
  }

  /** Gathers settings. A later one replaces an earlier one of the same key. */
  public static final class Builder {
    private final Map<String, String> settings = new LinkedHashMap<>();

    private Builder() {}

    /** How exact float32 arithmetic is. */
    public Builder math(MathMode math) {
      return set("math", spell(math));
    }

    /** When kernels are compiled. */
    public Builder compile(Compile compile) {
      return set("compile", spell(compile));
    }

    /** Whether a row's bits must not depend on the batch that it is in. It costs speed. */
    public Builder batchInvariant(boolean invariant) {
      return set("batch_invariant", Boolean.toString(invariant));
    }

    /**
     * Whether the first call with new shapes times schedules near the default, and keeps the
     * fastest for later calls and processes. {@link Program#tune} shows progress.
     */
    public Builder tune(boolean tune) {
      return set("tune", Boolean.toString(tune));
    }

    /** Pins these choices in every kernel to which they apply. */
    public Builder schedule(Schedule schedule) {
      schedule.asMap().forEach((key, value) -> set("schedule." + key, value));
      return this;
    }

    /** Pins these choices in one kernel, by its position in {@link Plan#kernels}. */
    public Builder schedule(int kernel, Schedule schedule) {
      schedule.asMap().forEach((key, value) -> set("schedule." + kernel + "." + key, value));
      return this;
    }

    /** Seeds the order in which the simulator runs warps. */
    public Builder simSeed(long seed) {
      return set("sim.seed", Long.toString(seed));
    }

    /** Sets any key of the C API, such as one from a configuration file. */
    public Builder set(String key, String value) {
      settings.put(Objects.requireNonNull(key), Objects.requireNonNull(value));
      return this;
    }

    /**
     * The options.
     *
     * @throws WarpfuseException if a key is unknown or does not take its value
     */
    public Options build() {
      Options options = new Options(settings);
      Capi.delete_wf_options(options.toNative());
      return options;
    }
  }
}
