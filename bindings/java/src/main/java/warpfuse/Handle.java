package warpfuse;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/**
 * One reference to a native object. The pointer is only to be had between {@link #enter} and {@link
 * #exit}, and the object is freed when the handle is closed or unreachable and no thread is inside.
 */
final class Handle {
  private static final Cleaner CLEANER = Cleaner.create();
  private static final int CLOSED = Integer.MIN_VALUE;

  private final String noun;
  private final long pointer;
  private final Cleaner.Cleanable cleanable;
  // The number of threads inside, and CLOSED.
  private final AtomicInteger state = new AtomicInteger();

  /** {@code free} must not refer to whatever holds this handle, or that is never collected. */
  Handle(String noun, long pointer, LongConsumer free) {
    this.noun = noun;
    this.pointer = pointer;
    this.cleanable = CLEANER.register(this, () -> free.accept(pointer));
  }

  long enter() {
    while (true) {
      int seen = state.get();
      if ((seen & CLOSED) != 0) {
        throw new IllegalStateException("the " + noun + " is closed");
      }
      if (state.compareAndSet(seen, seen + 1)) {
        return pointer;
      }
    }
  }

  void exit() {
    if (state.decrementAndGet() == CLOSED) {
      cleanable.clean();
    }
    Reference.reachabilityFence(this);
  }

  <T> T apply(LongFunction<T> call) {
    long entered = enter();
    try {
      return call.apply(entered);
    } finally {
      exit();
    }
  }

  void accept(LongConsumer call) {
    long entered = enter();
    try {
      call.accept(entered);
    } finally {
      exit();
    }
  }

  void close() {
    if (state.getAndUpdate(seen -> seen | CLOSED) == 0) {
      cleanable.clean();
    }
  }
}
