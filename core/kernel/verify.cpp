#include "core/kernel/verify.h"

#include <unordered_map>
#include <utility>

#include "core/kernel/verify_async.h"
#include "core/kernel/verify_context.h"
#include "core/match.h"

namespace wf {
namespace {

class Verifier : VerifyContext {
 public:
  Verifier(const Kernel& kernel, Level level) : VerifyContext(kernel), level_(level) {}

  void run() {
    verify_declarations(kernel(), level_);
    for (const Index& size : kernel().sizes) define(size, Known::AtRunTime);
    use(kernel().blocks);
    for (const Index& divisor : kernel().divisors) use(divisor);
    if (const std::optional<Index>& most = kernel().most_blocks) use(*most);
    check_tensor_maps(*this);
    define(Kernel::block(), Known::AtRunTime);
    for (const Buffer& each : kernel().buffers) {
      if (each.lead) define(*each.lead, Known::AtRunTime);
    }
    if (level_ == Level::Thread) define(kernel().thread(), Known::AtRunTime);
    check(kernel().body);
    if (level_ == Level::Thread) verify_sharing(kernel());
  }

 private:
  void expect_level(Level level) const {
    if (level_ != level) {
      reject("this belongs to the {} level", level == Level::Tile ? "tile" : "thread");
    }
  }

  // Buffers -----------------------------------------------------------------------------------

  // Returns the end that is in registers.
  const Buffer& check_ends(BufferId to_id, BufferId from_id) const {
    const Buffer& to = buffer(to_id);
    const Buffer& from = buffer(from_id);
    if ((to.space == Space::Registers) == (from.space == Space::Registers)) {
      reject("exactly one of {} and {} must be in registers", to.name, from.name);
    }
    expect_dtype(from.name, from.dtype, to.dtype);
    return to.space == Space::Registers ? to : from;
  }

  void check_combine(Combine combine, const Buffer& to) const {
    if (combine != Combine::Replace &&
        (to.space != Space::Global || !is_defined_on(combine, to.dtype))) {
      reject("{} cannot store to {}", name_of(combine), to.name);
    }
  }

  void check_remote(const Buffer& to) const {
    expect_cluster();
    if (to.space != Space::Shared || to.sharing == Sharing::Private)
      reject("no other block can store to {}", to.name);
  }

  void check_fold(Op op, const Buffer& to, const Buffer& from) const {
    expect_dtype(from.name, from.dtype, to.dtype);
    expect_digits_within(to, from);
    const bool combines =
        op == Op::Add || op == Op::Multiply || op == Op::Maximum || op == Op::Minimum;
    if (!combines || !is_defined_on(op, to.dtype)) {
      reject("{} cannot fold {}", name_of(op), name_of(to.dtype));
    }
  }

  void expect_digits_within(const Buffer& part, const Buffer& whole) const {
    for (const Digit& digit : part.layout.digits) {
      const bool is_looped = is_defined(digit.variable) && digit.unit == Unit::Register &&
                             use(digit.variable) == Known::WhenUnrolled;
      if (!whole.layout.has(digit) && !is_looped) {
        reject("{} has the digit {}, which {} lacks", part.name, to_string(digit.variable),
               whole.name);
      }
    }
  }

  // Index variables ---------------------------------------------------------------------------

  void define_axes(const Buffer& tile) {
    for (const Digit& digit : tile.layout.digits) {
      for (const Index& variable : {digit.axis, digit.variable}) {
        if (!is_defined(variable)) define(variable, Known::AtRunTime);
      }
    }
  }

  void bind(const std::vector<Binding>& bindings, const Buffer& tile) {
    for (const Binding& binding : bindings) {
      expect_dtype("a bound tile", registers(binding.tile).dtype, DType::I64);
      expect_digits_within(buffer(binding.tile), tile);
      define(binding.variable, Known::AtRunTime);
    }
  }

  void use_element(const Buffer& buffer, const Index& index) const {
    if (buffer.space == Space::Registers) return use_register(index);
    use(index);
  }

  // Locals ------------------------------------------------------------------------------------

  DType dtype_of(const Apply& apply, DType declared) const {
    const OpInfo& info = info_of(apply.op);
    if (info.op_class != OpClass::Elementwise) {
      reject("{} is not an elementwise primitive", info.name);
    }
    if (std::cmp_not_equal(apply.operands.size(), info.arity)) {
      reject("{} takes {} operands", info.name, info.arity);
    }
    const DType last = use_local(apply.operands.back());
    if (apply.op == Op::Bitcast && size_of(last) != size_of(declared)) {
      reject("{} and {} differ in size", name_of(last), name_of(declared));
    }
    if (apply.op == Op::Cast || apply.op == Op::Bitcast) return declared;
    if (apply.op == Op::Where) {
      expect_dtype("the condition", use_local(apply.operands[0]), DType::Bool);
      expect_dtype("an operand", use_local(apply.operands[1]), last);
      return last;
    }
    for (const LocalId id : apply.operands) expect_dtype("an operand", use_local(id), last);
    if (!is_defined_on(apply.op, last)) reject("{} does not take {}", info.name, name_of(last));
    return info.typing == Typing::Compare || info.typing == Typing::Predicate ? DType::Bool : last;
  }

