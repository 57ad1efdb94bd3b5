#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "runtime/device.h"
#include "runtime/sim/access.h"
#include "runtime/sim/element_set.h"
#include "runtime/sim/history.h"
#include "runtime/sim/ledger.h"
#include "runtime/sim/scratch.h"

namespace wf::sim {

// The global memory of one launch and the shared memory of its running cluster, with every access
// checked.
class CheckedMemory {
 public:
  CheckedMemory(const Program& program, const Launch& launch, ScratchTable& scratch,
                const Ordering& ordering);

  // A kernel without clusters has clusters of one block.
  void start_cluster(int32_t first_block, Time now);
  void pass_rendezvous() { all_started_ = true; }
  void pass_cluster_barrier(Time now);
  void end_cluster() const;

  // The bytes, for the caller to read or write, once the request has passed its checks.
  std::byte* access(BufferId buffer, const Request& request, int alignment);
  std::byte* access(BufferId buffer, const Request& request) {
    return access(buffer, request, request.bytes());
  }
  // For a store that a cluster barrier must follow.
  std::byte* access_peer(int64_t rank, const Request& request);
  // That the block is in the cluster, and has started.
  void check_peer(int64_t rank, const Request& request) const;
  std::byte* access_shared(int64_t rank, const Request& request, int alignment);

  // Reports the first read of unwritten memory. That waits until the launch has ended because a
  // write may still come, and then the fault is a race, as it would be in the other order.
  void finish() const;

 private:
  // A Ledger if the kernel needs clocks.
  using Record = std::variant<Shadow, Ledger>;

  struct Global {
    const Memory* tensor;
    ElementSet elements;
    uintptr_t base;        // of element 0
    uintptr_t begin, end;  // of all the elements
    Scratch* scratch = nullptr;
    Record* record = nullptr;  // null if the kernel writes nothing that this buffer may overlap
  };

  // A store to another block's shared memory.
  struct Push {
    Request request;
    int64_t block;
  };

  Global bind(const Storage& storage, uintptr_t base, const Memory& tensor,
              ScratchTable& scratch) const;
  Record make_record(uintptr_t begin, uintptr_t end, int granule_bytes, Space space) const;
  void record_written_ranges();
  std::byte* access_global(const Global& global, const Request& request, int alignment);
  const Buffer* holder_of(int64_t address);
  void check_spares_mbarriers(int64_t address, const Request& request);
  void check_contents(int64_t address, const Request& request);
  void add_to(Record& record, uintptr_t address, const Request& request, Order order) const;
  [[noreturn]] void fault_conflict(const Request& request, const Ledger::Conflict& conflict) const;
  void note_unwritten(const Request& request);

  const Program& program_;
  const Ordering& ordering_;
  std::vector<Global> globals_;
  std::deque<Record> global_records_;
  int64_t shared_stride_;  // bytes from one rank's shared memory to the next
  std::vector<std::byte> shared_;
  Record shared_record_;
  std::optional<Request> unwritten_read_;

  int32_t first_block_ = 0;
  Order order_;  // from the cluster's start to its last barrier
  bool all_started_ = false;
  std::optional<Push> open_push_;  // the first since that barrier
};

}  // namespace wf::sim
