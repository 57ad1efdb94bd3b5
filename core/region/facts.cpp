#include "core/region/facts.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/text.h"

namespace wf {
namespace {

// Threads past the end of a region count on by up to one tile: 8 blocks x 1024 threads x 64 vectors
// x 16.
constexpr int64_t kMaxNarrowIndex = std::numeric_limits<int32_t>::max() - (int64_t{1} << 24);
// Further numbers stay constants, so that sizes and their reciprocals fit in the 2 KB of parameters
// that tensors and scalars leave.
constexpr size_t kMaxSizes = 128;

// Bounds every partial sum, in whatever order the terms are added.
bool fits_in_32_bits(const Index& index) {
  __int128 total = std::abs(index.constant());
  for (const Term& term : index.terms()) {
    if (!std::ranges::all_of(term.atom->operands, fits_in_32_bits)) return false;
    const Range range = term.atom->range;
    total += __int128{std::abs(term.coefficient)} * std::max(-range.low, range.high);
  }
  return total <= kMaxNarrowIndex;
}

// Lets each axis run so far past its end.
Substitution overhanging(const Region& region, int64_t count) {
  Substitution overhang;
  for (const Axis& axis : region.axes) {
    overhang.emplace_back(axis.variable, Index::counter(axis.variable.name() + "_past",
                                                        axis.extent.constant() + count));
  }
  return overhang;
}

// A guard keeps the threads past the end from forming an address, but quotients are computed ahead
// of the guards, and an IndexValue has none.
bool unguarded_fit_in_32_bits(const Region& region, int64_t tile) {
  const Substitution overhang = overhanging(region, tile);
  const auto fits = [&](const Index& operand) {
    return fits_in_32_bits(substitute(operand, overhang));
  };
  bool narrow = true;
  for_each_index(region, [&](const Index& index) {
    for (const Term& term : index.terms()) {
      narrow = narrow && std::ranges::all_of(term.atom->operands, fits);
    }
  });
  for (const RegionNode& node : region.nodes) {
    if (const auto* value = std::get_if<IndexValue>(&node.value))
      narrow = narrow && fits(value->index);
  }
  return narrow;
}

// A row past the end has a skew too. A tile has few rows if they are long.
bool skew_fits_in_32_bits(const Region& region, int64_t tile) {
  if (!region.anchor) return true;
  const int64_t rows = ceil_div(tile, region.axes.back().extent.constant());
  return fits_in_32_bits(substitute(region.anchor->address, overhanging(region, rows)));
}

DType index_dtype_for(const Region& region, int64_t tile, int64_t grain) {
  bool narrow = fits_in_32_bits(region.points(region.all_axes()) / grain);
  for_each_index(region, [&](const Index& index) { narrow = narrow && fits_in_32_bits(index); });
  narrow = narrow && unguarded_fit_in_32_bits(region, tile) && skew_fits_in_32_bits(region, tile);
  return narrow ? DType::I32 : DType::I64;
}

class Generaliser {
 public:
  Generaliser(Region region, const Facts& facts) : facts_(facts), result_{std::move(region), {}} {}

  Canonical run() {
    Region& region = result_.region;
    forget_alignments();
    const std::vector<Axis> axes = general_axes();
    const std::vector<Lookup> lookups = general_lookups();
    transform_indices(region, [&](const Index& index) {
      const bool along_vector = (region.axes_of(index) & vector_axes()) != 0;
      return generalise(index, along_vector ? facts_.vector : 1);
    });
    region.axes = axes;
    region.lookups = lookups;
    return std::move(result_);
  }

 private:
  struct Known {
    int64_t value;
    Index expression;
    bool always_serves = false;  // also where a multiple is wanted that it does not show
  };

  AxisSet vector_axes() const { return result_.region.fastest_axis() | facts_.also_along; }

  void forget_alignments() {
    Region& region = result_.region;
    std::vector<int> vectors(region.tensors.size(), 1);
    for (const Access* access : region.accesses()) {
      if (region.axes_of(access->address) & vector_axes()) {
        vectors[access->tensor] = facts_.vector;
      }
    }
    for (size_t i = 0; i < vectors.size(); ++i) {
      Tensor& tensor = region.tensors[i];
      const int needed = std::max(vectors[i] * size_of(tensor.dtype), facts_.alignment);
      tensor.alignment = std::min(tensor.alignment, needed);
    }
  }

