#include "core/lower/lifetimes.h"

#include <algorithm>

#include "core/lower/blocks.h"
#include "core/match.h"

namespace wf {
namespace {

// To set part of a register is to read the rest. Claiming such a buffer afresh in each step took a
// looped cross-entropy over bfloat16 from 32 registers to 40.
constexpr int kRegisterBytes = 4;

// Follows one step of a loop, with the loops inside it unrolled where the GPU's compiler will.
class StepTracer {
 public:
  explicit StepTracer(const Kernel& kernel) : kernel_(kernel) {}

  std::set<BufferId> exposed_in(const Block& step) && {
    trace(step);
    return std::move(exposed_);
  }

 private:
  using Elements = std::set<std::pair<BufferId, int64_t>>;

  void trace(const Block& block) {
    const size_t outer = known_.size();
    for (const Statement& statement : block) {
      match(
          statement.kind(), [&](const For& loop) { trace(loop); },
          [&](const If& branch) { trace(branch); },
          [&](const Elect& elect) { attempt(elect.body); },
          [&](const LetIndex& let) {
            known_.emplace_back(let.variable, substitute(let.value, known_));
          },
          [&](const Let& let) {
            if (const auto* get = std::get_if<Read>(&let.value)) read(get->buffer, get->index, 1);
          },
          [&](const Write& set) { write(set.buffer, set.index, 1); },
          [&](const Clear& clear) { write(clear.buffer, clear.index, clear.count); },
          [&](const Move& move) {
            if (in_registers(move.to)) {
              write(move.to, move.to_index, move.count);
            } else {
              read(move.from, move.from_index, move.count);
            }
          },
          [&](const FragmentMove& move) {
            if (in_registers(move.to)) {
              write(move.to, move.to_index, FragmentMove::kCount);
            } else {
              read(move.from, move.from_index, FragmentMove::kCount);
            }
          },
          [&](const WarpMma& mma) {
            read(mma.total, mma.index, FragmentMove::kCount / 2);
            read(mma.a, mma.a_index, FragmentMove::kCount);
            read(mma.b, mma.b_index, FragmentMove::kCount / 2);
          },
          [&](const GroupMma& mma) {
            const int count = mma.columns / 2 / static_cast<int>(mma.totals.size());
            for (const BufferId total : mma.totals) read(total, mma.index, count);
          },
          [](const auto&) {});
    }
    known_.resize(outer);
  }

  void trace(const For& loop) {
    if (!loop.unrolled) {
      attempt(loop.body);
      return;
    }
    for (int64_t i = 0; i < loop.extent.constant(); ++i) {
      known_.emplace_back(loop.variable, i);
      trace(loop.body);
      known_.pop_back();
    }
  }

  void trace(const If& branch) {
    const Elements then = attempt(branch.then);
    for (const auto& element : attempt(branch.otherwise)) {
      if (then.contains(element)) written_.back().insert(element);
    }
  }

  // What a block that may not run would write.
  Elements attempt(const Block& block) {
    written_.emplace_back();
    trace(block);
    Elements added = std::move(written_.back());
    written_.pop_back();
    return added;
  }

  void write(BufferId buffer, const Index& index, int count) {
    if (count * size_of(kernel_.buffers[buffer].dtype) < kRegisterBytes) exposed_.insert(buffer);
    const Index first = substitute(index, known_);
    if (!first.is_constant()) return;
    for (int i = 0; i < count; ++i) written_.back().emplace(buffer, first.constant() + i);
  }

  void read(BufferId buffer, const Index& index, int count) {
    if (exposed_.contains(buffer)) return;
    const Index first = substitute(index, known_);
    for (int i = 0; i < count; ++i) {
      const auto has = [&](const Elements& set) {
        return set.contains({buffer, first.constant() + i});
      };
      if (!first.is_constant() || std::ranges::none_of(written_, has)) exposed_.insert(buffer);
    }
  }

  bool in_registers(BufferId id) const { return kernel_.buffers[id].space == Space::Registers; }

  const Kernel& kernel_;
  Substitution known_;
  std::vector<Elements> written_{1};  // for certain: by the step, and by each attempt under way
  std::set<BufferId> exposed_;
};

}  // namespace

std::map<BufferId, Life> lives_in(const Block& block) {
  std::map<BufferId, Life> lives;
  for (size_t i = 0; i < block.size(); ++i) {
    for_each_within(block[i], [&](const Statement& statement) {
      for (const BufferId id : buffers_of(statement)) {
        lives.try_emplace(id, Life{i, i}).first->second.last = i;
      }
    });
  }
  return lives;
}

std::set<BufferId> carried_by(const Kernel& kernel, const For& loop) {
  return StepTracer(kernel).exposed_in(loop.body);
}

}  // namespace wf
