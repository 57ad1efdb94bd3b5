// The first half of building a region: finds its axes, and every map under which each value is
// needed, from the results back.
#pragma once

#include <variant>
#include <vector>

#include "core/region/build.h"
#include "core/region/views.h"

namespace wf {

// A value under one map.
struct Use {
  static constexpr int kUnwanted = -1;
  IndexMap map;
  // For each operand whose elements it reads, which of its uses that is. A reduction over nothing
  // has none.
  std::vector<int> operands;
  Index folded;   // of a reduction or a scan: mentions exactly the axes that it folds over
  Guard present;  // of a Put: where a value arrives. Of a scan: where its operand has begun
  bool expanded = false;
};

struct MappedValue {
  ValueId id;
  Source source;
  std::vector<Use> uses;
};

// An index variable that stands for a use of an int64 value, clamped to the variable's range.
struct MappedLookup {
  Index variable;
  ValueId value;
  int use;
  int64_t scale;  // that the value is a multiple of, and is divided by first
  Index along;    // mentions exactly the axes that it varies along
};

struct MappedStore {
  ValueId value;
  int use;
  IndexMap destination;
};

struct Mapping {
  std::vector<Axis> axes;
  std::vector<MappedValue> values;  // by rising id
  std::vector<MappedLookup> lookups;
  std::vector<MappedStore> stores;  // for each result

  // Among `values`, where it must be.
  size_t position_of(ValueId value) const;
  const Use& use_of(ValueId value, int use) const { return values[position_of(value)].uses[use]; }
  bool mentions_lookup(const Coordinates& coordinates) const;
  // These see through lookups.
  AxisSet axes_of(const Index& index) const;
  AxisSet axes_of(std::span<const Index> indices) const;
};

std::variant<Mapping, Refusal> map_subgraph(const Subgraph& subgraph);

}  // namespace wf
