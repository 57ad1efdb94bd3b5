// Writes a tile-level kernel by hand, as a family would, and runs what it lowers to.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "core/error.h"
#include "core/kernel/dump.h"
#include "core/lower/lower.h"
#include "runtime/sim/device.h"

namespace wf {

struct Part {
  std::string axis;
  Unit unit;  // Lane stands for threads, whether they are lanes or warps
  int64_t size;
};

inline Layout layout_of(const std::vector<Part>& parts) {
  Layout layout;
  for (const auto& [name, unit, size] : parts) {
    const Index axis = Index::counter(name, 1 << 20);
    if (unit == Unit::Register) layout.add_registers(axis, size);
    if (unit == Unit::Lane) layout.add_threads(axis, size);
    if (unit == Unit::Block) layout.add_blocks(axis, size);
  }
  return layout;
}

inline Layout without(const Layout& layout, const std::string& axis) {
  return layout.keep([&](const Digit& digit) { return digit.axis.name() != axis; });
}

template <typename Kind>
std::vector<Kind> all(const Kernel& kernel) {
  std::vector<Kind> found;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    if (const auto* wanted = std::get_if<Kind>(&statement.kind())) found.push_back(*wanted);
  });
  return found;
}

// It has one global buffer, which it updates in place. That is cut into slots, in each of which
// every cluster has room for a whole tile.
class TileKernel {
 public:
  static constexpr int kClusters = 2;
  static constexpr BufferId kData = 0;

  explicit TileKernel(const std::vector<Part>& parts, DType dtype = DType::I32)
      : layout(layout_of(parts)), dtype_(dtype) {
    kernel.name = "probe";
    kernel.block_shape[0] = static_cast<int>(layout.count(Unit::Lane) * layout.count(Unit::Warp));
    kernel.cluster = static_cast<int>(layout.count(Unit::Block));
    kernel.blocks = kClusters * kernel.cluster;
    kernel.add_buffer({"data", dtype, Space::Global, 0, kMaxAccessBytes});
  }

  int64_t slot_size() const { return kClusters * layout.size(); }
  Index start_of(const Index& slot) const {
    return slot * slot_size() + Kernel::block() / kernel.cluster * layout.size();
  }

  BufferId tile(const Layout& shape) { return kernel.add_tile("tile", dtype_, shape); }

  BufferId load(const Index& slot) {
    const BufferId loaded = tile(layout);
    kernel.body.emplace_back(Copy{loaded, kData, start_of(slot) + layout.number()});
    return loaded;
  }

  // Every thread of every block stores what it holds of a smaller tile.
  void store(const Index& slot, BufferId from) {
    const BufferId spread = map(tile(layout), Op::Maximum, from, from);
    kernel.body.emplace_back(Copy{kData, spread, start_of(slot) + layout.number()});
  }

  BufferId map(BufferId to, Op op, BufferId a, BufferId b) {
    kernel.body.emplace_back(Map{to,
                                 {{local_, dtype_, TileElement{a}},
                                  {local_ + 1, dtype_, TileElement{b}},
                                  {local_ + 2, dtype_, Apply{op, {local_, local_ + 1}}}}});
    local_ += 3;
    return to;
  }

  BufferId sum(BufferId from, const std::string& axis) {
    const BufferId total = tile(without(kernel.buffers[from].layout, axis));
    kernel.body.emplace_back(Reduce{{{total, from, Op::Add}}});
    return total;
  }

  void loop(int64_t extent, auto write_body) {
    const Index step = Index::counter(text("step{}", local_++), extent);
    Block outer = std::exchange(kernel.body, {});
    write_body(step);
    outer.emplace_back(For{step, extent, false, std::move(kernel.body)});
    kernel.body = std::move(outer);
  }

  // Small integers, the same on every run.
  template <typename T>
  std::vector<T> data(int slots) const {
    std::vector<T> values(slots * slot_size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i * i % 1009 % 23);
    return values;
  }

  // The place in the data of the first element that differs from this one only along `axis`.
  int64_t group_of(int64_t place, const std::string& axis) const {
    int64_t weight = 1;
    for (const Digit& digit : layout.digits) {
      if (digit.axis.name() == axis) place -= place / weight % digit.size * weight;
      weight *= digit.size;
    }
    return place;
  }

  // Each element replaced by the sum of its group.
  template <typename T>
  std::vector<T> sums(const std::vector<T>& values, const std::string& axis) const {
    std::vector<T> totals(values.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) totals[group_of(i, axis)] += values[i];
    for (int64_t i = 0; i < std::ssize(values); ++i) totals[i] = totals[group_of(i, axis)];
    return totals;
  }

  const Layout layout;
  Kernel kernel;

 private:
  DType dtype_;
  LocalId local_ = 0;
};

// The data after a launch of a thread-level kernel.
template <typename T>
std::vector<T> run(const Kernel& kernel, std::vector<T> data, Device& device = sim_device()) {
  const size_t bytes = data.size() * sizeof(T);
  const auto release = [&](void* memory) { device.release(memory); };
  const std::unique_ptr<void, decltype(release)> memory(device.allocate(bytes), release);
  const std::vector<uint64_t> arguments = {reinterpret_cast<uintptr_t>(memory.get())};
  const std::vector<Memory> tensors = {{Memory::Kind::Input, 0, {std::ssize(data)}, {1}}};
  device.upload(memory.get(), data.data(), bytes, nullptr);
  device.build(kernel)->launch({kernel.blocks.constant(), arguments, tensors});
  device.download(data.data(), memory.get(), bytes, nullptr);
  return data;
}

// The message of the error that `action` throws, or nothing.
std::string complaint_of(auto action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

#define EXPECT_SAYS(action, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, complaint_of([&] { action; }))

}  // namespace wf
