#include "core/codegen/cuda.h"

#include <algorithm>
#include <map>

#include "core/codegen/library_calls.h"
#include "core/codegen/mma_pieces.h"
#include "core/codegen/prelude.h"
#include "core/codegen/printer.h"
#include "core/error.h"
#include "core/match.h"

namespace wf {
namespace {

// The type as which `count` elements move in one access.
std::string_view access_type(DType dtype, int count) {
  if (count == 1) return stored_type(dtype);
  switch (count * size_of(dtype)) {
    case 2: return "uint16";
    case 4: return "uint32";
    case 8: return "uint2";
    case 16: return "uint4";
    default: fail(ErrorCode::Internal, "print: no access moves {} of {}", count, name_of(dtype));
  }
}

MmaShape shape_of(const Kernel& kernel, const GroupMma& mma) {
  return {kernel.buffers[mma.a.buffer].dtype, kernel.buffers[mma.b.buffer].dtype, mma.columns,
          static_cast<int>(mma.totals.size())};
}

std::string coordinates_text(const std::vector<Index>& origin) {
  return join(origin, ", ", [](const Index& at) { return to_string(at); });
}

class CudaPrinter final : Printer {
 public:
  using Printer::Printer;

  std::string function() && {
    // ptxas ignores setmaxnreg unless a count of blocks fixes the registers at entry.
    const int resident = kernel().launch_registers > 0 ? 1 : kernel().resident_blocks;
    line("extern \"C\" __global__ void {}__launch_bounds__({}{}) {}({}) {{",
         kernel().cluster == 1 ? "" : text("__cluster_dims__({}, 1, 1) ", kernel().cluster),
         kernel().threads(), resident == 0 ? "" : text(", {}", resident), entry_name(kernel()),
         parameters("", tensor_maps()));
    indent(1);
    define_index(kernel().thread(), thread_number());
    define_index(Kernel::block(), "blockIdx.x");
    define_leads();
    declare_buffers();
    for (size_t i = 0; i < kernel().tensor_maps.size(); ++i) {
      if (kernel().tensor_maps[i].is_swizzled) line("if (thread == 32) prefetch_map(map_{});", i);
    }
    if (kernel().launch == LaunchKind::Dependent) line("await_previous_kernel();");
    if (kernel().launch != LaunchKind::Ordinary) line("let_next_kernel_start();");
    indent(-1);
    line("");
    print_inside(kernel().body);
    line("}}");
    return take_code();
  }

 private:
  std::vector<std::string> tensor_maps() const {
    std::vector<std::string> list;
    for (size_t i = 0; i < kernel().tensor_maps.size(); ++i) {
      list.push_back(text("const __grid_constant__ TensorMap map_{} /* of {} */", i,
                          buffer(kernel().tensor_maps[i].tensor).name));
    }
    return list;
  }

  std::string thread_number() const {
    const auto [x, y, z] = kernel().block_shape;
    std::string number = "threadIdx.x";
    if (y > 1) number += text(" + {} * threadIdx.y", x);
    if (z > 1) number += text(" + {} * threadIdx.z", x * y);
    return number;
  }

  void define_leads() {
    for (const Buffer& each : kernel().buffers) {
      if (!each.lead) continue;
      define_index(*each.lead,
                   text("(uint64){} % {} / {}", each.name, kMaxAccessBytes, size_of(each.dtype)));
    }
  }

  void declare_buffers() {
    int alignment = 0;
    for (const Buffer& each : kernel().buffers) {
      if (each.space != Space::Shared) continue;
      alignment = std::max({alignment, each.alignment, kMaxAccessBytes});
    }
    if (alignment > 0) line("extern __shared__ __align__({}) uint8 shared_memory[];", alignment);
    for (const Buffer& each : kernel().buffers) {
      const std::string_view type = stored_type(each.dtype);
      if (each.space == Space::Shared) {
        line("{0}* const {1} = ({0}*)(shared_memory + {2});", type, each.name, each.offset);
      } else if (each.space == Space::Registers && !each.storage) {
        line("{}<{}, {}> {};", each.is_loose ? "Loose" : "Registers", type, each.size, each.name);
      }
    }
    for (size_t i = 0; i < kernel().register_storage.size(); ++i) {
      const auto [bytes, aligned] = kernel().register_storage[i];
      line("Storage<{}, {}> storage_{};", bytes, aligned, i);
    }
  }

  void print_statement(const Statement& statement) override {
    match(statement.kind(), [&](const auto& kind) { print(kind); });
  }

  using Printer::print;

  void print(const For& loop) {
    line("#pragma unroll{}", loop.unrolled ? "" : " 1");
    Printer::print(loop);
  }

  void print(const Barrier& barrier) {
    if (barrier.scope == Barrier::Scope::Group) refuse();
    line("{}();", barrier.scope == Barrier::Scope::Block ? "__syncthreads" : "cluster_barrier");
  }

