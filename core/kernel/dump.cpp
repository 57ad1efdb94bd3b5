#include "core/kernel/dump.h"

#include <array>
#include <utility>

#include "core/match.h"
#include "core/text.h"

namespace wf {
namespace {

std::string local_text(LocalId local) { return text("%{}", local); }

// The verifier quotes broken statements, so a number that names no buffer must print too.
const Buffer* find_buffer(const Kernel& kernel, BufferId id) {
  return id >= 0 && std::cmp_less(id, kernel.buffers.size()) ? &kernel.buffers[id] : nullptr;
}

std::string buffer_text(const Kernel& kernel, BufferId id) {
  const Buffer* buffer = find_buffer(kernel, id);
  return buffer == nullptr ? text("<buffer {}>", id) : buffer->name;
}

std::string element_text(const Kernel& kernel, BufferId id, const Index& index) {
  return text("{}[{}]", buffer_text(kernel, id), to_string(index));
}

std::string expression_text(const Kernel& kernel, const Expression& expression) {
  return match(
      expression, [](const Literal& literal) { return to_string(literal.value); },
      [](const ScalarArgument& argument) { return text("scalar{}", argument.position); },
      [](const Test& test) { return to_string(test.guard); },
      [](const IndexValue& value) { return text("int64({})", to_string(value.index)); },
      [](const Apply& apply) {
        return text("{}({})", name_of(apply.op), join(apply.operands, ", ", local_text));
      },
      [&](const TileElement& element) { return buffer_text(kernel, element.tile); },
      [&](const Read& read) { return element_text(kernel, read.buffer, read.index); },
      [](const Shuffle& shuffle) {
        return text("shuffle({}, lane ^ {})", local_text(shuffle.value), shuffle.mask);
      });
}

std::string let_text(const Kernel& kernel, const Let& let) {
  return text("{}: {} = {}", local_text(let.local), name_of(let.dtype),
              expression_text(kernel, let.value));
}

std::string bindings_text(const Kernel& kernel, const std::vector<Binding>& bindings) {
  return join(bindings, "", [&](const Binding& binding) {
    return text(" with {} = {}", to_string(binding.variable), buffer_text(kernel, binding.tile));
  });
}

std::string_view verb_of(Combine combine, std::string_view plain) {
  return combine == Combine::Replace ? plain : name_of(combine);
}

std::string copy_text(const Kernel& kernel, const Copy& copy) {
  const Buffer* to = find_buffer(kernel, copy.to);
  const auto end_text = [&](BufferId id) {
    const Buffer* end = find_buffer(kernel, id);
    const bool in_memory = end != nullptr && end->space != Space::Registers;
    if (in_memory && id == copy.from && to != nullptr && to->matrix)
      return "a window of " + end->name;
    return in_memory ? element_text(kernel, id, copy.address) : buffer_text(kernel, id);
  };
  return text("{} {}{} <- {}{}{}{}", verb_of(copy.combine, "copy"), end_text(copy.to),
              copy.to_cluster ? " of every rank" : "", end_text(copy.from),
              copy.guard.always() ? "" : " if " + to_string(copy.guard),
              bindings_text(kernel, copy.bindings), copy.streams ? ", streamed" : "");
}

std::string matrix_text(const SharedMatrix& matrix) {
  return text(", {} by {} deep{}", matrix.side, matrix.depth,
              matrix.is_transposed ? " and transposed" : "");
}

std::string descriptor_text(const Kernel& kernel, const MatrixDescriptor& factor) {
  return text("{}{} by {} and {} bytes", factor.is_transposed ? "transposed " : "",
              element_text(kernel, factor.buffer, factor.index), factor.leading_bytes,
              factor.stride_bytes);
}

std::string buffer_line(const Kernel& kernel, BufferId id) {
  const Buffer& buffer = kernel.buffers[id];
  const std::string typed = text("{}: {}", buffer.name, name_of(buffer.dtype));
  if (buffer.space == Space::Global) {
    return text("global {} align {}{}{}", typed, buffer.alignment,
                buffer.lead ? ", past a boundary by " + buffer.lead->name() : "",
                kernel.writes(id) ? ", written" : "");
  }
  const std::string array = text("{}[{}] align {}", typed, buffer.size, buffer.alignment);
  if (buffer.space == Space::Shared) {
    constexpr std::array kNotes = {"", ", by group", ", private", ", ring", ", mbarriers"};
    return text("shared {}, at byte {}{}{}{}", array, buffer.offset,
                kNotes.at(static_cast<size_t>(buffer.sharing)),
                buffer.is_swizzled ? ", swizzled" : "",
                buffer.matrix ? matrix_text(*buffer.matrix) : "");
  }
  return text("registers {}{}{}", array,
              buffer.layout.digits.empty() ? "" : " " + to_string(buffer.layout),
              buffer.storage ? text(", in storage{}", *buffer.storage) : "");
}

std::string size_line(const Index& size) {
  const Range range = size.range();
  return text("size {} in {}..{}", to_string(size), range.low,
              range.high == Range::kUnbounded ? "" : std::to_string(range.high));
}

std::string indices_text(const std::vector<Index>& indices) {
  return join(indices, ", ", [](const Index& index) { return to_string(index); });
}

std::string map_text(const Kernel& kernel, const TensorMap& map) {
  return element_text(kernel, map.tensor, map.offset) +
         join(map.dimensions, "",
              [](const TensorMap::Dimension& dimension) {
                return text(" ({} of {} by {})", dimension.box, to_string(dimension.extent),
                            to_string(dimension.stride));
              }) +
         (map.is_swizzled ? ", swizzled" : "");
}

std::string loop_text(const For& loop) {
  std::string line = text("for {} < {}{}", to_string(loop.variable), to_string(loop.extent),
                          loop.unrolled ? " unrolled" : "");
  if (!loop.ring) return line;
  return text("{} {}, {} ahead in {} slots", line,
              loop.ring->buffering == Buffering::Pipelined ? "pipelined" : "warp-specialized",
              loop.ring->prefetch, loop.ring->stages);
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  std::string print() && {
    const auto [x, y, z] = kernel_.block_shape;
    line(0, text("kernel {}: {} blocks of ({}, {}, {}) threads{}, {} shared bytes, {} indices",
                 kernel_.name, to_string(kernel_.blocks), x, y, z,
                 kernel_.cluster == 1 ? "" : text(" in clusters of {}", kernel_.cluster),
                 kernel_.shared_bytes, name_of(kernel_.index_dtype)));
    declarations();
    line(0, "body");
    block(1, kernel_.body);
    return std::move(text_);
  }

 private:
  void line(size_t depth, std::string_view content) {
    text_.append(2 * depth, ' ').append(content).append("\n");
  }

  // The parameters in their order, then the storage.
  void declarations() {
    buffers(Space::Global);
    for (size_t i = 0; i < kernel_.scalars.size(); ++i) {
      line(1, text("scalar{}: {}", i, name_of(kernel_.scalars[i])));
    }
    for (const Index& size : kernel_.sizes) line(1, size_line(size));
    for (size_t i = 0; i < kernel_.divisors.size(); ++i) {
      line(1, text("divisor{} = {}", i, to_string(kernel_.divisors[i])));
    }
    for (size_t i = 0; i < kernel_.tensor_maps.size(); ++i) {
      line(1, text("map{} = {}", i, map_text(kernel_, kernel_.tensor_maps[i])));
    }
    if (kernel_.most_blocks) line(1, text("at most {} blocks", to_string(*kernel_.most_blocks)));
    if (kernel_.launch != LaunchKind::Ordinary) {
      line(1, kernel_.launch == LaunchKind::Leading ? "leading launch" : "dependent launch");
    }
    if (kernel_.resident_blocks > 0) line(1, text("{} resident blocks", kernel_.resident_blocks));
    if (kernel_.launch_registers > 0) line(1, text("{} registers", kernel_.launch_registers));
    buffers(Space::Shared);
    for (size_t i = 0; i < kernel_.register_storage.size(); ++i) {
      const auto [bytes, alignment] = kernel_.register_storage[i];
      line(1, text("storage{}: {} bytes align {}", i, bytes, alignment));
    }
    buffers(Space::Registers);
  }

  void buffers(Space space) {
    for (BufferId id = 0; std::cmp_less(id, kernel_.buffers.size()); ++id) {
      if (kernel_.buffers[id].space == space) line(1, buffer_line(kernel_, id));
    }
  }

  void block(size_t depth, const Block& statements) {
    for (const Statement& statement : statements) {
      line(depth, headline(kernel_, statement));
      match(
          statement.kind(), [&](const For& loop) { block(depth + 1, loop.body); },
          [&](const Map& map) {
            for (const Let& let : map.body) line(depth + 1, let_text(kernel_, let));
          },
          [&](const If& branch) {
            block(depth + 1, branch.then);
            if (branch.otherwise.empty()) return;
            line(depth, "else");
            block(depth + 1, branch.otherwise);
          },
          [&](const Elect& elect) { block(depth + 1, elect.body); },
          [&](const Roles& roles) {
            block(depth + 1, roles.async);
            line(depth, "compute role");
            block(depth + 1, roles.compute);
          },
          [](const auto&) {});
    }
  }

  const Kernel& kernel_;
  std::string text_;
};

}  // namespace

std::string to_string(const Kernel& kernel) { return Printer(kernel).print(); }

std::string headline(const Kernel& kernel, const Statement& statement) {
  const auto buffer = [&](BufferId id) { return buffer_text(kernel, id); };
  const auto element = [&](BufferId id, const Index& at) { return element_text(kernel, id, at); };
  const auto mbarrier = [&](const Mbarrier& at) { return element(at.buffer, at.index); };
  const auto fold_text = [&](const Fold& fold) {
    return text("{} <- {} over {}", buffer(fold.to), name_of(fold.op), buffer(fold.from));
  };
  return match(
      statement.kind(), [](const For& loop) { return loop_text(loop); },
      [](const Barrier& barrier) {
        constexpr std::array kNames = {"group barrier", "barrier", "cluster barrier"};
        return std::string(kNames.at(static_cast<size_t>(barrier.scope)));
      },
      [](const Rendezvous& rendezvous) {
        return text("cluster {}", rendezvous.half == Rendezvous::Half::Arrive ? "arrive" : "wait");
      },
      [&](const Copy& copy) { return copy_text(kernel, copy); },
      [&](const Map& map) {
        return "map " + buffer(map.tile) + bindings_text(kernel, map.bindings);
      },
      [&](const Reduce& reduce) { return "reduce " + join(reduce.folds, ", ", fold_text); },
      [&](const Prefix& prefix) {
        return text("prefix {}, {} <- {} along {}", buffer(prefix.to), buffer(prefix.total),
                    name_of(prefix.op), buffer(prefix.from));
      },
      [&](const Mma& mma) {
        return text("mma {} += {} * {}", buffer(mma.total), buffer(mma.a), buffer(mma.b));
      },
      [&](const Let& let) { return let_text(kernel, let); },
      [](const If& branch) { return "if " + to_string(branch.guard); },
      [](const LetIndex& let) {
        return text("{} = {}", to_string(let.variable), to_string(let.value));
      },
      [](const LetLeast& let) {
        return text("{} = least({})", to_string(let.variable), indices_text(let.values));
      },
      [](const LetLookup& let) {
        return text("{} = {}", to_string(let.variable), local_text(let.value));
      },
      [](const LetQuotient& let) {
        return text("{} = quotient({}, divisor{})", to_string(let.variable),
                    to_string(let.dividend), let.divisor);
      },
      [&](const Write& write) {
        return text("{} = {}", element(write.buffer, write.index), local_text(write.value));
      },
      [&](const Move& move) {
        return text("{} {}{} <- {} x{}{}", verb_of(move.combine, "move"),
                    element(move.to, move.to_index),
                    move.peer ? " of rank " + to_string(*move.peer) : "",
                    element(move.from, move.from_index), move.count,
                    move.counts_on ? " on " + mbarrier(*move.counts_on) : "");
      },
      [&](const Clear& clear) {
        return text("clear {} x{}", element(clear.buffer, clear.index), clear.count);
      },
      [&](const Prefetch& prefetch) {
        const auto& [from, index, far] = prefetch;
        return "prefetch " + element(from, index) +
               (far ? text(" + {} * ({})", far->count, to_string(far->stride)) : "");
      },
      [&](const KeepPacked& keep) { return "keep_packed " + buffer(keep.buffer); },
      [&](const Claim& claim) { return "claim " + buffer(claim.buffer); },
      [](const NamedBarrier& barrier) {
        return text("barrier {} of {} threads", to_string(barrier.id), barrier.threads);
      },
      [](const Elect&) { return std::string("elect"); },
      [](const SetRegisters& set) { return text("set_registers {}", set.count); },
      [](const Roles& roles) { return "async role if " + to_string(roles.is_async); },
      [&](const InitMbarrier& init) {
        return text("init {} for {} arrivals", mbarrier(init.mbarrier), init.arrivals);
      },
      [&](const Arrive& arrive) {
        return text("arrive {}{}{}", mbarrier(arrive.mbarrier),
                    arrive.peer ? " of rank " + to_string(*arrive.peer) : "",
                    arrive.after == Arrive::After::AsyncMoves ? " after async moves" : "");
      },
      [&](const ExpectBytes& expect) {
        return text("expect {} bytes on {}", to_string(expect.bytes), mbarrier(expect.mbarrier));
      },
      [&](const AwaitPhase& await) {
        return text("await {} parity {}{}", mbarrier(await.mbarrier), to_string(await.parity),
                    await.for_peers ? ", for peers" : "");
      },
      [&](const AsyncMove& move) {
        return text("async_move {} <- {} x{}", element(move.to, move.to_index),
                    element(move.from, move.from_index), move.count);
      },
      [](const CommitMoves&) { return std::string("commit_moves"); },
      [](const AwaitMoves& await) { return text("await_moves but {}", await.pending); },
      [](const PublishMbarriers&) { return std::string("publish_mbarriers"); },
      [](const ProxyFence&) { return std::string("proxy_fence"); },
      [&](const BulkMove& move) {
        return text("bulk_move {} <- {} x{} on {}", element(move.to, move.to_index),
                    element(move.from, move.from_index), to_string(move.count),
                    mbarrier(move.mbarrier));
      },
      [&](const TensorMove& move) {
        return text("tensor_move {}{} <- map{}[{}] on {}", element(move.to, move.to_index),
                    move.to_cluster ? " of every rank" : "", move.map, indices_text(move.origin),
                    mbarrier(move.mbarrier));
      },
      [&](const TensorStore& store) {
        return text("tensor_store map{}[{}] <- {}", store.map, indices_text(store.origin),
                    element(store.from, store.from_index));
      },
      [](const CommitStores&) { return std::string("commit_stores"); },
      [](const AwaitStores& await) { return text("await_stores but {}", await.pending); },
      [&](const SharedMma& mma) {
        return text("mma {} += {} * {}", join(mma.totals, ", ", buffer),
                    element(mma.a, mma.a_start), element(mma.b, mma.b_start));
      },
      [&](const GroupMma& mma) {
        const auto total = [&](BufferId id) { return element(id, mma.index); };
        return text("group_mma {} += ({}) * ({}) x{}", join(mma.totals, ", ", total),
                    descriptor_text(kernel, mma.a), descriptor_text(kernel, mma.b), mma.columns);
      },
      [](const FenceMmas&) { return std::string("fence_mmas"); },
      [](const CommitMmas&) { return std::string("commit_mmas"); },
      [](const AwaitMmas& await) { return text("await_mmas but {}", await.pending); },
      [&](const FragmentMove& move) {
        return text("fragment_move {} <- {}{}", element(move.to, move.to_index),
                    element(move.from, move.from_index), move.transposes ? ", transposed" : "");
      },
      [&](const WarpMma& mma) {
        return text("warp_mma {} += {} * {}", element(mma.total, mma.index),
                    element(mma.a, mma.a_index), element(mma.b, mma.b_index));
      },
      [](const WarpBarrier&) { return std::string("warp barrier"); });
}

}  // namespace wf
