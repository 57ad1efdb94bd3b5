// Writing at indices that are data.
#include <algorithm>

#include "core/graph/builder.h"
#include "core/graph/positions.h"

namespace wf {
namespace {

using enum Op;

// Where a Put's values go. The axes with a step of 0 are the listed ones: only values that differ
// in nothing but their coordinates on those can be bound for one place.
struct Places {
  std::vector<ValueId> starts;
  std::vector<int64_t> steps;

  // Each value to its own coordinates, except for a start and a step on one axis.
  static Places along(Expansion& ex, int64_t rank, int64_t axis, ValueId start, int64_t step) {
    Places places{std::vector(rank, ex.integer(0)), std::vector<int64_t>(rank, 1)};
    places.starts[axis] = start;
    places.steps[axis] = step;
    return places;
  }

  std::vector<int64_t> listed_axes() const {
    std::vector<int64_t> axes;
    for (int64_t axis = 0; axis < std::ssize(steps); ++axis) {
      if (steps[axis] == 0) axes.push_back(axis);
    }
    return axes;
  }
};

ValueId put(Expansion& ex, ValueId x, ValueId values, Places places, Combine combine) {
  places.starts.insert(places.starts.begin(), {x, values});
  places.steps.insert(places.steps.begin(), static_cast<int64_t>(combine));
  return ex.arrange(Put, std::move(places.starts), std::move(places.steps));
}

// How many elements of its axis a run of `length` values spans, with the sign of its step.
ValueId reach_of(Expansion& ex, ValueId length, int64_t step) {
  const ValueId zero = ex.integer(0);
  const ValueId gaps =
      ex.apply(Multiply, {ex.apply(Subtract, {length, ex.integer(1)}), ex.integer(step)});
  const ValueId reach = ex.apply(Add, {gaps, ex.integer(step < 0 ? -1 : 1)});
  return ex.apply(Where, {ex.apply(Equal, {length, zero}), zero, reach});
}

// The position of the first of `values` along one axis of x.
ValueId first_of(Expansion& ex, ValueId x, ValueId values, int64_t axis, ValueId start,
                 int64_t step, OutOfRange mode) {
  const ValueId one = ex.integer(1);
  const ValueId size = ex.dim(x, axis);
  const ValueId reach = step == 0 ? one : reach_of(ex, ex.dim(values, axis), step);
  if (step != 0) ex.checked_single(start, "the start of a slice");
  const ValueId first = to_positions(ex, start, size, reach, mode);
  if (mode != OutOfRange::Clamp) return first;
  const ValueId low = step < 0 ? ex.apply(BitwiseInvert, {reach}) : ex.integer(0);
  const ValueId high = ex.apply(Subtract, {size, step < 0 ? one : reach});
  return ex.apply(Minimum, {ex.apply(Maximum, {first, low}), high});
}

// Finds the last of the values that are bound for each place. They bid for it with their order, in
// a table that is touched only at those places, so the work does not grow with x.
class Election {
 public:
  Election(Expansion& ex, ValueId x, ValueId values, const Places& places)
      : ex_(ex), x_(x), places_(places), listed_(places.listed_axes()), count_(ex.integer(1)) {
    list_shape_.assign(ex.rank(x), count_);
    for (const int64_t axis : listed_) {
      list_shape_[axis] = ex.dim(values, axis);
      count_ = ex.apply(Multiply, {count_, list_shape_[axis]});
    }
  }

  // Whether fixed sizes show that no two values can meet.
  bool needless() const { return ex_.known(count_) && ex_.known(count_)->as_int() <= 1; }

