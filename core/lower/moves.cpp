#include "core/lower/moves.h"

#include <algorithm>
#include <numeric>

#include "core/kernel/vector_width.h"
#include "core/lower/blocks.h"
#include "core/lower/guards.h"
#include "core/lower/thread_view.h"

namespace wf {
namespace {

constexpr int kCacheLineBytes = 64;

// A Copy as one thread sees it, in terms of its register digits.
struct Transfer {
  BufferId tile;
  BufferId memory;
  bool loads;
  Index position;  // in the tile's registers
  Index address;
  Guard guard;
  Combine combine;
  std::optional<Mbarrier> counts_on;
  std::optional<Index> peer;

  Transfer with(const Substitution& change) const {
    Transfer changed = *this;
    changed.position = substitute(position, change);
    changed.address = substitute(address, change);
    changed.guard = substitute(guard, change);
    return changed;
  }

  Block move(int count) const {
    return {loads ? Move{tile, position, memory, address, count}
                  : Move{memory, address, tile, position, count, combine, peer, counts_on}};
  }

  Block cleared(int count) const { return loads ? Block{Clear{tile, position, count}} : Block{}; }

  Block guarded_move(int count) const { return only_if(guard, move(count), cleared(count)); }
};

// Moves `width` elements from where `digit` is `first`. A vector that its guard cuts goes one by
// one, unless it lies wholly outside.
Block move_vector(const Transfer& whole, const Index& digit, const Index& first, int width) {
  const Index element = Index::counter("element", width);
  const Transfer each = whole.with({{digit, first + element}});
  const Transfer start = each.with({{element, 0}});
  if (!each.guard.mentions(element)) return start.guarded_move(width);
  Block singly = only_if(anywhere(each.guard, element), repeat(element, each.guarded_move(1)),
                         start.cleared(width));
  const std::optional<Guard> uncut = throughout(each.guard, element);
  return uncut ? only_if(*uncut, start.move(width), std::move(singly)) : singly;
}

Block move_vectors(const Transfer& whole, const Index& digit, int width) {
  const int64_t size = digit.range().high + 1;
  if (width == size) return move_vector(whole, digit, 0, width);
  const Index piece = Index::counter("piece", size / width);
  return repeat(piece, move_vector(whole, digit, piece * width, width));
}

// The most elements that one access can move as `digit` counts up.
int width_along(const Index& digit, const Index& address, const Buffer& memory) {
  const int64_t size = digit.range().high + 1;
  auto width = static_cast<int>(std::gcd(size, kMaxAccessBytes / size_of(memory.dtype)));
  for (; width > 1; width /= 2) {
    const Index element = Index::counter("element", width);
    const Index first = Index::counter("piece", size / width) * width;
    const Index each = substitute(address, {{digit, first + element}}) + memory.lead.value_or(0);
    const int alignment = memory.lead ? kMaxAccessBytes : memory.alignment;
    if (vector_width(each, element, memory.dtype, alignment) == width) break;
  }
  return width;
}

// The same transfer, with one `number` that counts through all the registers.
Transfer flattened(const Transfer& transfer, const Layout& registers, const Index& number) {
  Substitution digits;
  int64_t weight = 1;
  for (const Digit& digit : registers.digits) {
    digits.emplace_back(digit.variable, number / weight % digit.size);
    weight *= digit.size;
  }
  Transfer flat = transfer.with(digits);
  flat.position = number;
  return flat;
}

// Vectors run along the fastest register digit, or on through the slower ones if that widens them.
Block move_registers(const Kernel& kernel, const Copy& copy, const Transfer& transfer, Block body) {
  Layout registers = registers_of(kernel.buffers[transfer.tile].layout);
  const Buffer& memory = kernel.buffers[transfer.memory];
  const bool singly = registers.digits.empty() || copy.combine != Combine::Replace ||
                      binds_along(kernel, copy, registers.digits[0]);
  const int width =
      singly ? 1 : width_along(registers.digits[0].variable, transfer.address, memory);

  if (!singly && registers.digits.size() > 1 && copy.bindings.empty() && transfer.guard.always()) {
    const Index number = Index::counter("number", registers.size());
    const Transfer flat = flattened(transfer, registers, number);
    const int flat_width = width_along(number, flat.address, memory);
    if (flat_width > width) return move_vectors(flat, number, flat_width);
  }
  if (width == 1) {
    append(body, transfer.guarded_move(1));
  } else {
    append(body, move_vectors(transfer, registers.digits[0].variable, width));
    registers.digits.erase(registers.digits.begin());
  }
  return for_each_register(registers, std::move(body));
}

// One for each cache line of a vector that lies along memory.
Block prefetches(const Kernel& kernel, const Copy& copy, const Transfer& transfer,
                 const Digit& lanes) {
  Block block;
  if (!copy.lookahead || transfer.address.coefficient(lanes.variable) != 1) return block;
  const int in_line = kCacheLineBytes / size_of(kernel.buffers[transfer.memory].dtype);
  for (int64_t lane = 0; lane < lanes.size; lane += in_line) {
    const Index index = substitute(transfer.address, {{lanes.variable, lane}});
    block.emplace_back(Prefetch{transfer.memory, index, copy.lookahead});
  }
  return block;
}

// The lanes of one vector. Unless the guard cuts it, they follow `all` with no test among them.
Block move_lanes(const Transfer& transfer, const Index& lane, Block all) {
  append(all, repeat(lane, transfer.move(1)));
  if (!transfer.guard.mentions(lane)) {
    const Block cleared = repeat(lane, {Clear{transfer.tile, transfer.position, 1}});
    return only_if(transfer.guard, all, transfer.loads ? cleared : Block{});
  }
  Block singly = repeat(lane, transfer.guarded_move(1));
  const std::optional<Guard> uncut = throughout(transfer.guard, lane);
  return uncut ? only_if(*uncut, all, std::move(singly)) : singly;
}

// On a CPU the C++ compiler makes the vectors. The innermost loop runs along memory if any can,
// since the tile is in the cache whichever way it is walked.
Block move_in_loops(const Kernel& kernel, const Copy& copy, const Transfer& transfer, Block body) {
  Layout outer = kernel.buffers[transfer.tile].layout;
  auto lanes = std::ranges::find_if(outer.digits, [&](const Digit& digit) {
    return std::abs(transfer.address.coefficient(digit.variable)) == 1;
  });
  if (lanes == outer.digits.end()) lanes = outer.digits.begin();
  if (outer.digits.empty() || binds_along(kernel, copy, *lanes)) {
    append(body, transfer.guarded_move(1));
  } else {
    append(body, move_lanes(transfer, lanes->variable, prefetches(kernel, copy, transfer, *lanes)));
    outer.digits.erase(lanes);
  }
  return for_each_register(outer, std::move(body));
}

}  // namespace

bool binds_along(const Kernel& kernel, const Copy& copy, const Digit& digit) {
  return std::ranges::any_of(copy.bindings, [&](const Binding& binding) {
    return kernel.buffers[binding.tile].layout.has(digit);
  });
}

Block moves_of(const Kernel& kernel, const Team& team, const Copy& copy,
               const Substitution& coordinates, Block lookups) {
  const BufferId tile = tile_of(kernel, copy);
  const Layout& layout = kernel.buffers[tile].layout;
  const bool loads = tile == copy.to;
  Transfer transfer{tile,
                    loads ? copy.from : copy.to,
                    loads,
                    layout.register_number(),
                    substitute(copy.address, coordinates),
                    substitute(copy.guard, coordinates),
                    copy.combine,
                    copy.counts_on};
  if (kernel.is_for_cpu()) return move_in_loops(kernel, copy, transfer, std::move(lookups));
  const auto moves = [&] { return move_registers(kernel, copy, transfer, std::move(lookups)); };
  if (loads || kernel.buffers[copy.to].sharing == Sharing::Private) return moves();

  const Replicas replicas = replicas_of(team, layout);
  if (copy.to_cluster) {
    // Each replica serves another block, so that one instruction usually reaches them all.
    const int64_t turns = ceil_div(kernel.cluster, replicas.count);
    const Index turn = Index::counter("peer_turn", turns);
    transfer.peer = turns == 1 ? replicas.number : replicas.number + turn * replicas.count;
    Block push = only_if(Guard::less(*transfer.peer, kernel.cluster), moves());
    return turns == 1 ? push : repeat(turn, std::move(push));
  }
  const bool every_rank =
      kernel.buffers[copy.to].space == Space::Shared || layout.count(Unit::Block) > 1;
  return only_if(every_rank ? replicas.is_first : replicas.is_first & Guard::less(kernel.rank(), 1),
                 moves());
}

}  // namespace wf
