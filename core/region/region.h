// What one launch computes: scalar nodes over one set of axes, with every view composed into the
// addresses of its loads and stores.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/region/expression.h"

namespace wf {

using NodeId = int;

// Bit i stands for the region's axis i.
using AxisSet = uint64_t;
constexpr AxisSet axis_bit(size_t axis) { return AxisSet{1} << axis; }

struct Axis {
  Index variable;
  Index extent;  // at least 2
};

struct Tensor {
  static constexpr int kMostAlignment = 16;
  DType dtype;
  int alignment;  // of element 0, in bytes
};

// An element for each point of the region. Where the guard fails, memory is not touched.
struct Access {
  int tensor;
  Index address;  // in elements from element 0
  Guard guard;
  bool operator==(const Access&) const = default;
};

// Gives 0 where its guard fails.
struct Load {
  Access access;
  bool operator==(const Load&) const = default;
};

// Folds `operand` with the elementwise `op` over `axes`.
struct Reduction {
  Op op;
  NodeId operand;
  AxisSet axes;
  bool operator==(const Reduction&) const = default;
};

// Folds `operand` with the elementwise `op` up to each point along the one axis in `axes`.
struct Scan {
  Op op;
  NodeId operand;
  AxisSet axes;
  bool operator==(const Scan&) const = default;
};

struct RegionNode {
  DType dtype;
  std::variant<Literal, ScalarArgument, Test, IndexValue, Apply, Load, Reduction, Scan> value;
  bool operator==(const RegionNode&) const = default;
};

// Happens once for each point of `axes`.
struct Store {
  Access access;
  NodeId value;
  AxisSet axes;
  Combine combine = Combine::Replace;
};

// An index variable whose value is that of an int64 node, which lies in the variable's range.
struct Lookup {
  Index variable;
  NodeId node;
  AxisSet axes;  // that it varies along
};

// How a region's folds take their terms. Unless it is Free, they all run along one axis, in an
// order that depends on its length alone (see fixed_order.h).
enum class FoldOrder {
  Free,
  Lanes,     // side by side, along the fastest axis
  Serial,    // one after another
  Products,  // likewise, as the sums of a matrix product, which are never split
};

// A region is first built with every size a constant. Its canonical form (see facts.h) has the
// variables `sizes` in their place, so that many shapes share it.
struct Region {
  std::vector<Axis> axes;  // slowest first
  std::vector<Tensor> tensors;
  std::vector<DType> scalars;
  std::vector<Index> sizes;
  DType index_dtype = DType::I32;
  std::vector<RegionNode> nodes;  // each after its operands, and after its lookups' nodes
  std::vector<Lookup> lookups;
  std::vector<Store> stores;
  FoldOrder order = FoldOrder::Free;
  // Of a canonical region whose rows are skewed: the access whose vectors start at their
  // boundaries.
  std::optional<Access> anchor;

  AxisSet all_axes() const { return axis_bit(axes.size()) - 1; }
  // These see through lookups.
  AxisSet axes_of(const Index& index) const;
  AxisSet axes_of(const Guard& guard) const;
  AxisSet fastest_axis() const { return axes.empty() ? 0 : axis_bit(axes.size() - 1); }
  // Whether no axis outside the set is faster than one in it.
  bool are_fastest(AxisSet set) const { return std::has_single_bit(all_axes() - set + 1); }
  std::vector<Axis> axes_in(AxisSet set) const;
  Index points(AxisSet set) const;
  // Each axis of the set, from a position that counts through them in row-major order.
  Substitution coordinates(AxisSet set, const Index& position) const;

  std::vector<const Lookup*> lookups_in(const Access& access) const;
  std::vector<const Lookup*> lookups_in(const RegionNode& node) const;
  // The node's operands, and its lookups' nodes.
  std::vector<NodeId> needs_of(const RegionNode& node) const;

  std::vector<const Access*> loads() const;
  bool reads(int tensor) const;
  // For constant sizes: how many bytes of different elements an access touches, at most, and the
  // stores and loads in falling order of that.
  int64_t bytes(const Access& access) const;
  std::vector<const Access*> accesses() const;

  // The different sets of axes that reductions and scans fold over, smallest first.
  std::vector<AxisSet> reduced_sets() const;
};

// By how many elements a tensor's element 0 lies past a multiple of `vector`, but for whole
// vectors: 0 if its alignment says so, and else a variable.
Index lead_of(const Region& region, int tensor, int vector);

// By how many elements the access's row, along the fastest axis, starts past a multiple of
// `vector`.
Index skew_of(const Region& region, const Access& access, int vector);

// The nodes that `node` reads.
std::vector<NodeId> operands_of(const RegionNode& node);
// A reduction or a scan.
bool is_fold(const RegionNode& node);
// The axes that it folds or scans; none, if it is no fold.
AxisSet folded_by(const RegionNode& node);

// Both reach every address, every IndexValue and every index that a guard compares.
void for_each_index(const Region& region, const std::function<void(const Index&)>& visit);
void transform_indices(Region& region, const std::function<Index(const Index&)>& change);

// Two regions with the same text compute the same thing.
std::string to_string(const Region& region);

}  // namespace wf
