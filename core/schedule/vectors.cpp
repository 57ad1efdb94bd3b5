#include "core/schedule/vectors.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.h"
#include "core/kernel/buffer.h"
#include "core/kernel/vector_width.h"
#include "core/region/dependence.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

// Those with no figure beside them are estimates. Accesses of this many bytes are left alone.
constexpr int kWideEnoughBytes = 8;
// A window's two ends move one element at a time, so they should be a small part of it.
constexpr int kFewestVectorsToSkew = 32;
// A weight does not share its rows' alignment, so it moves one element at a time, with the lanes a
// vector apart. The L1 cache keeps pace with device memory while the vector times the weights'
// bytes is within this many times the bytes that stream.
constexpr int kMostWeightShare = 6;
// Each element of a cut vector is loaded, masked and stored by itself. On an H200, softmax over
// 4095 elements of bfloat16 takes 1.03 x copy with vectors of 4 and 1.20 with 8.
constexpr int kMostSkewedElements = 4;
// Each phase writes a row of partial results, which is read again.
constexpr int kFewestRowsInPhase = 32;
// Phases may cost a second launch, in which the card moves about this much.
constexpr int64_t kBytesWorthPhases = 4 << 20;

// A vector may hang over the end of a span, but not straddle two of its rows.
bool fits_span(const Region& region, AxisSet axes, int vector) {
  if ((axes & region.fastest_axis()) == 0) return false;
  return std::has_single_bit(axes) || region.axes.back().extent.constant() % vector == 0;
}

int widest_vector(const Region& region, const Access& access) {
  return kMaxAccessBytes / element_bytes(region, access);
}

bool adds_atomically(const Region& region) {
  return std::ranges::count(region.stores, Combine::Add, &Store::combine) > 0;
}

// Whether the access moves whole vectors if those run through `axes`, from `skew` before their
// start.
bool moves_along(const Region& region, const Access& access, int vector, AxisSet axes,
                 const Index& skew = 0) {
  for (const Lookup* lookup : region.lookups_in(access)) {
    if (lookup->axes & axes) return false;
  }
  const Index step = Index::counter("v", vector);
  const Index whole = Index::counter("vectors", ceil_div(count_points(region, axes), vector));
  const bool falls = access.address.coefficient(region.axes.back().variable) == -1;
  const Index position = whole * vector + (falls ? vector - 1 - step : step) - skew;
  const Index address = substitute(access.address, region.coordinates(axes, position));
  const auto [dtype, alignment] = region.tensors[access.tensor];
  const Index lead = lead_of(region, access.tensor, vector);
  const int width = lead != 0 && skew.mentions(lead)
                        ? vector_width(address + lead, step, dtype, kMaxAccessBytes)
                        : vector_width(address, step, dtype, alignment);
  return width == std::min(vector, widest_vector(region, access));
}

// Rows with different skews take their terms in different orders, and give a thread different
// columns. So no fold may run across them, and they may share no fold along a row, and no store.
bool rows_are_independent(const Region& region, AxisSet rows) {
  const std::vector<AxisSet> axes = node_axes(region);
  for (size_t id = 0; id < axes.size(); ++id) {
    const AxisSet folded = folded_by(region.nodes[id]);
    if (folded & rows) return false;
    if (folded & region.fastest_axis() && (axes[id] & rows) != rows) return false;
  }
  return std::ranges::all_of(region.stores, [&](const Store& store) {
    return (store.axes & region.fastest_axis()) == 0 || (store.axes & rows) == rows;
  });
}

// The widest that leaves time to load the weights, but no less than is wide enough.
std::optional<int> affordable_vector(const Region& region) {
  const std::vector<const Access*> large = large_accesses(region);
  const int streamed = point_bytes(region, large);
  int weights = 0;
  for (const Access* load : region.loads()) {
    const bool is_along = (region.axes_of(load->address) & region.fastest_axis()) != 0;
    if (is_along && std::ranges::count(large, load) == 0) weights += element_bytes(region, *load);
  }
  for (int bytes = kMaxAccessBytes; bytes >= kWideEnoughBytes; bytes /= 2) {
    const int vector = bytes / element_bytes(region, *large[0]);
    if (vector * weights <= kMostWeightShare * streamed) return vector;
  }
  return std::nullopt;
}

// Looks for vectors that all the large accesses can move, or if it is pinned to, any access.
class Realigner {
 public:
  Realigner(const Region& region, int vector, bool is_pinned)
      : region_(region),
        is_pinned_(is_pinned),
        accesses_(is_pinned_ ? region.accesses() : large_accesses(region)),
        vector_(vector) {}

  std::optional<Vectors> flat(AxisSet axes) const {
    if ((axes & region_.fastest_axis()) == 0) return std::nullopt;
    const auto moves = [&](const Access* access) {
      return (region_.axes_of(access->guard) & region_.fastest_axis()) == 0 &&
             moves_along(region_, *access, vector_, axes);
    };
    if (!enough(moves)) return std::nullopt;
    return Vectors{vector_, Realign::Flat, axes};
  }

  std::optional<Vectors> skewed() const {
    if (!is_pinned_ && region_.axes.back().extent.constant() < kFewestVectorsToSkew * vector_) {
      return std::nullopt;
    }
    const auto anchor = std::ranges::find_if(accesses_, [&](const Access* access) {
      return region_.lookups_in(*access).empty() && follows(*access, *access) &&
             access->address.coefficient(region_.axes.back().variable) == 1;
    });
    if (anchor == accesses_.end() ||
        !enough([&](const Access* access) { return follows(*access, **anchor); }) ||
        !rows_are_independent(region_, region_.axes_of(skew_of(region_, **anchor, vector_)))) {
      return std::nullopt;
    }
    return Vectors{vector_, Realign::Skew, 0, Access{(*anchor)->tensor, (*anchor)->address}};
  }

