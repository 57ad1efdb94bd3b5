#include "core/schedule/tile_builder.h"

#include <algorithm>

namespace wf {

LocalId MapBody::let(DType dtype, Expression value) {
  map_.body.push_back({next_local_, dtype, std::move(value)});
  return next_local_++;
}

LocalId MapBody::apply(Op op, std::vector<LocalId> operands) {
  return let(kernel_.buffers[map_.tile].dtype, Apply{op, std::move(operands)});
}

void MapBody::bind(Binding binding) {
  if (std::ranges::count(map_.bindings, binding.variable, &Binding::variable) > 0) return;
  map_.bindings.push_back(std::move(binding));
}

void TileBuilder::emit(Statement statement) {
  (loop_ ? loop_->body : kernel_.body).push_back(std::move(statement));
}

BufferId TileBuilder::compute(std::string name, DType dtype, Layout layout,
                              const Formula& formula) {
  const BufferId tile = kernel_.add_tile(std::move(name), dtype, std::move(layout));
  assign(tile, formula);
  return tile;
}

BufferId TileBuilder::prepare(std::string name, DType dtype, Layout layout,
                              const Formula& formula) {
  const BufferId tile = kernel_.add_tile(std::move(name), dtype, std::move(layout));
  kernel_.body.emplace_back(map_for(tile, formula));
  return tile;
}

void TileBuilder::close_loop() { kernel_.body.emplace_back(*std::exchange(loop_, std::nullopt)); }

Map TileBuilder::map_for(BufferId tile, const Formula& formula) {
  Map map{tile};
  MapBody body(kernel_, map, next_local_);
  formula(body);
  return map;
}

}  // namespace wf