  // `tile` is the one being computed, in a Map.
  void check_let(const Let& let, const Buffer* tile) {
    const DType dtype = match(
        let.value, [](const Literal& literal) { return literal.value.dtype; },
        [&](const ScalarArgument& argument) {
          if (!has_position(kernel().scalars, argument.position)) {
            reject("there is no scalar {}", argument.position);
          }
          return kernel().scalars[argument.position];
        },
        [&](const Test& test) {
          use(test.guard);
          return DType::Bool;
        },
        [&](const IndexValue& value) {
          use(value.index);
          return DType::I64;
        },
        [&](const Apply& apply) { return dtype_of(apply, let.dtype); },
        [&](const TileElement& element) {
          expect_level(Level::Tile);
          expect_digits_within(registers(element.tile), *tile);
          return buffer(element.tile).dtype;
        },
        [&](const Read& read) {
          expect_level(Level::Thread);
          use_element(registers(read.buffer), read.index);
          return buffer(read.buffer).dtype;
        },
        [&](const Shuffle& shuffle) {
          expect_level(Level::Thread);
          if (shuffle.mask <= 0 || shuffle.mask >= kWarpSize) {
            reject("the mask {} names no other lane", shuffle.mask);
          }
          return use_local(shuffle.value);
        });
    expect_dtype("the value", dtype, let.dtype);
    define_local(let.local, let.dtype);
  }

  // Statements --------------------------------------------------------------------------------

  void check(const Block& block) {
    const Scope scope(*this);
    for (const Statement& statement : block) {
      stand_at(statement);
      match(
          statement.kind(), [&](const For& loop) { check(loop); },
          [&](const Barrier& barrier) {
            if (barrier.scope == Barrier::Scope::Cluster) expect_cluster();
            if (barrier.scope == Barrier::Scope::Group) expect_level(Level::Tile);
          },
          [&](const Rendezvous&) { expect_cluster(); }, [&](const If& branch) { check(branch); },
          [&](const Roles& roles) { check(roles, statement); },
          [&](const LetIndex& let) { define(let.variable, use(let.value)); },
          [&](const auto& kind) {
            expect_level(level_of(kind));
            check(kind);
          });
    }
  }

  template <typename Kind>
  static Level level_of(const Kind& /*kind*/) {
    constexpr bool kTile = std::is_same_v<Kind, Copy> || std::is_same_v<Kind, Map> ||
                           std::is_same_v<Kind, Reduce> || std::is_same_v<Kind, Prefix> ||
                           std::is_same_v<Kind, Mma> || std::is_same_v<Kind, SharedMma>;
    return kTile ? Level::Tile : Level::Thread;
  }

  void check(const For& loop) {
    use(loop.extent);
    if (loop.unrolled && !loop.extent.is_constant()) reject("its extent is not constant");
    if (loop.ring) {
      expect_level(Level::Tile);
      check_ring(*this, *loop.ring);
    }
    const Scope scope(*this);
    define(loop.variable, loop.unrolled ? Known::WhenUnrolled : Known::AtRunTime);
    check(loop.body);
  }

  void check(const Copy& copy) {
    if (buffer(copy.to).matrix) return check_matrix_load(*this, copy);
    const Scope scope(*this);
    const Buffer& tile = check_ends(copy.to, copy.from);
    check_combine(copy.combine, buffer(copy.to));
    if (copy.to_cluster) check_remote(buffer(copy.to));
    define_axes(tile);
    bind(copy.bindings, tile);
    use(copy.address);
    use(copy.guard);
    check_streaming(*this, copy);
  }

  void check(const Map& map) {
    const Buffer& tile = registers(map.tile);
    if (map.body.empty()) reject("it computes nothing");
    expect_dtype("the last local", map.body.back().dtype, tile.dtype);
    const Scope scope(*this);
    define_axes(tile);
    bind(map.bindings, tile);
    for (const Let& let : map.body) {
      inner_ = let;
      stand_at(inner_);
      check_let(let, &tile);
    }
  }