  [[noreturn]] void refuse(Realign realign) const {
    fail(ErrorCode::Schedule, "schedule: realign={} with vector={} needs {}; try realign=none",
         name_of(realign), vector_,
         realign == Realign::Flat
             ? "an aligned tensor whose rows follow each other with no gap, and a kernel that "
               "treats them all alike, or a split into a multiple of the elements in 16 bytes"
             : "a tensor that is dense along the fastest axis, reductions that do not nest, and "
               "rows that share no result, or a split into a multiple of the elements in 16 bytes");
  }

 private:
  bool follows(const Access& access, const Access& anchor) const {
    return moves_along(region_, access, vector_, region_.fastest_axis(),
                       skew_of(region_, anchor, vector_));
  }

  bool enough(const auto& moves) const {
    return is_pinned_ ? std::ranges::any_of(accesses_, moves)
                      : std::ranges::all_of(accesses_, moves);
  }

  const Region& region_;
  bool is_pinned_;
  std::vector<const Access*> accesses_;
  int vector_;
};

// The vector that realigning should give, if it is pinned or might pay.
std::optional<int> vector_to_realign(const Region& region, AxisSet axes, const Pins& pins) {
  if (pins.realign.value_or(Realign::None) != Realign::None) {
    return pins.vector.value_or(kMaxAccessBytes / main_element_bytes(region));
  }
  return wants_realigning(region, axes, pins) ? affordable_vector(region) : std::nullopt;
}

}  // namespace

bool moves_vectors(const Region& region, const Access& access, int vector) {
  return moves_along(region, access, vector, region.fastest_axis());
}

int choose_vector(const Region& region, AxisSet axes, std::optional<int> pin) {
  // It is part of the order, so it stands even if no tensor can move it whole.
  if (pin && region.order == FoldOrder::Lanes) return *pin;
  // Atomics move one element each, and a warp's should lie side by side. On an H100, adding rows of
  // float32 takes 1.18 x copy so, and 1.99 with vectors of 4.
  if (!pin && adds_atomically(region)) return 1;
  // A pin needs only one access to profit. Otherwise it must be one of the largest.
  const std::vector<const Access*> accesses = pin ? region.accesses() : large_accesses(region);
  const auto works = [&](int vector) {
    const auto profits = [&](const Access* access) {
      return moves_vectors(region, *access, vector);
    };
    return vector == 1 ||
           (fits_span(region, axes, vector) && std::ranges::any_of(accesses, profits));
  };
  int vector = pin.value_or(widest_vector(region, *accesses[0]));
  while (!works(vector)) vector /= 2;
  if (pin && vector != *pin) {
    fail(ErrorCode::Schedule,
         "schedule: vector={} needs a tensor that is dense along the threads' fastest axis, with a "
         "base, strides and a row length that are multiples of {} elements; try vector={}",
         *pin, *pin, vector);
  }
  return vector;
}

bool wants_realigning(const Region& region, AxisSet axes, const Pins& pins) {
  if (pins.realign || pins.vector || asks_for_ring(pins.ring)) return false;
  if (region.axes.empty() || adds_atomically(region)) return false;
  const int bytes = main_element_bytes(region);
  return choose_vector(region, axes, {}) * bytes < kWideEnoughBytes;
}

Facts Vectors::add_to(Facts facts) const {
  facts.flat = flat;
  facts.anchor = anchor;
  return facts;
}

Vectors choose_vectors(const Region& region, AxisSet axes, Leeway leeway, const Pins& pins) {
  const Realign pinned = pins.realign.value_or(Realign::None);
  if (pinned == Realign::Staged) {
    fail(ErrorCode::Schedule,
         "schedule: realign=staged applies to the row family; try realign=flat or realign=skew");
  }
  if (const std::optional<int> vector = vector_to_realign(region, axes, pins)) {
    const Realigner realigner(region, *vector, pins.realign.has_value());
    std::optional<Vectors> found;
    if (pinned != Realign::Skew) found = realigner.flat(leeway.flat);
    if (!found && pinned != Realign::Flat && leeway.skews) found = realigner.skewed();
    if (found && found->realign == Realign::Skew && !pins.vector && region.axes.size() > 1) {
      const int fewest = kWideEnoughBytes / main_element_bytes(region);
      found->width = std::min(found->width, std::max(kMostSkewedElements, fewest));
    }
    if (found) return *found;
    if (pins.realign) realigner.refuse(pinned);
  }
  return {choose_vector(region, axes, pins.vector)};
}

int choose_phases(const Region& region, AxisSet folded, const Pins& pins) {
  if (!std::has_single_bit(folded) || folded == region.fastest_axis()) return 1;
  if (!vector_to_realign(region, region.all_axes(), pins)) return 1;
  // A family may narrow the vector afterwards, and a pinned split must mean the same parts then.
  const Access& largest = *region.accesses()[0];
  const int vector = std::max(pins.vector.value_or(1), widest_vector(region, largest));
  const Axis rows = region.axes_in(folded)[0];
  const auto phases =
      static_cast<int>(vector / std::gcd(largest.address.coefficient(rows.variable), vector));
  if (pins.split) return *pins.split % phases == 0 ? phases : 1;
  const bool pays = rows.extent.constant() >= kFewestRowsInPhase * phases &&
                    region.bytes(largest) >= kBytesWorthPhases;
  return pins.realign || pays ? phases : 1;
}

}  // namespace wf