  void hold() {
    order_ = ex_.resize(Reshape, ex_.iota(count_), list_shape_);
    const ValueId nobody = ex_.integer(-1);
    ValueId inside = ex_.constant(DType::Bool, 1);
    ValueId place = ex_.integer(0);
    ValueId place_count = ex_.integer(1);
    for (const int64_t axis : listed_) {
      const ValueId size = ex_.dim(x_, axis);
      inside = ex_.apply(BitwiseAnd, {inside, lie_inside(ex_, places_.starts[axis], size)});
      place = ex_.apply(Add, {ex_.apply(Multiply, {place, size}), places_.starts[axis]});
      place_count = ex_.apply(Multiply, {place_count, size});
    }
    // Those out of range share one more place, which nobody wins.
    place = ex_.apply(Where, {inside, place, place_count});
    const ValueId bids = ex_.apply(Where, {inside, order_, nobody});

    Places seats = Places::along(ex_, ex_.rank(x_), listed_[0], place, 0);
    std::vector<ValueId> sizes = ex_.dims(bids);
    const ValueId blanks = ex_.resize(BroadcastTo, nobody, sizes);
    for (const int64_t axis : listed_) {
      seats.steps[axis] = 0;
      sizes[axis] = ex_.integer(1);
    }
    sizes[listed_[0]] = ex_.apply(Add, {place_count, ex_.integer(1)});
    ValueId table = ex_.add({.op = Empty, .dtype = DType::I64, .operands = std::move(sizes)});
    table = put(ex_, table, blanks, seats, Combine::Mark);
    table = put(ex_, table, bids, seats, Combine::Max);
    winners_ = ex_.arrange(Gather, {table, place}, {listed_[0]});
  }

  // For each value, the order of the one that won its place, or -1 if it is out of range.
  ValueId winners() const { return winners_; }

  // A choice that sizes settle when a call is planned, so a list of one pays for no table.
  ValueId unless_alone(ValueId elected, ValueId alone) {
    return ex_.apply(Where, {ex_.apply(Equal, {count_, ex_.integer(1)}), alone, elected});
  }

  // The losers are sent out of range.
  Places places_of_winners() {
    Places places = places_;
    ValueId& start = places.starts[listed_[0]];
    const ValueId won = ex_.apply(Equal, {winners_, order_});
    start = unless_alone(ex_.apply(Where, {won, start, ex_.integer(-1)}), start);
    return places;
  }

