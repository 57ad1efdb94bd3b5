#include "core/schedule/tile_folds.h"

#include <array>

namespace wf {
namespace {

using Element = std::function<LocalId(MapBody&)>;

BufferId masked(TileBuilder& builder, const FoldShape& shape, Op op, std::optional<BufferId> mask,
                const Element& element) {
  return builder.compute("masked", shape.dtype, shape.layout, [&](MapBody& body) {
    LocalId value = element(body);
    const auto only_if = [&](LocalId test) {
      value = body.apply(Op::Where, {test, value, body.literal(identity_of(op, shape.dtype))});
    };
    if (mask) only_if(body.element(*mask));
    if (!shape.inside.always()) only_if(body.let(DType::Bool, Test{shape.inside}));
  });
}

BufferId start_total(TileBuilder& builder, DType dtype, Op op, Layout layout) {
  return builder.prepare("total", dtype, std::move(layout),
                         [&](MapBody& body) { body.literal(identity_of(op, dtype)); });
}

// Folds the tiles into `to`, element by element and in order.
void combine(TileBuilder& builder, BufferId to, Op op, const std::vector<BufferId>& tiles) {
  builder.assign(to, [&](MapBody& body) {
    LocalId value = body.element(tiles[0]);
    for (const BufferId tile : std::span(tiles).subspan(1)) {
      value = body.apply(op, {value, body.element(tile)});
    }
  });
}

Layout per_thread(const FoldShape& shape) {
  return shape.layout.keep([&](const Digit& digit) { return !shape.serial.has(digit); });
}

FoldShape shape_of_count(FoldShape shape, const Layout& mask) {
  shape.layout = shape.layout.keep([&](const Digit& digit) {
    return shape.folded.has(digit) || mask.has(digit) || shape.inside.mentions(digit.axis);
  });
  return shape;
}

}  // namespace

BufferId spread(TileBuilder& builder, BufferId tile, const Layout& layout) {
  if (builder.layout_of(tile) == layout) return tile;
  return builder.compute("spread", builder.dtype_of(tile), layout,
                         [&](MapBody& body) { body.element(tile); });
}

BufferId masked(TileBuilder& builder, const FoldShape& shape, Op op, BufferId tile) {
  if (shape.inside.always()) return spread(builder, tile, shape.layout);
  return masked(builder, shape, op, {}, [&](MapBody& body) { return body.element(tile); });
}

RunningFold::RunningFold(TileBuilder& builder, FoldShape shape, Op op)
    : builder_(&builder),
      shape_(std::move(shape)),
      op_(op),
      total_(start_total(builder, shape_.dtype, op, per_thread(shape_))) {}

void RunningFold::take_masked(BufferId tile) const {
  if (builder_->layout_of(total_) != shape_.layout) {
    const BufferId step = builder_->kernel().add_tile("step", shape_.dtype, per_thread(shape_));
    builder_->emit(Reduce{{{step, std::exchange(tile, step), op_}}});
  }
  combine(*builder_, total_, op_, {total_, tile});
}

RunningMoment::RunningMoment(TileBuilder& builder, const FoldShape& shape, const Moment& moment,
                             const Layout& mask_layout)
    : builder_(&builder),
      moment_(moment),
      leader_(builder, shape, moment.leader()),
      count_(builder, shape_of_count(shape, mask_layout), Op::Add),
      sum_(builder, shape, Op::Add),
      centre_(builder.prepare("centre", shape.dtype, per_thread(shape),
                              [&](MapBody& body) { write_centre(body); })) {}

void RunningMoment::take(BufferId x, std::optional<BufferId> mask) const {
  const BufferId next = moment_.needs_count() ? follow_mean(x, mask) : follow_maximum(x, mask);
  take_each(sum_, Op::Add, mask, [&](MapBody& body) {
    const LocalId element = body.element(x);
    return writer(body).term(element, body.element(next));
  });
  builder_->assign(centre_, [&](MapBody& body) { body.element(next); });
}

BufferId RunningMoment::about(BufferId centre) const {
  return per_thread_tile("moved", moving(count_.total(), leader_.total(), centre));
}

BufferId RunningMoment::follow_maximum(BufferId x, std::optional<BufferId> mask) const {
  take_each(leader_, Op::Maximum, mask, [&](MapBody& body) { return body.element(x); });
  const BufferId next = per_thread_tile("centre", [&](MapBody& body) { write_centre(body); });
  builder_->assign(sum_.total(), moving(count_.total(), leader_.total(), next));
  return next;
}

BufferId RunningMoment::follow_mean(BufferId x, std::optional<BufferId> mask) const {
  const DType dtype = sum_.shape().dtype;
  const auto copy_of = [&](const char* name, BufferId tile) {
    return builder_->compute(name, dtype, builder_->layout_of(tile),
                             [&](MapBody& body) { body.element(tile); });
  };
  const BufferId earlier_count = copy_of("count", count_.total());
  const BufferId earlier_excess = copy_of("excess", leader_.total());
  take_each(leader_, Op::Add, mask, [&](MapBody& body) {
    return body.apply(Op::Subtract, {body.element(x), body.element(centre_)});
  });
  take_each(count_, Op::Add, mask,
            [&](MapBody& body) { return body.literal(Scalar::from_int(dtype, 1)); });
  const BufferId next = per_thread_tile("centre", [&](MapBody& body) {
    body.apply(Op::Add, {write_centre(body), body.element(centre_)});
  });
  builder_->assign(sum_.total(), moving(earlier_count, earlier_excess, next));
  builder_->assign(leader_.total(), [&](MapBody& body) {
    const LocalId shift = body.apply(Op::Subtract, {body.element(centre_), body.element(next)});
    body.apply(Op::Fma, {body.element(count_.total()), shift, body.element(leader_.total())});
  });
  return next;
}

void RunningMoment::take_each(const RunningFold& fold, Op op, std::optional<BufferId> mask,
                              const std::function<LocalId(MapBody&)>& element) const {
  fold.take_masked(masked(*builder_, fold.shape(), op, mask, element));
}

BufferId RunningMoment::per_thread_tile(const char* name,
                                        const TileBuilder::Formula& formula) const {
  return builder_->compute(name, sum_.shape().dtype, per_thread(sum_.shape()), formula);
}

LocalId RunningMoment::write_centre(MapBody& body) const {
  const LocalId folded = body.element(leader_.total());
  return writer(body).own_centre(folded, body.element(count_.total()));
}

TileBuilder::Formula RunningMoment::moving(BufferId count, BufferId excess, BufferId to) const {
  return [=, this](MapBody& body) {
    const std::array<LocalId, 4> read = {body.element(sum_.total()), body.element(count),
                                         body.element(centre_), body.element(to)};
    const LocalId moved = writer(body).moved(read[0], read[1], read[2], read[3]);
    if (!moment_.needs_count()) return;
    const LocalId shift = body.apply(Op::Subtract, {read[2], read[3]});
    const LocalId once = body.element(excess);
    body.apply(Op::Fma, {body.apply(Op::Add, {once, once}), shift, moved});
  };
}

MomentWriter RunningMoment::writer(MapBody& body) const {
  const DType dtype = sum_.shape().dtype;
  return {moment_, dtype, [&body, dtype](const std::variant<Literal, Apply>& value) {
            return std::visit([&](const auto& kind) { return body.let(dtype, kind); }, value);
          }};
}

// An element's result is itself, after what comes before it in each digit of its position, after
// the steps so far. What lies past the end of the axis comes before nothing that counts.
BufferId scan(TileBuilder& builder, const FoldShape& shape, Op op, BufferId tile, bool carries) {
  Kernel& kernel = builder.kernel();
  BufferId total = spread(builder, tile, shape.layout);
  std::vector<BufferId> parts = {total};
  for (const Digit& digit : shape.folded.digits) {
    const Layout layout = builder.layout_of(total);
    const Layout rest = layout.keep([&](const Digit& other) { return other != digit; });
    const Prefix prefix{kernel.add_tile("before", shape.dtype, layout),
                        kernel.add_tile("whole", shape.dtype, rest), total, op};
    builder.emit(prefix);
    parts.insert(parts.begin(), prefix.to);
    total = prefix.total;
  }
  if (carries) {
    parts.insert(parts.begin(), start_total(builder, shape.dtype, op, builder.layout_of(total)));
  }
  const BufferId scanned = kernel.add_tile("scanned", shape.dtype, shape.layout);
  combine(builder, scanned, op, parts);
  if (carries) combine(builder, parts[0], op, {parts[0], total});
  return scanned;
}

}  // namespace wf
