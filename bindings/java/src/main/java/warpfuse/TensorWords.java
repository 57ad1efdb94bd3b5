package warpfuse;

import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.List;

/**
 * A list of tensors as the one array that native/convert.h turns into wf_tensors. It holds the
 * count of words in use and the count of tensors, and then for each tensor its data, device, dtype
 * and rank, whether the data is a scalar's own bits, its shape, and its strides.
 *
 * <p>It is filled again for each call, and allocates only to grow.
 */
final class TensorWords {
  private static final int LIST_HEADER = 2;
  private static final int TENSOR_HEADER = 5;

  private long[] words = new long[64];
  private Tensor[] tensors = new Tensor[8];
  private int count;

  static long[] encode(Memory memory, long origin, DType dtype, long[] shape, long[] strides) {
    int rank = shape.length;
    long[] words = new long[TENSOR_HEADER + 2 * rank];
    words[0] = memory.address() + origin;
    words[1] = memory.place();
    words[2] = dtype.dlpack;
    words[3] = rank;
    words[4] = memory.kind() == Memory.Kind.SCALAR ? 1 : 0;
    System.arraycopy(shape, 0, words, TENSOR_HEADER, rank);
    System.arraycopy(strides, 0, words, TENSOR_HEADER + rank, rank);
    return words;
  }

  /** The array for tensors that {@link #encode} gave, and that need no keeping alive. */
  static long[] join(List<long[]> encoded) {
    long[] words = new long[LIST_HEADER + encoded.stream().mapToInt(each -> each.length).sum()];
    words[0] = LIST_HEADER;
    encoded.forEach(each -> append(words, each));
    return words;
  }

  /** Keeps these tensors' memory alive until {@link #exit}, which must follow even if it throws. */
  void enter(List<Tensor> list) {
    words[0] = LIST_HEADER;
    words[1] = 0;
    for (int i = 0, size = list.size(); i < size; i++) {
      Tensor tensor = list.get(i);
      if (words[0] + tensor.words.length > words.length) {
        words = Arrays.copyOf(words, 2 * (words.length + tensor.words.length));
      }
      if (count == tensors.length) {
        tensors = Arrays.copyOf(tensors, 2 * count);
      }
      if (tensor.memory.owner() != null) {
        tensor.memory.owner().enter();
      }
      tensors[count++] = tensor;
      append(words, tensor.words);
    }
  }

  void exit() {
    while (count > 0) {
      Memory memory = tensors[--count].memory;
      tensors[count] = null;
      if (memory.owner() != null) {
        memory.owner().exit();
      }
      Reference.reachabilityFence(memory);
    }
  }

  long[] array() {
    return words;
  }

  int size() {
    return count;
  }

  /** From here and not from the caller's list, which another thread could change. */
  Tensor get(int position) {
    return tensors[position];
  }

  private static void append(long[] words, long[] tensor) {
    System.arraycopy(tensor, 0, words, (int) words[0], tensor.length);
    words[0] += tensor.length;
    words[1]++;
  }
}