 private:
  Expansion& ex_;
  ValueId x_;
  Places places_;
  std::vector<int64_t> listed_;
  ValueId count_;  // of the values in one list
  std::vector<ValueId> list_shape_;
  ValueId order_ = 0;
  ValueId winners_ = 0;
};

ValueId replace(Expansion& ex, ValueId x, ValueId values, const Places& places, bool unique) {
  // This one comes first in any case, so that its shape rule is the one that users see.
  const ValueId direct = put(ex, x, values, places, Combine::Replace);
  Election election(ex, x, values, places);
  if (unique || election.needless()) return direct;
  election.hold();
  return put(ex, x, values, election.places_of_winners(), Combine::Replace);
}

// A narrow dtype has no atomics, and would round at every step. So the values for one place are
// summed in a wide dtype where the winner stands, and it alone adds the sum to x.
ValueId add_narrow(Expansion& ex, ValueId x, ValueId values, const Places& places, int64_t axis) {
  const DType dtype = ex.dtype(x);
  const DType wide = is_float(dtype) ? DType::F32 : DType::I32;
  const auto with = [&](ValueId sums, const Places& where) {
    const ValueId old = ex.convert(ex.arrange(Gather, {x, places.starts[axis]}, {axis}), wide);
    return put(ex, x, ex.convert(ex.apply(Add, {old, sums}), dtype), where, Combine::Replace);
  };
  const ValueId terms = ex.convert(values, wide);
  const ValueId direct = with(terms, places);
  Election election(ex, x, values, places);
  if (election.needless()) return direct;
  election.hold();
  const ValueId zeros = ex.resize(BroadcastTo, ex.constant(wide, -0.0), ex.dims(values));
  const Places at_winners = Places::along(ex, ex.rank(x), axis, election.winners(), 0);
  const ValueId sums = put(ex, zeros, terms, at_winners, Combine::Add);
  return with(election.unless_alone(sums, terms), election.places_of_winners());
}

// The values in x's dtype and shape, but for `length` along one axis.
ValueId spread_along(Expansion& ex, ValueId values, ValueId x, int64_t axis, ValueId length) {
  std::vector<ValueId> sizes = ex.dims(x);
  sizes[axis] = length;
  return ex.resize(BroadcastTo, ex.convert(values, ex.dtype(x)), std::move(sizes));
}

// The values and places of a Scatter or a ScatterAdd.
std::pair<ValueId, Places> list_along(Expansion& ex, ValueId x, ValueId indices, ValueId values,
                                      int64_t axis, OutOfRange mode) {
  const int64_t rank = ex.rank(indices);
  if (rank > 1 && rank != ex.rank(x)) {
    ex.refuse(ErrorCode::Shape,
              "indices of shape {} must have the rank of shape {}, or rank 1 or 0",
              shape_text(ex[indices].shape), shape_text(ex[x].shape));
  }
  const ValueId length = rank == 0 ? ex.integer(1) : ex.dim(indices, rank == 1 ? 0 : axis);
  const ValueId spread = spread_along(ex, values, x, axis, length);
  ValueId positions = first_of(ex, x, spread, axis, indices, 0, mode);
  if (rank == 1) positions = align_with(ex, positions, x, axis);
  return {spread, Places::along(ex, ex.rank(x), axis, positions, 0)};
}

void check_same_rank(const Expansion& ex, ValueId x, ValueId values) {
  if (ex.rank(values) == ex.rank(x)) return;
  ex.refuse(ErrorCode::Shape,
            "shape {} and values of shape {} differ in rank; add axes with expand_dims",
            shape_text(ex[x].shape), shape_text(ex[values].shape));
}

}  // namespace

ValueId GraphBuilder::update_slice(ValueId x, ValueId values, int64_t axis, ValueId start,
                                   OutOfRange mode) {
  Expansion ex(draft_, UpdateSlice);
  const int64_t along = ex.axis(axis, ex.rank(x));
  check_same_rank(ex, x, values);
  const ValueId spread = spread_along(ex, values, x, along, ex.dim(values, along));
  const ValueId first = first_of(ex, x, spread, along, start, 1, mode);
  return put(ex, x, spread, Places::along(ex, ex.rank(x), along, first, 1), Combine::Replace);
}

ValueId GraphBuilder::scatter(ValueId x, ValueId indices, ValueId values, int64_t axis, bool unique,
                              OutOfRange mode) {
  Expansion ex(draft_, Scatter);
  const auto [spread, places] = list_along(ex, x, indices, values, ex.axis(axis, ex.rank(x)), mode);
  return replace(ex, x, spread, places, unique);
}

ValueId GraphBuilder::scatter_add(ValueId x, ValueId indices, ValueId values, int64_t axis,
                                  OutOfRange mode) {
  Expansion ex(draft_, ScatterAdd);
  const int64_t along = ex.axis(axis, ex.rank(x));
  const auto [spread, places] = list_along(ex, x, indices, values, along, mode);
  if (size_of(ex.dtype(x)) < 4) return add_narrow(ex, x, spread, places, along);
  return put(ex, x, spread, places, Combine::Add);
}

ValueId GraphBuilder::assign(ValueId x, ValueId values, const std::vector<ValueId>& starts,
                             const std::vector<int64_t>& steps, bool unique, OutOfRange mode) {
  Expansion ex(draft_, Assign);
  const int64_t rank = ex.rank(x);
  if (std::ssize(starts) != rank || std::ssize(steps) != rank) {
    ex.refuse(ErrorCode::Shape, "shape {} needs a start and a step for each of its {} axes, not {}",
              shape_text(ex[x].shape), rank, starts.size());
  }
  check_same_rank(ex, x, values);
  const ValueId converted = ex.convert(values, ex.dtype(x));
  Places places{starts, steps};
  for (int64_t axis = 0; axis < rank; ++axis) {
    // A longer step fits no axis either, and this one cannot overflow.
    int64_t& step = places.steps[axis];
    step = std::clamp(step, -kElementLimit, kElementLimit);
    places.starts[axis] = first_of(ex, x, converted, axis, starts[axis], step, mode);
  }
  return replace(ex, x, converted, places, unique);
}

}  // namespace wf
