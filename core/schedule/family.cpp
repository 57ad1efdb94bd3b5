#include "core/schedule/family.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.h"
#include "core/kernel/vector_width.h"
#include "core/schedule/fixed_schedule.h"

namespace wf {
namespace {

// A second launch takes about 2 us, in which a block on its own moves this much.
constexpr int64_t kBytesWorthSplitting = 128 << 10;
constexpr int64_t kFewestBytesInPart = 32 << 10;

// A vector may hang over the end of a span, but not straddle two of its rows.
bool fits_span(const Region& region, AxisSet axes, int vector) {
  if ((axes & region.fastest_axis()) == 0) return false;
  return std::has_single_bit(axes) || region.axes.back().extent.constant() % vector == 0;
}

std::optional<std::string> decline_all(const Region& /*region*/, const Target& target) {
  return text("{} has no such family", target.architecture);
}

constexpr FamilyRules kNoFamily = {decline_all};

struct Entry {
  Family family;
  const FamilyRules* gpu;
  const FamilyRules* cpu;
};

// The fastest first.
constexpr std::array kFamilies = {
    Entry{Family::Transpose, &kTransposeFamily, &kCpuTransposeFamily},
    Entry{Family::Pointwise, &kPointwiseFamily, &kCpuPointwiseFamily},
    Entry{Family::Matmul, &kNoFamily, &kCpuMatmulFamily},
    Entry{Family::Row, &kRowFamily, &kCpuRowFamily},
    Entry{Family::Column, &kColumnFamily, &kCpuColumnFamily},
    Entry{Family::RowColumn, &kRowColumnFamily, &kNoFamily},
    Entry{Family::General, &kGeneralFamily, &kCpuGeneralFamily},
};

const Entry& entry_of(Family family) {
  return *std::ranges::find(kFamilies, family, &Entry::family);
}

}  // namespace

const FamilyRules& rules_of(Family family, const Target& target) {
  return target.is_cpu() ? *entry_of(family).cpu : gpu_rules_of(family);
}

const FamilyRules& gpu_rules_of(Family family) { return *entry_of(family).gpu; }

void check_keys(const Pins& pins, const Target& target) {
  if (!target.is_cpu()) {
    if (pins.vector <= kMaxAccessBytes) return;
    fail(ErrorCode::Schedule, "schedule: vector={} is for the device cpu; a GPU takes at most {}",
         *pins.vector, kMaxAccessBytes);
  }
  const std::vector<std::string> for_gpu = words_of({.threads = pins.threads,
                                                     .resident = pins.resident,
                                                     .cluster = pins.cluster,
                                                     .ring = pins.ring});
  if (for_gpu.empty()) return;
  fail(ErrorCode::Schedule,
       "schedule: {} is for a GPU, and the device is cpu; leave it out, or run the GPU's kernel on "
       "host memory with the device sim",
       for_gpu[0]);
}

std::optional<Family> best_family(const Region& region, const Target& target) {
  if (region.order != FoldOrder::Free) return fixed_family(region, target);
  for (const Entry& entry : kFamilies) {
    if (!rules_of(entry.family, target).decline(region, target)) return entry.family;
  }
  return std::nullopt;
}

int covering(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(count, most))));
}

std::vector<const Access*> streamed_loads(const Region& region) {
  std::vector<const Access*> loads = region.loads();
  std::erase_if(loads, [&](const Access* load) {
    return region.axes_of(load->address) != region.all_axes();
  });
  return loads;
}

int words_per_vector(const Region& region, const std::vector<const Access*>& loads, int vector) {
  int words = 0;
  for (const Access* load : loads) {
    words += std::max(1, vector * size_of(region.tensors[load->tensor].dtype) / 4);
  }
  return std::max({words, vector / 2, 1});
}

int words_per_result(const Region& region, AxisSet axes) {
  int words = 0;
  for (const RegionNode& node : region.nodes) {
    const auto* reduction = std::get_if<Reduction>(&node.value);
    const auto* scan = std::get_if<Scan>(&node.value);
    if ((reduction && reduction->axes == axes) || (scan && scan->axes == axes)) {
      words += std::max(1, size_of(node.dtype) / 4);
    }
  }
  return words;
}

bool moves_vectors(const Region& region, const Access& access, int vector) {
  for (const Lookup* lookup : region.lookups_in(access)) {
    if (lookup->axes & region.fastest_axis()) return false;
  }
  const Axis& fastest = region.axes.back();
  const Index step = Index::counter("v", vector);
  const Index whole = Index::counter("vectors", ceil_div(fastest.extent.constant(), vector));
  const Index within =
      access.address.coefficient(fastest.variable) == -1 ? vector - 1 - step : step;
  const Index address = substitute(access.address, {{fastest.variable, whole * vector + within}});
  const Tensor& tensor = region.tensors[access.tensor];
  return vector_width(address, step, tensor.dtype, tensor.alignment) ==
         std::min(vector, kMaxAccessBytes / size_of(tensor.dtype));
}

int choose_cluster(const Target& target, const Pins& pins, int fallback) {
  if (pins.cluster > target.max_cluster) {
    fail(ErrorCode::Schedule,
         "schedule: cluster={} needs sm_90 or later, and this is {}; try cluster=1", *pins.cluster,
         target.architecture);
  }
  return pins.cluster.value_or(fallback);
}

int choose_parts(const Region& region, AxisSet axes, int64_t blocks, const Target& target,
                 int each) {
  int64_t element_bytes = 0;
  for (const Access* load : streamed_loads(region)) {
    element_bytes += size_of(region.tensors[load->tensor].dtype);
  }
  // What is computed from no memory takes time too.
  element_bytes = std::max<int64_t>(element_bytes, 1);
  const int64_t elements = region.points(region.all_axes()).constant() / blocks;
  if (elements <= kBytesWorthSplitting / element_bytes) return 1;
  const int64_t room = int64_t{each} * target.multiprocessors / blocks;
  return useful_parts(region, axes,
                      std::min(room, elements / (kFewestBytesInPart / element_bytes)));
}

int choose_vector(const Region& region, AxisSet axes, std::optional<int> pin) {
  // It is part of the order, so it stands even if no tensor can move it whole.
  if (pin && region.order == FoldOrder::Lanes) return *pin;
  // Atomics move one element each, and a warp's should lie side by side. On an H100, adding rows of
  // float32 takes 1.18 x copy so, and 1.99 with vectors of 4.
  const auto is_atomic = [](const Store& store) { return store.combine == Combine::Add; };
  if (!pin && std::ranges::any_of(region.stores, is_atomic)) return 1;
  const std::vector<const Access*> accesses = region.accesses();
  const auto works = [&](int vector) {
    if (vector == 1) return true;
    if (!fits_span(region, axes, vector)) return false;
    // A pin needs only one access to profit. Otherwise it must be one of the largest.
    const int64_t least = pin ? 0 : region.bytes(*accesses[0]) / 2;
    for (const Access* access : accesses) {
      if (region.bytes(*access) >= least && moves_vectors(region, *access, vector)) return true;
    }
    return false;
  };
  int vector = pin.value_or(kMaxAccessBytes / size_of(region.tensors[accesses[0]->tensor].dtype));
  while (!works(vector)) vector /= 2;
  if (pin && vector != *pin) {
    fail(ErrorCode::Schedule,
         "schedule: vector={} needs a tensor that is dense along the threads' fastest axis, with a "
         "base, strides and a row length that are multiples of {} elements; try vector={}",
         *pin, *pin, vector);
  }
  return vector;
}

}  // namespace wf