  void print(const Rendezvous& rendezvous) {
    line("{}();", rendezvous.half == Rendezvous::Half::Arrive ? "cluster_arrive" : "cluster_wait");
  }

  void print(const Move& move) {
    if (move.peer && move.counts_on) {
      line("push_to_peer({}, {}, {}, {});", pointer(move.to, move.to_index), to_string(*move.peer),
           get(move.from, move.from_index, move.count), pointer(*move.counts_on));
    } else if (move.peer) {
      line("store_to_peer({}, {}, {});", pointer(move.to, move.to_index), to_string(*move.peer),
           get(move.from, move.from_index, move.count));
    } else if (move.count == 1) {
      Printer::print(move);
    } else if (buffer(move.to).space == Space::Registers) {
      set(move.to, move.to_index, vector_at(move.from, move.from_index, move.count, "const "));
    } else {
      line("{} = {};", vector_at(move.to, move.to_index, move.count, ""),
           get(move.from, move.from_index, move.count));
    }
  }

  void print(const Clear& clear) {
    set(clear.buffer, clear.index,
        text("{}{{}}", access_type(buffer(clear.buffer).dtype, clear.count)));
  }

  void print(const Claim& claim) {
    const Buffer& claimant = buffer(claim.buffer);
    line("auto& {} = claim<{}, {}>(storage_{});", claimant.name, stored_type(claimant.dtype),
         claimant.size, claimant.storage.value_or(-1));
  }

  void print(const Prefetch& prefetch) {
    line("prefetch({});", pointer(prefetch.buffer, prefetch.index));
  }

  void print(const KeepPacked& keep) { line("keep_packed({});", buffer(keep.buffer).name); }

  void print(const Roles& roles) {
    print_branch(to_string(roles.is_async), roles.async, roles.compute);
  }

  void print(const Elect& elect) { print_branch("elect_one()", elect.body, {}); }

  void print(const SetRegisters& set) {
    if (set.count == kernel().launch_registers) return;
    line("{}_registers<{}>();", set.count > kernel().launch_registers ? "raise" : "lower",
         set.count);
  }

  void print(const NamedBarrier& barrier) {
    if (barrier.id.is_constant()) {
      line("named_barrier<{}, {}>();", barrier.threads, barrier.id.constant());
      return;
    }
    const auto [low, high] = barrier.id.range();
    line("named_barrier<{}, {}, {}>({});", barrier.threads, std::max(low, NamedBarrier::kIds.low),
         std::min(high, NamedBarrier::kIds.high), to_string(barrier.id));
  }

  void print(const InitMbarrier& init) {
    line("mbarrier_init({}, {});", pointer(init.mbarrier), init.arrivals);
  }

  void print(const PublishMbarriers&) { line("publish_mbarriers();"); }

  void print(const Arrive& arrive) {
    if (arrive.peer) {
      line("mbarrier_arrive_at_peer({}, {});", pointer(arrive.mbarrier), to_string(*arrive.peer));
      return;
    }
    line("mbarrier_arrive{}({});", arrive.after == Arrive::After::AsyncMoves ? "_after_moves" : "",
         pointer(arrive.mbarrier));
  }

  void print(const ExpectBytes& expect) {
    line("mbarrier_expect_bytes({}, {});", pointer(expect.mbarrier), to_string(expect.bytes));
  }

  void print(const AwaitPhase& await) {
    line("mbarrier_await{}({}, {});", await.for_peers ? "_peers" : "", pointer(await.mbarrier),
         to_string(await.parity));
  }

  void print(const AsyncMove& move) {
    line("async_move<{}>({}, {});", move.count * size_of(buffer(move.to).dtype),
         pointer(move.to, move.to_index), pointer(move.from, move.from_index));
  }

  void print(const CommitMoves&) { line("commit_moves();"); }

  void print(const AwaitMoves& await) { line("await_moves<{}>();", await.pending); }

  void print(const ProxyFence&) { line("proxy_fence();"); }

  void print(const BulkMove& move) {
    line("bulk_move({}, {}, {}, {});", pointer(move.to, move.to_index),
         pointer(move.from, move.from_index), to_string(move.count), pointer(move.mbarrier));
  }

  void print(const TensorMove& move) {
    line("tensor_move{}({}, map_{}, {}, {});",
         move.to_cluster ? text("_to_cluster<{}>", kernel().cluster) : "",
         pointer(move.to, move.to_index), move.map, pointer(move.mbarrier),
         coordinates_text(move.origin));
  }

  void print(const TensorStore& store) {
    line("tensor_store(map_{}, {}, {});", store.map, pointer(store.from, store.from_index),
         coordinates_text(store.origin));
  }

  void print(const CommitStores&) { line("commit_stores();"); }

  void print(const AwaitStores& await) { line("await_stores<{}>();", await.pending); }