  void check(const Reduce& reduce) const {
    std::unordered_map<BufferId, const Fold*> writers;
    for (const Fold& fold : reduce.folds) writers.emplace(fold.to, &fold);
    for (const Fold& fold : reduce.folds) {
      check_fold(fold.op, registers(fold.to), registers(fold.from));
      for (const BufferId id : {fold.to, fold.from}) {
        const auto writer = writers.find(id);
        if (writer != writers.end() && writer->second != &fold) {
          reject("the folds are not independent: another one writes {}", buffer(id).name);
        }
      }
    }
  }

  void check(const Prefix& prefix) const {
    check_fold(prefix.op, registers(prefix.total), registers(prefix.from));
    check_fold(prefix.op, registers(prefix.total), registers(prefix.to));
    if (buffer(prefix.from).layout.size() != buffer(prefix.to).layout.size()) {
      reject("{} and {} differ in size", buffer(prefix.from).name, buffer(prefix.to).name);
    }
    digit_of(kernel(), prefix);
  }

  void check(const Mma& mma) const {
    const Buffer& total = registers(mma.total);
    if (!is_defined_on(Op::Multiply, total.dtype))
      reject("it cannot multiply {}", name_of(total.dtype));
    for (const BufferId id : {mma.a, mma.b}) {
      if (id == mma.total) reject("{} is both its total and a factor", total.name);
      expect_dtype(registers(id).name, buffer(id).dtype, total.dtype);
    }
  }

  void check(const Let& let) { check_let(let, nullptr); }

  void check(const If& branch) {
    use(branch.guard);
    check(branch.then);
    check(branch.otherwise);
  }

  void check(const Elect& elect) { check(elect.body); }

  void check(const Roles& roles, const Statement& statement) {
    expect_level(Level::Thread);
    if (&statement != &kernel().body.back()) reject("it is not the kernel's last statement");
    use(roles.is_async);
    check(roles.async);
    check(roles.compute);
  }

  void check(const LetLeast& let) {
    if (let.values.empty()) reject("it has no values");
    Known known = Known::WhenUnrolled;
    for (const Index& value : let.values) {
      if (use(value) == Known::AtRunTime) known = Known::AtRunTime;
    }
    define(let.variable, known);
  }

  void check(const LetLookup& let) {
    expect_dtype("the value", use_local(let.value), DType::I64);
    define(let.variable, Known::AtRunTime);
  }

  void check(const LetQuotient& let) {
    if (!has_position(kernel().divisors, let.divisor))
      reject("there is no divisor {}", let.divisor);
    use(let.dividend);
    define(let.variable, Known::AtRunTime);
  }

  void check(const Write& write) const {
    use_element(registers(write.buffer), write.index);
    expect_dtype("the value", use_local(write.value), buffer(write.buffer).dtype);
  }

  void check(const Move& move) const {
    const Buffer& to = buffer(move.to);
    const Buffer& from = buffer(move.from);
    const int64_t bytes = int64_t{move.count} * size_of(check_ends(move.to, move.from).dtype);
    if (!is_power_of_two(bytes) || bytes > kMaxAccessBytes) {
      reject("{} bytes are not a power of two up to {}", bytes, kMaxAccessBytes);
    }
    expect_aligned(to, bytes);
    expect_aligned(from, bytes);
    check_combine(move.combine, to);
    if (move.combine != Combine::Replace && move.count != 1) reject("it combines a vector");
    if (move.peer) {
      check_remote(to);
      use(*move.peer);
    }
    if (move.counts_on) {
      if (!move.peer || bytes < kSmallestAsyncBytes) {
        reject("only a store of {} bytes or more to a peer counts towards an mbarrier",
               kSmallestAsyncBytes);
      }
      use(*move.counts_on);
    }
    use_element(to, move.to_index);
    use_element(from, move.from_index);
  }

  void check(const Clear& clear) const {
    use_element(registers(clear.buffer), clear.index);
    if (clear.count <= 0) reject("it clears nothing");
  }

  void check(const Prefetch& prefetch) const {
    buffer_in(Space::Global, prefetch.buffer);
    if (prefetch.lookahead.has_value() != kernel().is_for_cpu()) {
      reject("a CPU's prefetch has a distance, and a GPU's has none");
    }
    use(prefetch.index);
    if (prefetch.lookahead) use(prefetch.lookahead->stride);
  }

  void check(const KeepPacked& keep) const { registers(keep.buffer); }

  void check(const Claim& claim) const { registers(claim.buffer); }

  // A statement that has no check here or in verify_async.h does not compile.
  void check(const auto& kind) const
    requires requires(const VerifyContext& at) { check_async(at, kind); }
  {
    check_async(*this, kind);
  }

  Level level_;
  Statement inner_ = Barrier{};  // a Map's Let, as a statement to quote
};

}  // namespace

void verify(const Kernel& kernel, Level level) { Verifier(kernel, level).run(); }

}  // namespace wf
