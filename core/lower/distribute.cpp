#include <map>

#include "core/lower/blocks.h"
#include "core/lower/element_writer.h"
#include "core/lower/mmas.h"
#include "core/lower/moves.h"
#include "core/lower/passes.h"
#include "core/lower/simd.h"
#include "core/lower/thread_view.h"
#include "core/match.h"
#include "core/text.h"

namespace wf {
namespace {

class Distributor : ElementWriter {
 public:
  explicit Distributor(Kernel& kernel) : ElementWriter(kernel), team_(whole_block(kernel)) {}

  Block lower(const Block& block) {
    Block result;
    for (const Statement& statement : block) {
      append(result, match(
                         statement.kind(), [&](const Copy& copy) { return lower(copy); },
                         [&](const Map& map) { return lower(map); },
                         [&](const Reduce& reduce) { return lower(reduce); },
                         [&](const Prefix& prefix) { return lower(prefix); },
                         [&](const Mma& mma) { return multiply_in_patches(*this, mma); },
                         [&](const SharedMma& mma) { return mmas_of(*this, team_, mma); },
                         [&](const Roles& roles) { return lower(roles); },
                         [&](const auto&) { return lower_inside(statement); }));
    }
    return result;
  }

 private:
  Block lower_inside(Statement statement) {
    if (std::holds_alternative<Barrier>(statement.kind()) ||
        std::holds_alternative<NamedBarrier>(statement.kind()))
      ++phase_;
    for (Block* inner : inner_blocks(statement)) *inner = lower(*inner);
    return {std::move(statement)};
  }

  Block lower(const Roles& roles) {
    team_ = role_team(kernel(), kWarpGroupSize);
    Block async = lower(roles.async);
    team_ = compute_team(kernel(), kernel().threads() - kWarpGroupSize);
    return {Roles{roles.is_async, std::move(async), lower(roles.compute)}};
  }

  // Defines each bound variable in `block`, under a new name that `coordinates` then leads to.
  void bind(const std::vector<Binding>& bindings, Block& block, Substitution& coordinates) {
    for (const auto& [variable, tile] : bindings) {
      const LocalId value = read(block, tile);
      const Index named = Index::variable(text("{}_{}", variable.name(), value), variable.range());
      block.emplace_back(LetLookup{named, value});
      coordinates.emplace_back(variable, named);
    }
  }

  Block lower(const Copy& copy) {
    const BufferId tile = tile_of(kernel(), copy);
    read_in_phase_.erase(copy.to);
    Substitution coordinates = coordinates_of(team_, layout_of(tile));
    Block lookups;
    bind(copy.bindings, lookups, coordinates);
    const std::optional<Digit> digit = falling_digit(copy, coordinates);
    if (!digit) return moves_of(kernel(), team_, copy, coordinates, std::move(lookups));

    // A flipped vector moves as it lies in memory, and is turned round in the registers.
    for (auto& [axis, coordinate] : coordinates) {
      coordinate = substitute(coordinate, {{digit->variable, digit->size - 1 - digit->variable}});
    }
    Block block = tile == copy.from ? reverse(tile, *digit) : Block{};
    append(block, moves_of(kernel(), team_, copy, coordinates, std::move(lookups)));
    append(block, reverse(tile, *digit));
    return block;
  }

  // The fastest register digit, if the address falls by one along it.
  std::optional<Digit> falling_digit(const Copy& copy, const Substitution& coordinates) const {
    const Layout registers = registers_of(layout_of(tile_of(kernel(), copy)));
    if (registers.digits.empty() || kernel().is_for_cpu()) return std::nullopt;
    const Digit& digit = registers.digits[0];
    const bool falls = substitute(copy.address, coordinates).coefficient(digit.variable) == -1;
    return falls && !binds_along(kernel(), copy, digit) ? std::optional(digit) : std::nullopt;
  }

  Block reverse(BufferId tile, const Digit& digit) {
    const Index pair = Index::counter("pair", digit.size / 2);
    const Index number = layout_of(tile).register_number();
    const Index front = substitute(number, {{digit.variable, pair}});
    const Index back = substitute(number, {{digit.variable, digit.size - 1 - pair}});
    const DType dtype = kernel().buffers[tile].dtype;
    Block swap;
    const LocalId first = let(swap, dtype, Read{tile, front});
    const LocalId last = let(swap, dtype, Read{tile, back});
    swap.emplace_back(Write{tile, front, last});
    swap.emplace_back(Write{tile, back, first});
    return for_each_register(
        layout_of(tile).keep([&](const Digit& other) { return other != digit; }),
        repeat(pair, std::move(swap)));
  }

  Block lower(const Map& map) {
    Substitution coordinates = coordinates_of(team_, layout_of(map.tile));
    Block result;
    Block body;
    bind(map.bindings, body, coordinates);
    std::map<LocalId, LocalId> locals;
    for (const Let& step : map.body) {
      Expression value = step.value;
      if (auto* test = std::get_if<Test>(&value))
        test->guard = substitute(test->guard, coordinates);
      if (auto* position = std::get_if<IndexValue>(&value)) {
        position->index = substitute(position->index, coordinates);
      }
      if (auto* applied = std::get_if<Apply>(&value)) {
        for (LocalId& operand : applied->operands) operand = locals.at(operand);
      }
      const auto* element = std::get_if<TileElement>(&value);
      if (element) keep_packed(element->tile, result);
      locals[step.local] =
          element ? read(body, element->tile) : let(body, step.dtype, std::move(value));
    }
    write(body, map.tile, locals.at(map.body.back().local));
    append(result, for_each_register(layout_of(map.tile), std::move(body)));
    return result;
  }

