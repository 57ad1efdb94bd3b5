#include "core/lower/slots.h"

#include <numeric>

namespace wf {
namespace {

Layout share_of_block(const Layout& tile) {
  return tile.keep([](const Digit& digit) { return digit.unit != Unit::Block; });
}

}  // namespace

Index dense_place(const Layout& tile) { return share_of_block(tile).number(); }

int64_t dense_size(const Layout& tile) { return share_of_block(tile).size(); }

// A Block digit is the slowest of its axis.
DenseView dense_view(const Kernel& kernel, const Copy& copy) {
  const Layout& tile = kernel.buffers[copy.to].layout;
  const Layout share = share_of_block(tile);
  DenseView view;
  for (const Index& axis : tile.axes()) {
    const int64_t extent = share.extent(axis);
    Index coordinate = extent < tile.extent(axis) ? kernel.rank() * extent : 0;
    if (extent > 1) {
      coordinate =
          coordinate + view.axes.emplace_back(Index::counter("own_" + axis.name(), extent));
    }
    view.from_tile.emplace_back(axis, coordinate);
  }
  view.address = substitute(copy.address, view.from_tile);
  view.guard = substitute(copy.guard, view.from_tile);
  return view;
}

Index private_place(const Buffer& tile, const Team& team, const Index& number) {
  const int64_t width = std::gcd(tile.size, kMaxAccessBytes / size_of(tile.dtype));
  return number % width + (team.member + number / width * team.size()) * width;
}

}  // namespace wf
