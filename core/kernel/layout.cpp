#include "core/kernel/layout.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/error.h"
#include "core/position_in.h"

namespace wf {
namespace {

void add_digit(Layout& layout, const Index& axis, int64_t size, Unit unit) {
  if (size == 1) return;
  const auto place = std::ranges::count(layout.digits, axis, &Digit::axis);
  const Index variable = Index::counter(text("{}{}", axis.name(), place), size);
  const int64_t stride = unit == Unit::Register ? 0 : layout.count(unit);
  layout.digits.push_back({axis, variable, size, unit, stride});
}

std::string digit_text(const Digit& digit) {
  constexpr std::array kUnits = {"registers", "lanes", "warps", "blocks"};
  return text("{} {}", digit.size, kUnits.at(static_cast<size_t>(digit.unit)));
}

}  // namespace

void Layout::add_registers(const Index& axis, int64_t size) {
  add_digit(*this, axis, size, Unit::Register);
}

void Layout::add_threads(const Index& axis, int64_t size) {
  const int64_t free_lanes = kWarpSize / count(Unit::Lane);
  const int64_t lanes = std::gcd(size, free_lanes);
  if (lanes != size && lanes != free_lanes) {
    fail(ErrorCode::Internal, "layout: {} more threads split a warp of {}", size, to_string(*this));
  }
  add_digit(*this, axis, lanes, Unit::Lane);
  add_digit(*this, axis, size / lanes, Unit::Warp);
}

void Layout::add_blocks(const Index& axis, int64_t size) {
  if (size > 1 && count(Unit::Block) > 1) {
    fail(ErrorCode::Internal, "layout: {} already spans its cluster", to_string(*this));
  }
  add_digit(*this, axis, size, Unit::Block);
}

bool Layout::has(const Digit& digit) const {
  return std::ranges::find(digits, digit) != digits.end();
}

int64_t Layout::size() const {
  int64_t product = 1;
  for (const Digit& digit : digits) product *= digit.size;
  return product;
}

int64_t Layout::count(Unit unit) const {
  return keep([&](const Digit& digit) { return digit.unit == unit; }).size();
}

int64_t Layout::extent(const Index& axis) const {
  return keep([&](const Digit& digit) { return digit.axis == axis; }).size();
}

Index Layout::coordinate(const Index& axis) const {
  return keep([&](const Digit& digit) { return digit.axis == axis; }).number();
}

Index Layout::register_number() const {
  return keep([](const Digit& digit) { return digit.unit == Unit::Register; }).number();
}

Index Layout::number() const {
  Index number = 0;
  int64_t weight = 1;
  for (const Digit& digit : digits) {
    number = number + digit.variable * weight;
    weight *= digit.size;
  }
  return number;
}

std::vector<Index> Layout::axes() const {
  std::vector<Index> axes;
  for (const Digit& digit : digits) position_in(axes, digit.axis);
  return axes;
}

std::string to_string(const Layout& layout) {
  const auto axis_text = [&](const Index& axis) {
    const Layout own = layout.keep([&](const Digit& digit) { return digit.axis == axis; });
    return axis.name() + ": " + join(own.digits, ", ", digit_text);
  };
  return "{" + join(layout.axes(), "; ", axis_text) + "}";
}

}  // namespace wf
