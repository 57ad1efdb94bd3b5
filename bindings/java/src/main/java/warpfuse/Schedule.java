package warpfuse;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Choices of how a kernel runs. {@link Options.Builder#schedule(Schedule)} pins them, and a
 * heuristic fills in the rest. A pin that cannot be honoured fails with {@link ErrorCode#SCHEDULE}.
 */
public final class Schedule {
  private final Map<String, String> fields;

  private Schedule(Map<String, String> fields) {
    this.fields = Collections.unmodifiableMap(new LinkedHashMap<>(fields));
  }

  /** A builder with nothing pinned. */
  public static Builder builder() {
    return new Builder(Map.of());
  }

  /** A builder that starts from these choices. */
  public Builder toBuilder() {
    return new Builder(fields);
  }

  /** The choices as every language spells them, such as "buffering" and "warp_specialized". */
  public Map<String, String> asMap() {
    return fields;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Schedule schedule && fields.equals(schedule.fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }

  /** Its key=value pairs, with spaces between. */
  @Override
  public String toString() {
    return fields.entrySet().stream().map(Object::toString).collect(Collectors.joining(" "));
  }

  static Schedule parse(String pairs) {
    Map<String, String> fields = new LinkedHashMap<>();
    for (String pair : pairs.split(" ")) {
      String[] parts = pair.split("=", 2);
      fields.put(parts[0], parts[1]);
    }
    return new Schedule(fields);
  }

  /** The kind of kernel. */
  public enum Family {
    /** No reduction: one flat run of vectors. */
    POINTWISE,
    /** No reduction, and tensors that disagree on the fastest axis. */
    TRANSPOSE,
    /** Reductions over the axes that are fastest in memory. */
    ROW,
    /** Reductions over any one set of axes. */
    COLUMN,
    /** Reductions along rows and down columns. */
    ROW_COLUMN,
    /** A thread for each result. */
    GENERAL,
    /** Matrix products in tiles: on a GPU, those that the tensor cores take. */
    MATMUL
  }

  /** Where a row waits between reductions. */
  public enum Resident {
    /** In registers. */
    REGISTERS,
    /** In shared memory. */
    SHARED,
    /** Nowhere: it is read again. */
    REREAD
  }

  /** How loads run ahead of a loop. */
  public enum Buffering {
    /** They do not. */
    NONE,
    /** The threads that compute also load later steps. */
    PIPELINED,
    /** Warps of their own load while the others compute. */
    WARP_SPECIALIZED
  }

  /** How a ring is filled. */
  public enum Load {
    /** By ordinary loads and stores. */
    PLAIN,
    /** By each thread's asynchronous copies. */
    CP_ASYNC,
    /** By bulk copies, from sm_90 on. */
    BULK,
    /** Through tensor maps, from sm_90 on. */
    TMA
  }

  /** How a pipelined loop ends. */
  public enum Tail {
    /** With steps of its own that load nothing. */
    EPILOGUE,
    /** With a test on each load. */
    PREDICATED
  }

  /** How a pipelined loop frees a bulk or TMA slot. */
  public enum SlotRelease {
    /** By a barrier of the whole block. */
    BLOCK_SYNC,
    /** By an mbarrier. */
    MBARRIER
  }

  /** How rows of odd width, or at an unaligned base, get whole vectors. */
  public enum Realign {
    /** They do not. */
    NONE,
    /** Vectors run on from one row into the next. */
    FLAT,
    /** Each row is laid over the aligned window around it. */
    SKEW,
    /** A block's rows move as one run, through shared memory. */
    STAGED
  }

  /** The cache that loads are prefetched into. */
  public enum CacheLevel {
    /** The one that all multiprocessors share. */
    L2,
    /** The multiprocessor's own. */
    L1
  }

  /** What the blocks of a cluster wait on for a fold. */
  public enum Exchange {
    /** The barrier of the whole cluster. */
    BARRIER,
    /** An mbarrier that counts the bytes from their peers. */
    MBARRIER
  }

  /** How a kernel overlaps its neighbours on the stream. */
  public enum Launch {
    /** It does not. */
    ORDINARY,
    /** A dependent kernel after it may be set up while it runs, from sm_90 on. */
    LEADING,
    /** It is leading, and is itself set up while the one before it runs. */
    DEPENDENT
  }

  /** An axis of a block of threads. */
  public enum Axis {
    /** The fastest. */
    X,
    /** The second. */
    Y,
    /** The slowest. */
    Z
  }

  /** Gathers the choices of a schedule. */
  public static final class Builder {
    private final Map<String, String> fields;

    private Builder(Map<String, String> fields) {
      this.fields = new LinkedHashMap<>(fields);
    }

    /** The kind of kernel. */
    public Builder family(Family family) {
      return set("family", Options.spell(family));
    }

    /** The threads in a block: whole warps, at most 1024. */
    public Builder threads(int threads) {
      return set("threads", threads);
    }

    /** The threads along each axis of a block. */
    public Builder threads(int x, int y, int z) {
      return set("threads", x + "," + y + "," + z);
    }

    /** Adjacent elements that a thread moves together: 1, 2, 4, 8 or 16, or on the CPU 32. */
    public Builder vector(int vector) {
      return set("vector", vector);
    }

    /** Vectors that a thread holds at once: 1 to 64. */
    public Builder unroll(int unroll) {
      return set("unroll", unroll);
    }

    /** Where a row waits between reductions. */
    public Builder resident(Resident resident) {
      return set("resident", Options.spell(resident));
    }

    /** Blocks that share a row or a factor: 1 to 8, from sm_90 on. */
    public Builder cluster(int cluster) {
      return set("cluster", cluster);
    }

    /** Results that a thread reduces under one barrier: 1 to 16. */
    public Builder group(int group) {
      return set("group", group);
    }

    /** Parts that a reduction is cut into, for a second kernel to fold: 1 to 65536. */
    public Builder split(int split) {
      return set("split", split);
    }

    /** The sides of a matrix product's tile. */
    public Builder tile(int rows, int columns, int depth) {
      return set("tile", rows + "," + columns + "," + depth);
    }

    /** How loads run ahead of a loop. */
    public Builder buffering(Buffering buffering) {
      return set("buffering", Options.spell(buffering));
    }

    /** How a ring is filled. */
    public Builder load(Load load) {
      return set("load", Options.spell(load));
    }

    /** Slots in a ring: 2 to 32. */
    public Builder stages(int stages) {
      return set("stages", stages);
    }

    /** Steps that loads run ahead: below the stages, and counted from there if negative. */
    public Builder prefetch(int prefetch) {
      return set("prefetch", prefetch);
    }

    /** Whether a slot is copied to registers and freed at once. */
    public Builder cacheInRegisters(boolean cacheInRegisters) {
      return set("cache_in_registers", cacheInRegisters);
    }

    /** How a pipelined loop ends. */
    public Builder tail(Tail tail) {
      return set("tail", Options.spell(tail));
    }

    /** How a pipelined loop frees a bulk or TMA slot. */
    public Builder slotRelease(SlotRelease slotRelease) {
      return set("slot_release", Options.spell(slotRelease));
    }

    /** The warps that issue bulk or TMA loads. */
    public Builder issuers(int issuers) {
      return set("issuers", issuers);
    }

    /** The axis along which a block grows by its loading warps. */
    public Builder specializeOn(Axis specializeOn) {
      return set("specialize_on", Options.spell(specializeOn));
    }

    /** The registers of each loading thread and of each computing thread. */
    public Builder registers(int async, int compute) {
      return set("registers", async + "," + compute);
    }

    /** Parts of the computing threads that take rows of their own: 1 or 2. */
    public Builder computeGroups(int computeGroups) {
      return set("compute_groups", computeGroups);
    }

    /** The most blocks of a buffered kernel, which then loop over the tiles. */
    public Builder blocks(int blocks) {
      return set("blocks", blocks);
    }

    /** How rows of odd width, or at an unaligned base, get whole vectors. */
    public Builder realign(Realign realign) {
      return set("realign", Options.spell(realign));
    }

    /** Steps, or else blocks, that loads are prefetched ahead: 0 to 4096. */
    public Builder lookahead(int tiles) {
      return set("lookahead", tiles);
    }

    /** The cache that loads are prefetched into. */
    public Builder lookaheadCache(CacheLevel cache) {
      return set("lookahead_cache", Options.spell(cache));
    }

    /** What the blocks of a cluster wait on for a fold. */
    public Builder exchange(Exchange exchange) {
      return set("exchange", Options.spell(exchange));
    }

    /** How a kernel overlaps its neighbours on the stream. */
    public Builder launch(Launch launch) {
      return set("launch", Options.spell(launch));
    }

    /** Whether two compute groups take a product's tiles in turn. */
    public Builder pingPong(boolean pingPong) {
      return set("ping_pong", pingPong);
    }

    /** The schedule. Its values are checked when options are built with it. */
    public Schedule build() {
      return new Schedule(fields);
    }

    private Builder set(String key, Object value) {
      fields.put(key, value.toString());
      return this;
    }
  }
}