  // A narrow tile that an earlier phase unpacked must be unpacked again, not remembered.
  void keep_packed(BufferId tile, Block& block) {
    const Buffer& buffer = kernel().buffers[tile];
    if (size_of(buffer.dtype) >= 4 || buffer.size == 1 || kernel().is_for_cpu()) return;
    const auto [last_read, first] = read_in_phase_.try_emplace(tile, phase_);
    if (std::exchange(last_read->second, phase_) != phase_) block.emplace_back(KeepPacked{tile});
  }

  Block lower(const Reduce& reduce) {
    Block result;
    for (const Fold& fold : reduce.folds) {
      const Layout kept = layout_of(fold.to);
      const Layout folded = layout_of(fold.from).keep([&](const Digit& d) { return !kept.has(d); });
      Block body = fold_registers(fold, folded);
      fold_lanes(fold, folded, body);
      append(result, for_each_register(kept, std::move(body)));
    }
    return result;
  }

  Block fold_registers(const Fold& fold, const Layout& folded) {
    if (kernel().is_for_cpu()) {
      if (std::optional<Block> halving = fold_by_halves(*this, fold, folded))
        return *std::move(halving);
    }
    const DType dtype = kernel().buffers[fold.to].dtype;
    Block block;
    write(block, fold.to, literal(block, identity_of(fold.op, dtype)));
    Block step;
    const LocalId total = read(step, fold.to);
    write(step, fold.to, apply(step, dtype, fold.op, {total, read(step, fold.from)}));
    append(block, for_each_register(folded, std::move(step)));
    return block;
  }

  // A butterfly, which leaves the same bits in every lane because the ops commute.
  void fold_lanes(const Fold& fold, const Layout& folded, Block& block) {
    if (folded.count(Unit::Lane) == 1) return;
    ++phase_;
    const DType dtype = kernel().buffers[fold.to].dtype;
    LocalId total = read(block, fold.to);
    for (const Digit& digit : folded.digits) {
      if (digit.unit != Unit::Lane) continue;
      for (int64_t mask = digit.stride; mask < digit.stride * digit.size; mask *= 2) {
        const LocalId other = let(block, dtype, Shuffle{total, static_cast<int>(mask)});
        total = apply(block, dtype, fold.op, {total, other});
      }
    }
    write(block, fold.to, total);
  }

  Block lower(const Prefix& prefix) {
    const Digit digit = digit_of(kernel(), prefix);
    return for_each_register(layout_of(prefix.total), digit.unit == Unit::Lane
                                                          ? prefix_of_lanes(prefix, digit)
                                                          : prefix_of_registers(prefix, digit));
  }

  // If the digit is a warp's or a block's, the thread goes through the elements of them all and
  // keeps its own prefix.
  Block prefix_of_registers(const Prefix& prefix, const Digit& digit) {
    const DType dtype = kernel().buffers[prefix.to].dtype;
    Block block;
    const LocalId identity = literal(block, identity_of(prefix.op, dtype));
    write(block, prefix.total, identity);
    Block step;
    const LocalId total = read(step, prefix.total);
    LocalId before = total;
    if (digit.unit != Unit::Register) {
      write(block, prefix.to, identity);
      const Guard passed = Guard::less(value_of(team_, digit), digit.variable);
      const LocalId test = let(step, DType::Bool, Test{passed});
      before = apply(step, dtype, Op::Where, {test, read(step, prefix.to), total});
    }
    write(step, prefix.to, before);
    write(step, prefix.total, apply(step, dtype, prefix.op, {total, read(step, prefix.from)}));
    append(block, repeat(digit.variable, std::move(step)));
    return block;
  }

  // The same butterfly, in which the upper half of each group also takes in the lower half's total.
  Block prefix_of_lanes(const Prefix& prefix, const Digit& digit) {
    const DType dtype = kernel().buffers[prefix.to].dtype;
    Block block;
    LocalId before = literal(block, identity_of(prefix.op, dtype));
    LocalId total = read(block, prefix.from);
    for (int64_t mask = digit.stride; mask < digit.stride * digit.size; mask *= 2) {
      const LocalId other = let(block, dtype, Shuffle{total, static_cast<int>(mask)});
      const LocalId lower = let(block, DType::Bool, Test{Guard::less(team_.member / mask % 2, 1)});
      const LocalId both = apply(block, dtype, prefix.op, {other, before});
      before = apply(block, dtype, Op::Where, {lower, before, both});
      total = apply(block, dtype, prefix.op, {total, other});
    }
    write(block, prefix.to, before);
    write(block, prefix.total, total);
    return block;
  }

  Team team_;
  int phase_ = 0;  // a new one begins where threads fold together or wait for each other
  std::map<BufferId, int> read_in_phase_;
};

}  // namespace

Kernel distribute(Kernel kernel) {
  kernel.body = Distributor(kernel).lower(kernel.body);
  return kernel;
}

}  // namespace wf
