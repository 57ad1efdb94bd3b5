// The tile statements of reductions and scans, within one tile or from step to step of a loop.
#pragma once

#include "core/region/moments.h"
#include "core/schedule/tile_builder.h"

namespace wf {

// The elements of one tile that a fold takes.
struct FoldShape {
  DType dtype;
  Layout layout;
  Layout folded;  // some of its digits
  Layout serial;  // those of them that a loop folds in each step; the rest wait for its end
  Guard inside;   // whether an element lies before the ends of the folded axes
};

// The same elements, along every digit of `layout`.
BufferId spread(TileBuilder& builder, BufferId tile, const Layout& layout);

// The tile in the fold's shape, with the identity past the ends.
BufferId masked(TileBuilder& builder, const FoldShape& shape, Op op, BufferId tile);

// What each thread has folded in the steps of the open loop so far.
class RunningFold {
 public:
  RunningFold(TileBuilder& builder, FoldShape shape, Op op);

  void take(BufferId tile) const { take_masked(masked(*builder_, shape_, op_, tile)); }
  void take_masked(BufferId tile) const;
  // For a sum. Both tiles are 0 past the ends.
  void take_products(BufferId a, BufferId b) const { builder_->emit(Mma{total_, a, b}); }
  BufferId total() const { return total_; }
  const FoldShape& shape() const { return shape_; }

 private:
  TileBuilder* builder_;
  FoldShape shape_;
  Op op_;
  BufferId total_;
};

// Likewise a moment, which each thread sums about a centre that follows its own elements.
class RunningMoment {
 public:
  // The mask, if there is one, varies along the digits of `mask_layout`.
  RunningMoment(TileBuilder& builder, const FoldShape& shape, const Moment& moment,
                const Layout& mask_layout);

  void take(BufferId x, std::optional<BufferId> mask) const;
  // After the loop: each thread's sum about the true centre.
  BufferId about(BufferId centre) const;

 private:
  // Each finds the centre that includes a step's elements, and moves the sum so far to it.
  BufferId follow_maximum(BufferId x, std::optional<BufferId> mask) const;
  BufferId follow_mean(BufferId x, std::optional<BufferId> mask) const;

  void take_each(const RunningFold& fold, Op op, std::optional<BufferId> mask,
                 const std::function<LocalId(MapBody&)>& element) const;
  BufferId per_thread_tile(const char* name, const TileBuilder::Formula& formula) const;
  MomentWriter writer(MapBody& body) const;
  LocalId write_centre(MapBody& body) const;
  TileBuilder::Formula moving(BufferId count, BufferId excess, BufferId to) const;

  TileBuilder* builder_;
  Moment moment_;
  // The maximum, or else the excess: the sum of x - centre. That would be 0 if the centre were the
  // exact mean, and to take it for 0 would add an error in every step.
  RunningFold leader_;
  RunningFold count_;
  RunningFold sum_;
  BufferId centre_;
};

// The fold of `tile` up to each element. If `carries`, earlier steps of the open loop come first.
BufferId scan(TileBuilder& builder, const FoldShape& shape, Op op, BufferId tile, bool carries);

}  // namespace wf