  void print(const GroupMma& mma) {
    const auto floats = [&](BufferId id) {
      return text("as_floats({}) + {}", buffer(id).name, to_string(mma.index));
    };
    line("{}<{:d}, {:d}>({},", name_of(shape_of(kernel(), mma)), mma.a.is_transposed,
         mma.b.is_transposed, join(mma.totals, ", ", floats));
    line("    {},", descriptor(mma.a));
    line("    {});", descriptor(mma.b));
  }

  void print(const FenceMmas& fence) {
    hold_in_place(fence.totals);
    line("fence_mmas();");
  }

  void print(const CommitMmas&) { line("commit_mmas();"); }

  void print(const AwaitMmas& await) {
    line("await_mmas<{}>();", await.pending);
    hold_in_place(await.totals);
  }

  void print(const FragmentMove& move) {
    if (buffer(move.to).space == Space::Registers) {
      set(move.to, move.to_index,
          text("load_fragments<{}>({})", move.transposes, pointer(move.from, move.from_index)));
    } else {
      line("store_fragments({}, {});", pointer(move.to, move.to_index),
           get(move.from, move.from_index, FragmentMove::kCount));
    }
  }

  void print(const WarpMma& mma) {
    line("warp_mma<{}>(as_floats({}) + {}, {}, {});", buffer(mma.a).dtype == DType::F16,
         buffer(mma.total).name, to_string(mma.index),
         get(mma.a, mma.a_index, FragmentMove::kCount),
         get(mma.b, mma.b_index, FragmentMove::kCount / 2));
  }

  void print(const WarpBarrier&) { line("__syncwarp();"); }

  void print(const Copy&) { refuse(); }
  void print(const Map&) { refuse(); }
  void print(const Reduce&) { refuse(); }
  void print(const Prefix&) { refuse(); }
  void print(const Mma&) { refuse(); }
  void print(const SharedMma&) { refuse(); }

  void hold_in_place(const std::vector<BufferId>& totals) {
    for (const BufferId id : totals) line("hold_in_place({});", buffer(id).name);
  }

  std::string descriptor(const MatrixDescriptor& factor) const {
    const Buffer& matrix = buffer(factor.buffer);
    return text("matrix_descriptor<{}, {}>({}, {})", factor.leading_bytes, factor.stride_bytes,
                matrix.name, to_string(factor.index * size_of(matrix.dtype)));
  }

  std::string vector_at(BufferId id, const Index& index, int count,
                        std::string_view qualifier) const {
    return text("*({}{}*){}", qualifier, access_type(buffer(id).dtype, count), pointer(id, index));
  }

  // The swizzle repeats every eight lines. With whole periods kept out of it, accesses that differ
  // only in those share its arithmetic.
  std::string element(BufferId memory, const Index& index) const override {
    if (!buffer(memory).is_swizzled) return Printer::element(memory, index);
    const int period = kSwizzleBytes / size_of(buffer(memory).dtype);
    std::vector<Term> terms(index.terms().begin(), index.terms().end());
    std::erase_if(terms, [&](const Term& term) { return term.coefficient % period == 0; });
    Index within = Index::sum(std::move(terms), index.constant() % period);
    if (within.divisor() % period == 0) return Printer::element(memory, index);
    if (within.range().low < 0) within = index;
    const std::string start = within == index ? "" : " + (" + to_string(index - within) + ")";
    return text("swizzled({}{}, {})", buffer(memory).name, start, to_string(within));
  }

  std::string pointer(BufferId id, const Index& index) const { return "&" + element(id, index); }

  std::string pointer(const Mbarrier& at) const { return pointer(at.buffer, at.index); }

  std::string get(BufferId id, const Index& index, int count) const {
    const std::string type = count == 1 ? "" : text("<{}>", access_type(buffer(id).dtype, count));
    return text("{}.get{}({})", buffer(id).name, type, to_string(index));
  }

  std::string get(BufferId id, const Index& index) const override { return get(id, index, 1); }

  void set(BufferId id, const Index& index, const std::string& value) override {
    line("{}.set({}, {});", buffer(id).name, to_string(index), value);
  }
};

}  // namespace

std::string print_cuda(const Kernel& kernel) {
  const std::string function = CudaPrinter(kernel).function();
  std::vector<Piece> pieces(cuda_pieces().begin(), cuda_pieces().end());
  pieces.insert(pieces.end(), async_pieces().begin(), async_pieces().end());
  pieces.insert(pieces.end(), mma_pieces().begin(), mma_pieces().end());
  std::map<std::string, std::string> shapes;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto* mma = std::get_if<GroupMma>(&statement.kind());
    if (mma == nullptr) return;
    const MmaShape shape = shape_of(kernel, *mma);
    shapes.emplace(name_of(shape), definition_of(shape));
  });
  for (const auto& [name, source] : shapes) pieces.push_back({name, source});
  return prelude_for(function, pieces) + "\n" + outline_library_calls(kernel) + function;
}

}  // namespace wf
