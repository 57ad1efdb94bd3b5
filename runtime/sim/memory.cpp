#include "runtime/sim/memory.h"

#include <algorithm>

#include "core/text.h"

namespace wf::sim {

CheckedMemory::CheckedMemory(const Program& program, const Launch& launch, ScratchTable& scratch,
                             const Ordering& ordering)
    : program_(program),
      ordering_(ordering),
      shared_stride_(ceil_div(program.kernel->shared_bytes, kMaxAccessBytes) * kMaxAccessBytes),
      shared_(shared_stride_ * program.kernel->cluster),
      shared_record_(make_record(0, shared_.size(), program.shared_granule, Space::Shared)) {
  for (size_t i = 0; i < launch.tensors.size(); ++i) {
    globals_.push_back(bind(program.storage[i], launch.arguments[i], launch.tensors[i], scratch));
  }
  record_written_ranges();
}

CheckedMemory::Global CheckedMemory::bind(const Storage& storage, uintptr_t base,
                                          const Memory& tensor, ScratchTable& scratch) const {
  Global global{&tensor, ElementSet(tensor.shape, tensor.strides), base};
  global.begin = base + global.elements.begin() * storage.element_bytes;
  global.end = base + global.elements.end() * storage.element_bytes;
  if (global.begin == global.end) return global;

  const Buffer& buffer = *storage.buffer;
  if (base % buffer.alignment != 0) {
    fault(program_, text("misaligned: {} is declared aligned to {} bytes, but its address is {} "
                         "past a multiple of that",
                         buffer.name, buffer.alignment, base % buffer.alignment));
  }
  global.scratch = scratch.find(base);
  if (global.scratch != nullptr &&
      !global.scratch->covers(global.begin, global.end - global.begin)) {
    fault(program_, text("out of bounds: {} does not fit in its scratch memory", buffer.name));
  }
  return global;
}

CheckedMemory::Record CheckedMemory::make_record(uintptr_t begin, uintptr_t end, int granule_bytes,
                                                 Space space) const {
  if (program_.needs_clocks) return Ledger(begin, end, granule_bytes, space, ordering_);
  return Shadow(begin, end, granule_bytes);
}

// Two buffers may be the same memory, so those whose ranges overlap share one Record.
void CheckedMemory::record_written_ranges() {
  std::vector<size_t> order;
  for (size_t i = 0; i < globals_.size(); ++i) order.push_back(i);
  std::ranges::sort(order, {}, [&](size_t i) { return globals_[i].begin; });

  for (size_t first = 0, next = 0; first < order.size(); first = next) {
    const uintptr_t begin = globals_[order[first]].begin;
    uintptr_t end = begin;
    int granule_bytes = kMaxAccessBytes;
    bool written = false;
    for (; next < order.size() && (next == first || globals_[order[next]].begin < end); ++next) {
      const Storage& storage = program_.storage[order[next]];
      end = std::max(end, globals_[order[next]].end);
      granule_bytes = std::min(granule_bytes, storage.element_bytes);
      written = written || storage.written;
    }
    if (!written) continue;
    Record& record =
        global_records_.emplace_back(make_record(begin, end, granule_bytes, Space::Global));
    for (size_t i = first; i < next; ++i) globals_[order[i]].record = &record;
  }
}

void CheckedMemory::start_cluster(int32_t first_block, Time now) {
  std::ranges::fill(shared_, std::byte{kPoisonByte});
  first_block_ = first_block;
  order_ = {now, now};
  all_started_ = false;
}

void CheckedMemory::pass_cluster_barrier(Time now) {
  order_.end = now;
  all_started_ = true;
  open_push_.reset();
}

void CheckedMemory::end_cluster() const {
  if (!open_push_) return;
  fault(program_, open_push_->request.site,
        text("absent peer: {} of block {}, which may have exited, since no cluster barrier follows",
             describe(open_push_->request), open_push_->block));
}

std::byte* CheckedMemory::access(BufferId buffer, const Request& request, int alignment) {
  return request.storage.buffer->space == Space::Global
             ? access_global(globals_[buffer], request, alignment)
             : access_shared(request.site.block - first_block_, request, alignment);
}

void CheckedMemory::check_peer(int64_t rank, const Request& request) const {
  if (rank < 0 || rank >= program_.kernel->cluster) {
    fault(program_, request.site,
          text("out of bounds: {} of rank {}, but the cluster has {} blocks", describe(request),
               rank, program_.kernel->cluster));
  }
  if (const int64_t block = first_block_ + rank; block != request.site.block && !all_started_) {
    fault(
        program_, request.site,
        text("absent peer: {} of block {}, which may not have started", describe(request), block));
  }
}

std::byte* CheckedMemory::access_peer(int64_t rank, const Request& request) {
  check_peer(rank, request);
  const int64_t block = first_block_ + rank;
  if (block != request.site.block && !open_push_) open_push_.emplace(Push{request, block});
  return access_shared(rank, request, request.bytes());
}

void CheckedMemory::finish() const {
  if (unwritten_read_) fault_unwritten(program_, *unwritten_read_);
}

std::byte* CheckedMemory::access_global(const Global& global, const Request& request,
                                        int alignment) {
  if (!global.elements.contains(request.index, request.count)) {
    fault(program_, request.site,
          text("out of bounds: {}, outside the elements of a tensor of shape {} and strides {}",
               describe(request), list_text(global.tensor->shape),
               list_text(global.tensor->strides)));
  }
  const uintptr_t address = global.base + request.index * request.storage.element_bytes;
  if (address % alignment != 0) {
    fault(program_, request.site,
          text("misaligned: {}, {} bytes at an address that is {} past a multiple of {}",
               describe(request), request.bytes(), address % alignment,
               alignment == request.bytes() ? "that" : std::to_string(alignment)));
  }
  if (global.record != nullptr) add_to(*global.record, address, request, order_);
  if (global.scratch != nullptr) {
    if (request.direction == Direction::Write || request.direction == Direction::Mark) {
      global.scratch->mark_written(address, request.bytes());
    } else if (!global.scratch->is_written(address, request.bytes())) {
      note_unwritten(request);
    }
  }
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::byte* CheckedMemory::access_shared(int64_t rank, const Request& request, int alignment) {
  check_bounds(program_, request);
  check_alignment(program_, request, alignment);
  const int64_t offset =
      request.storage.buffer->offset + request.index * request.storage.element_bytes;
  if (offset < 0 || offset + request.bytes() > program_.kernel->shared_bytes) {
    fault(program_, request.site,
          text("out of bounds: {}, at byte {} of {} shared bytes", describe(request), offset,
               program_.kernel->shared_bytes));
  }
  // The record is never cleared: what earlier clusters left in it is finished, and wrote nothing.
  const int64_t address = rank * shared_stride_ + offset;
  if (request.storage.meets_mbarriers) check_spares_mbarriers(address, request);
  add_to(shared_record_, address, request, {0, order_.end});
  if (request.direction == Direction::Read) check_contents(address, request);
  return &shared_[address];
}

// The buffer that these shared bytes were last written as, or null if they have not been.
const Buffer* CheckedMemory::holder_of(int64_t address) {
  Shadow* shadow = std::get_if<Shadow>(&shared_record_);
  const Site& write = shadow != nullptr ? shadow->at(address).write
                                        : std::get<Ledger>(shared_record_).last_write(address);
  return write.time < order_.begin ? nullptr : program_.targets[write.statement];
}

// No statement invalidates an mbarrier, so its bytes are its own until the block ends.
void CheckedMemory::check_spares_mbarriers(int64_t address, const Request& request) {
  if (request.storage.buffer->sharing == Sharing::Mbarriers &&
      !std::holds_alternative<InitMbarrier>(program_.statements[request.site.statement]->kind())) {
    fault(program_, request.site,
          text("misused mbarrier: {} as ordinary memory", describe(request)));
  }
  for (int i = 0; i < request.bytes(); i += program_.shared_granule) {
    const Buffer* holder = holder_of(address + i);
    if (holder == nullptr || holder->sharing != Sharing::Mbarriers) continue;
    fault(program_, request.site,
          text("misused mbarrier: {}, where an mbarrier of {} lies", describe(request),
               holder->name));
  }
}

// A read of shared memory must find what was stored to the same buffer.
void CheckedMemory::check_contents(int64_t address, const Request& request) {
  for (int i = 0; i < request.bytes(); i += program_.shared_granule) {
    const Buffer* holder = holder_of(address + i);
    if (holder == nullptr) return note_unwritten(request);
    if (holder != request.storage.buffer) fault_displaced(program_, request, holder);
  }
}

void CheckedMemory::add_to(Record& record, uintptr_t address, const Request& request,
                           Order order) const {
  if (Ledger* ledger = std::get_if<Ledger>(&record)) {
    const auto conflict = ledger->add(address, request.bytes(), request.direction, request.site);
    if (conflict) fault_conflict(request, *conflict);
    return;
  }
  auto& shadow = std::get<Shadow>(record);
  for (int i = 0; i < request.bytes(); i += shadow.granule_bytes()) {
    const Site* other = shadow.add(address + i, request.direction, request.site, order);
    if (other == nullptr) continue;
    fault_conflict(request, {*other, shadow.at(address + i).reads.has(other), false});
  }
}

void CheckedMemory::fault_conflict(const Request& request, const Ledger::Conflict& conflict) const {
  const Site& other = conflict.other;
  const std::string both = text("{}, which was {} by {}", describe(request),
                                conflict.was_read ? "read" : "written", describe(program_, other));
  if (conflict.lacks_only_fence) {
    fault(program_, request.site, text("no proxy fence: {}, with no fence between", both));
  }
  fault(program_, request.site,
        text("race in {} memory: {}, {}",
             request.storage.buffer->space == Space::Global ? "global" : "shared", both,
             other.time < order_.begin  ? "and nothing orders two blocks"
             : ordering_.is_push(other) ? "and no wait for that store comes before this"
             : program_.has_warp_agents && conflict.was_read && ordering_.is_by_proxy(other)
                 ? "and no wait for that read comes before this"
             : other.agent != other.thread       ? "and no wait for that load comes before this"
             : other.block == request.site.block ? "with no barrier between"
                                                 : "with no cluster barrier between"));
}

void CheckedMemory::note_unwritten(const Request& request) {
  if (!unwritten_read_) unwritten_read_.emplace(request);
}

}  // namespace wf::sim