  std::vector<Axis> general_axes() {
    std::vector<Axis> axes = result_.region.axes;
    Known dense = {1, 1, true};
    for (size_t i = axes.size(); i-- > 0;) {
      const int64_t value = axes[i].extent.constant();
      const int64_t bound = facts_.bounds.empty() ? 0 : facts_.bounds[i];
      const bool has_vectors = (facts_.also_along & axis_bit(i)) != 0 && value % facts_.vector == 0;
      const Index extent = value == bound ? value
                           : i + 1 < axes.size()
                               ? new_size(value, has_vectors ? facts_.vector : 1, bound)
                               : row_length(value, bound);
      const Index variable = Index::counter(text("a{}", i), extent.range().high);
      renames_.emplace_back(axes[i].variable, variable);
      axes[i] = {variable, extent};
      dense = {dense.value * value, dense.expression * extent,
               dense.always_serves && (facts_.flat & axis_bit(i)) != 0};
      if (i > 0) strides_.push_back(dense);
    }
    return axes;
  }

  Index row_length(int64_t value, int64_t bound) {
    const int64_t multiple = std::gcd(value, facts_.vector);
    const bool matters = multiple == facts_.vector || facts_.flat != 0;
    return new_size(value, matters ? multiple : 1, bound, facts_.least);
  }

  std::vector<Lookup> general_lookups() {
    std::vector<Lookup> lookups = result_.region.lookups;
    for (size_t i = 0; i < lookups.size(); ++i) {
      Index& variable = lookups[i].variable;
      const Range range = {variable.range().low < 0 ? -largest_index() : 0, largest_index()};
      variable = renames_.emplace_back(variable, Index::variable(text("at{}", i), range)).second;
    }
    return lookups;
  }

  int64_t largest_index() const {
    return result_.region.index_dtype == DType::I32 ? kMaxNarrowIndex : Range::kUnbounded;
  }

  Index new_size(int64_t value, int64_t multiple, int64_t bound = 0, int64_t least = 1) {
    Region& region = result_.region;
    if (bound == 0) bound = largest_index();
    const Index size = Index::variable(text("n{}", region.sizes.size()),
                                       {ceil_div(least, multiple), bound / multiple});
    region.sizes.push_back(size);
    result_.sizes.push_back(value / multiple);
    return size * multiple;
  }

  // Equal numbers of one kind share a variable. A stride and an offset are equal only by chance.
  Index number(std::vector<Known>& kind, int64_t value, int vector) {
    if (std::abs(value) <= 1) return value;
    if (value < 0) return -number(kind, -value, vector);
    const int64_t multiple = std::gcd(value, vector);
    for (const Known& known : kind) {
      if (facts_.shares_numbers && known.value == value &&
          (known.always_serves || known.expression.divisor() % multiple == 0)) {
        return known.expression;
      }
    }
    if (result_.sizes.size() >= kMaxSizes) return value;
    return kind.emplace_back(value, new_size(value, multiple)).expression;
  }

  Index generalise(const Index& index, int vector) {
    for (const Term& term : index.terms()) {
      if (facts_.shares_numbers || std::abs(term.coefficient) == 1) continue;
      vector = static_cast<int>(std::gcd(term.coefficient, vector));
    }
    // An index that counts down along a vector, as in `63 - i`, starts one below a multiple.
    const bool counts_down = vector > 1 && (index.constant() + 1) % vector == 0;
    Index sum = counts_down ? number(offsets_, index.constant() + 1, vector) - 1
                            : number(offsets_, index.constant(), vector);
    // In the order of the axes, so that the variables are numbered alike for every shape.
    for (const auto& [axis, renamed] : renames_) {
      sum = sum + number(strides_, index.coefficient(axis), vector) * renamed;
    }
    for (const Term& term : index.terms()) {
      if (term.atom->kind == Atom::Kind::Variable) continue;
      std::vector<Index> operands;
      for (const Index& operand : term.atom->operands) {
        operands.push_back(operand.is_constant() ? number(strides_, operand.constant(), vector)
                                                 : generalise(operand, vector));
      }
      sum = sum + number(strides_, term.coefficient, vector) * rebuild(*term.atom, operands);
    }
    return sum;
  }

  const Facts& facts_;
  Canonical result_;
  Substitution renames_;
  std::vector<Known> strides_;
  std::vector<Known> offsets_;
};

}  // namespace

Canonical canonicalize(Region region, const Facts& facts, int64_t tile) {
  region.anchor = facts.anchor;
  region.index_dtype = index_dtype_for(region, tile, facts.grain);
  return Generaliser(std::move(region), facts).run();
}

}  // namespace wf
